"""Keeps track of how the script made its vector envs."""

from __future__ import annotations

import dataclasses
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import ModuleType

from envprobe import families
from envprobe.families.support import objects
from envprobe.families.support.objects import Env
from envprobe.frameworks import saved_settings
from envprobe.frameworks.by_identity import ByIdentity
from envprobe.frameworks.hooking import Original
from envprobe.frameworks.loop import arguments
from envprobe.frameworks.tianshou import facts
from envprobe.model.paths import Site
from envprobe.model.trace import Setting
from envprobe.recording import callers, imports
from envprobe.targets import takeover
from envprobe.targets.source import EnvSource


@dataclass(frozen=True)
class _Made:
    site: Site
    make_first_env: Callable[[], Env]


_made: ByIdentity[_Made] = ByIdentity()


def hook_vector_envs(module: ModuleType) -> None:
    """Note where each vector env is made."""
    imports.replace(module.BaseVectorEnv, "__init__", _build)


def count_setting(vector_env: Env, key: str) -> Setting:
    """The number of its envs, with the script's argument or the line that gave it."""
    count = len(vector_env)
    for name in (key, "num_envs") if key == facts.ENVS else (key,):
        argument = arguments.SEEN.settings.get(name)
        if argument is not None and argument.by_user and argument.value == count:
            return dataclasses.replace(argument, default=1)
    if count == 1:
        return Setting(value=1, default=1)
    made = _made.get(_without_wrappers(vector_env))
    return saved_settings.from_script(count, 1, made.site if made else None)


def is_script_argument(key: str, count: object) -> bool:
    """True if the script has an argument of this name and value, which an override reaches."""
    return key in arguments.SEEN.settings and arguments.SEEN.settings[key].value == count


def source(vector_env: Env) -> EnvSource:
    """The source of envs like its first."""
    inner = _without_wrappers(vector_env)
    made = _made.get(inner)
    if made is None:
        return takeover.source_like(inner)
    # The function with which a Collector wraps a single env returns the vector env from then on.
    if getattr(made.make_first_env, "__module__", None) == "tianshou.data.collector":
        return takeover.source_like(inner.workers[0].env)
    return EnvSource(type(inner).__name__, maker=made.make_first_env)


def sample_episode_lengths(vector_env: Env) -> None:
    """Play a few episodes on an env like its first, if one can be made."""
    from envprobe.targets import random_play

    env = source(vector_env).make({})
    if not families.of(env).is_batched:
        random_play.sample_episodes(env)


def _build(
    build: Original,
    vector_env: Env,
    env_fns: Sequence[Callable[[], Env]],
    *args: object,
    **kwargs: object,
) -> None:
    build(vector_env, env_fns, *args, **kwargs)
    _made[vector_env] = _Made(callers.user_site(sys._getframe()), next(iter(env_fns)))


def _without_wrappers(vector_env: Env) -> Env:
    while (inner := objects.own_attribute(vector_env, "venv")) is not None:
        vector_env = inner
    return vector_env
