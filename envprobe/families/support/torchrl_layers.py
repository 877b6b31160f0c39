"""Finds the layers of a TorchRL env, and the batches of one that takes any batch size."""

from __future__ import annotations

import weakref

from envprobe.families.support import objects
from envprobe.families.support.objects import Env
from envprobe.families.support.results import Value

_BASE = ("torchrl", "EnvBase")


def inner_env(env: Env) -> Env | None:
    """The env in a TransformedEnv, or in the wrapper of another library's env."""
    held = vars(env)
    inner = held.get("_modules", {}).get("base_env", held.get("_env"))
    return inner if objects.has_step(inner) else None


def is_layer(thing: object) -> bool:
    """True for an EnvBase."""
    return _BASE in objects.base_names(type(thing))


def innermost(env: Env) -> Env:
    """The last of the env's layers that is an EnvBase."""
    while is_layer(inner := inner_env(env)):
        env = inner
    return env


class Batch:
    """Stands for the calls of one batch size on an env whose state travels in its TensorDicts.

    Reports show it by this name, as the outermost layer.
    """

    def __init__(self, env: Env, batch_size: Value) -> None:
        self.batch_size = batch_size
        self.stepped: Value = None  # the latest call's mask, which the env takes out of the data
        self._env = weakref.ref(env)

    @property
    def env(self) -> Env:
        """The outermost layer of the latest call."""
        return self._env()

    @property
    def unwrapped(self) -> Env:
        """The innermost layer."""
        return objects.root_of(self.env)

    def prepare(self, env: Env, data: Value) -> None:
        """Note a call that is about to run."""
        self._env, self.stepped = weakref.ref(env), data.get("_step", None)


_batches: weakref.WeakKeyDictionary[Env, dict[Value, Batch]] = weakref.WeakKeyDictionary()


def batch_of_call(env: Env, data: Value) -> Batch:
    """The Batch for a call with this argument. All layers of an env share one for each size."""
    by_size = _batches.setdefault(innermost(env), {})
    if data.batch_size not in by_size:
        by_size[data.batch_size] = Batch(env, data.batch_size)
    by_size[data.batch_size].prepare(env, data)
    return by_size[data.batch_size]


def batches_of(env: Env) -> list[Batch]:
    """Each Batch that the env has been called with."""
    return list(_batches.get(innermost(env), {}).values())


def env_of(thing: Env) -> Env:
    """The env itself, or the one that a Batch stands for."""
    return thing.env if type(thing) is Batch else thing
