"""The two settings that a script gives its env and not its collector: its size and its limit."""

from __future__ import annotations

import dataclasses
import functools
import sys
from collections.abc import Iterator, Mapping, Sequence
from types import ModuleType
from typing import Any

from envprobe.families.support import objects
from envprobe.families.support.objects import Env
from envprobe.frameworks import hooking, saved_settings
from envprobe.frameworks.by_identity import ByIdentity
from envprobe.frameworks.hooking import Original
from envprobe.frameworks.torchrl import settings
from envprobe.frameworks.torchrl.facts import CollectorFacts
from envprobe.model import paths
from envprobe.model.errors import EnvprobeError
from envprobe.model.trace import Setting, SettingValue
from envprobe.recording import callers, imports, session
from envprobe.targets import takeover
from envprobe.targets.source import EnvSource

_OBSTACLES = {
    "num_envs": "the collector's env is not the script's first SerialEnv or ParallelEnv of like "
    "envs",
    "max_steps": "no StepCounter of the script's was found in the collector's env",
}


@dataclasses.dataclass
class _Made:
    """What this process has made so far."""

    sizes: ByIdentity[Setting] = dataclasses.field(default_factory=ByIdentity)  # by batched env
    resizable: ByIdentity[bool] = dataclasses.field(default_factory=ByIdentity)
    has_batched_env: bool = False
    limits: dict[SettingValue, Setting] = dataclasses.field(default_factory=dict)  # by their value


_made = _Made()


def watch_constructors(module: ModuleType) -> None:
    """Watch SerialEnv, ParallelEnv and StepCounter being made."""
    imports.replace(objects.owner_of(module.SerialEnv, "__init__"), "__init__", _init_batched)
    imports.replace(module.StepCounter, "__init__", _init_step_counter)


def settings_of(env: Env) -> dict[str, Setting]:
    """The settings `num_envs` and, if the script made a StepCounter for it, `max_steps`."""
    size = env.batch_size.numel()
    made = _made.sizes.get(_innermost(env))
    if made is not None and made.value == size:
        found = {"num_envs": made}
    else:
        found = {"num_envs": _fixed_size(size)}
    if limit := _limit_of(env):
        found["max_steps"] = limit
    return found


def with_facts_of(env: Env, facts: CollectorFacts) -> CollectorFacts:
    """The facts, with those that the collector's own env shows."""
    innermost = _innermost(env)
    frame_skip = objects.own_attribute(innermost, "frame_skip") or 1
    return dataclasses.replace(facts, batch_class=type(innermost).__name__, frame_skip=frame_skip)


def can_resize(env: Env) -> bool:
    """True if an override of `num_envs` reaches this env, and gives it that many lanes."""
    innermost = _innermost(env)
    return bool(_made.resizable.get(innermost)) and innermost.num_workers == env.batch_size.numel()


def size_in_workers(collector: Any) -> Setting:
    """The setting `num_envs` of a collector with workers: a list, if their envs differ in size."""
    sizes = [int(size) for size in collector.get_distant_attr("n_env")]
    return _fixed_size(sizes[0] if len(set(sizes)) == 1 else sizes)


def require_overrides_to_hold(found: Mapping[str, Setting]) -> None:
    """End the run if an override of one of the env's settings has not reached the collector."""
    for key, obstacle in _OBSTACLES.items():
        override = settings.last_override(key)
        if override and (key not in found or found[key].source != override.source):
            session.require().refuse(
                f"{override.key} cannot be overridden: {obstacle}. Change it in the script."
            )


def source_of(arguments: Mapping[str, SettingValue]) -> EnvSource:
    """A source of copies of one env, out of those that a collector is given."""
    env = _first(arguments["create_env_fn"])
    if not objects.has_step(env):
        env = env(**(_first(arguments.get("create_env_kwargs")) or {}))
    innermost = _innermost(env)
    if _made.sizes.get(innermost) is None:
        return takeover.source_like(env)
    maker = functools.partial(innermost.create_env_fn[0], **innermost.create_env_kwargs[0])
    return EnvSource(type(innermost).__name__, maker=lambda: maker())


def _first(value: SettingValue) -> SettingValue:
    return value[0] if isinstance(value, Sequence) else value


def _fixed_size(size: int | list[int]) -> Setting:
    return Setting(value=1, default=1) if size == 1 else saved_settings.from_script(size, 1)


def _layers(env: Env) -> Iterator[Env]:
    while ("torchrl", "TransformedEnv") in objects.base_names(type(env)):
        yield env
        env = env.base_env
    yield env


def _innermost(env: Env) -> Env:
    *_, innermost = _layers(env)
    return innermost


def _limit_of(env: Env) -> Setting | None:
    *transformed, innermost = _layers(env)
    limits = {
        module.max_steps
        for layer in transformed
        for module in layer.transform.modules()
        if ("torchrl", "StepCounter") in objects.base_names(type(module))
    }
    # The envs of a batch are out of reach, but one was made here for its specs.
    is_batch = _made.sizes.get(innermost) is not None
    if not limits and is_batch and "step_count" in innermost.observation_spec.keys(True, True):
        limits = set(_made.limits)
    return _made.limits.get(limits.pop()) if len(limits) == 1 else None


def _init_batched(init: Original, env: Env, /, *args: object, **kwargs: object) -> None:
    call = hooking.bind(init, env, *args, **kwargs)
    if call is None or not takeover.script_is_running():
        init(env, *args, **kwargs)
        return
    arguments = call.arguments
    has_like_envs = callable(arguments["create_env_fn"]) and not isinstance(
        arguments.get("create_env_kwargs"), Sequence
    )
    is_resizable = has_like_envs and not _made.has_batched_env  # a later one is for evaluation
    _made.has_batched_env = True
    site = callers.user_site(sys._getframe())
    size = saved_settings.from_script(arguments["num_workers"], 1, site)
    if is_resizable and (overridden := _overridden("num_envs", default=1)):
        size, arguments["num_workers"] = overridden, overridden.value
    init(*call.args, **call.kwargs)
    _made.sizes[env] = size
    _made.resizable[env] = is_resizable


def _init_step_counter(init: Original, /, *args: object, **kwargs: object) -> None:
    caller, call = hooking.caller_of_hook(), hooking.bind(init, *args, **kwargs)
    if call is None or not paths.is_user_file(caller.f_code.co_filename):
        init(*args, **kwargs)
        return
    value = call.arguments.get("max_steps")
    limit = (
        Setting(None) if value is None else settings.from_script("max_steps", value, None, caller)
    )
    if overridden := _overridden("max_steps", default=None):
        limit, call.arguments["max_steps"] = overridden, overridden.value
    init(*call.args, **call.kwargs)
    _made.limits.setdefault(limit.value, limit)


def _overridden(key: str, default: object) -> Setting | None:
    override = settings.last_override(key)
    if override is None:
        return None
    try:
        return saved_settings.from_override(override, settings.value_of(override, default), default)
    except EnvprobeError as error:
        session.require().refuse(error)
