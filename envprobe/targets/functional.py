"""Lets trainers and probes drive an env in the style of gymnax, by holding its state for them."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any

from envprobe import families
from envprobe.families.support import objects
from envprobe.families.support.objects import Env
from envprobe.families.support.results import Value
from envprobe.families.support.spaces import SPACE_NAMES, Space, SpaceName, to_gymnasium
from envprobe.model.errors import EnvprobeError

_STEP_ARGUMENTS = 3  # the key, the state and the action


def with_state(made: Value) -> Value:
    """A Gymnasium env for a functional one, or for the pair that `gymnax.make` returns.

    Anything else is returned as it is.
    """
    is_pair = isinstance(made, tuple) and len(made) == 2
    env, params = made if is_pair else (made, None)
    if not _is_functional(env):
        return made
    if params is None:
        params = objects.attribute(env, "default_params")
    return _class_for(type(env))(env, params)


def _is_functional(env: object) -> bool:
    if "jax" not in sys.modules or isinstance(env, type) or not objects.has_step(env):
        return False
    if families.has_env_base(type(env)):
        return families.of_class(type(env)).is_functional
    try:
        parameters = inspect.signature(objects.attribute(env, "step")).parameters.values()
    except (TypeError, ValueError):
        return False
    required = [each for each in parameters if each.default is each.empty]
    return sum(each.kind is each.POSITIONAL_OR_KEYWORD for each in required) >= _STEP_ARGUMENTS


@objects.per_class
def _class_for(env_class: type) -> Any:
    """It has the env's name and place, for the report, and so that it is watched as the env is."""
    import gymnasium

    members: dict[str, object] = {"__module__": env_class.__module__, "__init__": _initialise}
    for name, method in (("reset", _reset), ("step", _step)):
        written = getattr(env_class, f"{name}_env", None) or getattr(env_class, name, method)
        members[name] = _shown_as(written, method, name)
    return type(env_class.__name__, (gymnasium.Env,), members)


def _shown_as(written: Callable[..., object], method: Callable[..., object], name: str) -> object:
    @functools.wraps(written, assigned=(), updated=())
    def shown(self: Env, *args: object, **kwargs: object) -> object:
        return method(self, *args, **kwargs)

    shown.__name__ = name
    vars(shown)["__signature__"] = inspect.signature(method)
    return shown


def _initialise(self: Env, env: Env, params: Value) -> None:
    takes_params = len(inspect.signature(env.step).parameters) > _STEP_ARGUMENTS
    # In a closure, since the probes would otherwise look into them as into the env's own state.
    self.functional = lambda: (env, (params,) if takes_params else ())
    self.state = None
    for name in SPACE_NAMES:
        setattr(self, name, _space(env, name, params))


def _space(env: Env, name: SpaceName, params: Value) -> Space:
    space = objects.attribute(env, name)
    try:
        if callable(space):
            space = space(params) if inspect.signature(space).parameters else space()
    except NotImplementedError:
        space = None
    if space is None:
        raise EnvprobeError(
            f"{type(env).__name__} has no {name}, so no trainer can drive it. "
            "Give it one, or trace a script that steps it."
        )
    return to_gymnasium(space)


def _reset(self: Env, *, seed: int | None = None, options: Value = None) -> tuple[Value, Value]:
    import gymnasium

    gymnasium.Env.reset(self, seed=seed)
    env, params = self.functional()
    observation, self.state = env.reset(_next_key(self), *params)
    return _as_numpy(observation), {}


def _step(self: Env, action: Value) -> tuple[Value, float, bool, bool, Value]:
    """The env's own restart is not used: as Gymnasium's API asks, the caller resets it."""
    env, params = self.functional()
    result = env.step(_next_key(self), self.state, action, *params)
    family = families.of_class(type(env))
    outcome = (family if family.is_functional else families.PLAIN_JAX).read(env, result)
    self.state = outcome.state
    terminated, truncated = bool(outcome.terminated), bool(outcome.truncated)
    observation = outcome.observation
    if (terminated or truncated) and outcome.info:
        observation = outcome.info.get("final_observation", observation)
    return _as_numpy(observation), outcome.total_reward, terminated, truncated, {}


def _next_key(self: Env) -> Value:
    """A raw key, which JAX takes as it takes its own, and which is far quicker to make."""
    return self.np_random.integers(2**32, size=_key_shape(), dtype="uint32")


@functools.cache
def _key_shape() -> Value:
    import jax

    return jax.random.PRNGKey(0).shape


def _as_numpy(tree: Value) -> Value:
    import jax
    import numpy as np

    return jax.tree_util.tree_map(np.array, tree)
