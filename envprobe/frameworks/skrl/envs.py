"""Keeps track of the envs that the script hands to skrl, and lets --num-envs reach them."""

from __future__ import annotations

import functools
import inspect
import sys
import weakref
from dataclasses import dataclass
from types import ModuleType

from envprobe import families
from envprobe.families.support import objects
from envprobe.families.support.objects import Env
from envprobe.frameworks import overrides, saved_settings
from envprobe.frameworks.hooking import Original
from envprobe.frameworks.skrl import settings
from envprobe.model.errors import EnvprobeError
from envprobe.model.trace import Autoreset, Setting
from envprobe.recording import callers, imports, session
from envprobe.targets import takeover
from envprobe.targets.source import EnvSource

# The others pass a simulator's tensors on as they are, and JAX may share an array's memory.
_COPYING_WRAPPERS = (
    "skrl.envs.wrappers.torch.gym_envs",
    "skrl.envs.wrappers.torch.gymnasium_envs",
    "skrl.envs.wrappers.torch.pettingzoo_envs",
)


@dataclass(frozen=True)
class WrappedEnv:
    """An env inside one of skrl's wrappers."""

    env: Env
    num_envs: int  # as skrl sees it
    copies_observations: bool

    @property
    def autoreset(self) -> Autoreset | None:
        """How the envs of a batch are reset. None for a single env."""
        if self.is_single:
            return None
        # skrl's loop resets no env of a batch. A simulator does, or the wrapper inside `step`.
        return families.of(self.env).autoreset(self.env) or "same_step"

    @property
    def is_single(self) -> bool:
        """True for one env, which skrl's training loop resets itself."""
        return self.num_envs == 1 and not families.of(self.env).is_batched

    def source(self) -> EnvSource:
        """The source of copies of the env or, for a vector env, of its first env."""
        return takeover.source_like(self.env)


@dataclass(frozen=True)
class _MadeVectorEnv:
    """The result of the script's first `gymnasium.make_vec`."""

    root: weakref.ref[object]
    num_envs: Setting


# By wrapper, oldest first. Weak, so that recording keeps no env alive.
_wrapped: weakref.WeakKeyDictionary[object, WrappedEnv] = weakref.WeakKeyDictionary()
_first_made: _MadeVectorEnv | None = None


def hook_wrappers(module: ModuleType) -> None:
    """Watch skrl's wrappers and, now that the script uses skrl, `gymnasium.make_vec`."""
    imports.replace(module.Wrapper, "__init__", _wrap)
    imports.replace(module.MultiAgentEnvWrapper, "__init__", _wrap)
    imports.after_import("gymnasium.envs.registration", _hook_make_vec)


def inside(wrapper: object) -> WrappedEnv | None:
    """The env in this wrapper. None if it is not one of skrl's wrappers."""
    return next((env for known, env in _wrapped.items() if known is wrapper), None)


def first_wrapped() -> WrappedEnv | None:
    """The env that the script wrapped first."""
    return next(iter(_wrapped.values()), None)


def of_manual_loop(num_envs: int | None) -> WrappedEnv | None:
    """A wrapped env of this size, unless there are several and their counts would differ."""
    candidates = [each for each in _wrapped.values() if num_envs in (None, each.num_envs)]
    kinds = {(each.num_envs, each.autoreset) for each in candidates}
    return candidates[0] if len(kinds) == 1 else None


def setting_from_make_vec(wrapped: WrappedEnv) -> Setting | None:
    """The `num_envs` of the call that made this env, if an override can reach that call."""
    if _first_made is not None and _first_made.root() is objects.root_of(wrapped.env):
        return _first_made.num_envs
    return None


def sample_episode_lengths(wrapped: WrappedEnv) -> None:
    """Play a few episodes on the env, or on one like those of a vector env, if there is one."""
    from envprobe.targets import random_play

    env = wrapped.env
    if families.of(env).is_batched:
        env = wrapped.source().make({})
    if not families.of(env).is_batched:
        random_play.sample_episodes(env)


def _wrap(init: Original, wrapper: Env, env: Env) -> None:
    init(wrapper, env)
    # Not the wrapper's own num_envs, since a subclass has yet to finish its __init__.
    num_envs = objects.attribute(objects.root_of(env), "num_envs", 1)
    _wrapped[wrapper] = WrappedEnv(env, num_envs, type(wrapper).__module__ in _COPYING_WRAPPERS)


@functools.cache  # once, however many backends are imported
def _hook_make_vec(module: ModuleType) -> None:
    imports.replace_everywhere(module, "make_vec", _make_vec)


def _make_vec(make_vec: Original, *args: object, **kwargs: object) -> object:
    global _first_made
    # A later one is for evaluation. Once there is a trainer, or after the script, it is another's.
    is_too_late = _first_made is not None or session.require().has_trainer
    if is_too_late or not takeover.script_is_running():
        return make_vec(*args, **kwargs)
    call = inspect.signature(make_vec).bind(*args, **kwargs)
    setting = _num_envs_setting(call)
    call.arguments["num_envs"] = setting.value
    envs = make_vec(*call.args, **call.kwargs)
    _first_made = _MadeVectorEnv(weakref.ref(objects.root_of(envs)), setting)
    return envs


def _num_envs_setting(call: inspect.BoundArguments) -> Setting:
    if override := settings.last_override("num_envs"):
        value = overrides.typed_value(override, default=1)
        try:
            overrides.require_whole_number(override, value, least=1)
        except EnvprobeError as error:
            session.require().refuse(error)
        return saved_settings.from_override(override, value, default=1)
    if "num_envs" in call.arguments:
        site = callers.user_site(sys._getframe())
        return saved_settings.from_script(call.arguments["num_envs"], default=1, site=site)
    return Setting(value=1, default=1)
