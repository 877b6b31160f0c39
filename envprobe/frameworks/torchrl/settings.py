"""Reads and overrides the arguments of a collector's constructor."""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Sequence
from types import FrameType
from typing import Any

from envprobe.frameworks import overrides, saved_settings
from envprobe.frameworks.torchrl import FRAMEWORK
from envprobe.model.errors import EnvprobeError, did_you_mean
from envprobe.model.job import Override
from envprobe.model.paths import Site
from envprobe.model.trace import Setting, SettingValue
from envprobe.recording import callers, session
from envprobe.source_analysis import key_lines

KEYS_OF_ENV = ("num_envs", "max_steps")
# These hold the script's objects, or are consumed before the constructor is called.
_NO_SETTINGS = (
    *("self", "kwargs", "create_env_fn", "policy", "policy_factory", "replay_buffer"),
    *("backend", "backend_options", "num_collectors", "sync", "worker_idx"),
    *("init_fn", "interruptor", "pre_collect_hook", "post_collect_hook"),
)
_LEAST_VALUES = {
    "frames_per_batch": 1,
    "init_random_frames": -1,
    "max_frames_per_traj": -1,
    "max_steps": 1,
    "num_envs": 1,
    "num_workers": 1,
    "total_frames": -1,
    "trajs_per_batch": 1,
}
_MAY_BE_NONE = ("init_random_frames", "max_frames_per_traj", "max_steps", "trajs_per_batch")
_PER_WORKER = ("create_env_fn", "create_env_kwargs", "policy_factory")
_DEVICES = ("device", "env_device", "policy_device", "storing_device")


def last_override(key: str) -> Override | None:
    """The override that holds for this key, if there is one."""
    return next((each for each in reversed(_overrides([key])) if each.path[0] == key), None)


def value_of(override: Override, default: object) -> SettingValue:
    """The override's value, checked. May raise EnvprobeError."""
    key = override.path[0]
    value = overrides.typed_value(override, default)
    if isinstance(default, bool) and not isinstance(value, bool):
        raise overrides.wrong_value(override, "true or false")
    if key in _LEAST_VALUES and not (value is None and key in _MAY_BE_NONE):
        is_per_worker = key == "frames_per_batch" and isinstance(value, list)
        for each in value if is_per_worker else [value]:
            overrides.require_whole_number(override, each, _LEAST_VALUES[key])
    return value


def from_script(key: str, value: object, default: object, frame: FrameType) -> Setting:
    """A setting that the user's innermost line on this stack has passed."""
    call = callers.user_site(frame)
    line = key_lines.find_line_near_call(key, value, call)
    return saved_settings.from_script(value, default, Site(call.file, line))


def apply(
    call: inspect.BoundArguments, algorithm: str, frame: FrameType, must_hold: bool
) -> dict[str, Setting]:
    """Override the call's arguments in place, and return their settings.

    An override that cannot work raises EnvprobeError if it `must_hold`, and else gets a note.
    """
    defaults = {
        name: None if each.default is each.empty else each.default
        for name, each in call.signature.parameters.items()
        if name not in _NO_SETTINGS
    }
    found = {key: _describe(call, key, default, frame) for key, default in defaults.items()}
    if "num_workers" in defaults:
        found["num_workers"] = _number_of_workers(call, frame)
    for override in _overrides(defaults):
        try:
            found |= _apply(override, call, defaults, algorithm)
        except EnvprobeError as error:
            if must_hold:
                raise
            session.require().add_note(f"Not applied to a later {algorithm}: {error}")
    return found


def has_like_workers(collector: Any) -> bool:
    """True if all workers of a collector that has been made got the same arguments."""
    return all(_is_uniform(getattr(collector, key, None)) for key in (*_PER_WORKER, *_DEVICES))


def _overrides(keys: Iterable[str]) -> list[Override]:
    known = [*keys, *KEYS_OF_ENV]
    return overrides.for_trainer(session.require().job, known, num_envs_key="num_envs")


def _describe(call: inspect.BoundArguments, key: str, default: object, frame: FrameType) -> Setting:
    value, plain_default = call.arguments.get(key, default), saved_settings.plain(default)
    # AsyncCollector, like a user's subclass, passes on its defaults too.
    if saved_settings.plain(value) == plain_default:
        return Setting(plain_default, plain_default)
    return from_script(key, value, default, frame)


def _number_of_workers(call: inspect.BoundArguments, frame: FrameType) -> Setting:
    makers = call.arguments["create_env_fn"]
    count = len(makers) if isinstance(makers, Sequence) else call.arguments.get("num_workers")
    if count == 1:
        return Setting(value=1, default=1)
    return saved_settings.from_script(count, 1, callers.user_site(frame))


def _apply(
    override: Override, call: inspect.BoundArguments, defaults: dict[str, object], algorithm: str
) -> dict[str, Setting]:
    key, *inner_keys = override.path
    if key in KEYS_OF_ENV:
        return {}
    if key == "env_config":
        raise EnvprobeError(
            f"{override.key} cannot be overridden: the script makes its envs itself. "
            "Change it in the script."
        )
    if key not in defaults:
        hint = did_you_mean(key, [*defaults, *KEYS_OF_ENV]) or " Remove it."
        raise EnvprobeError(
            f"{override.where}: {FRAMEWORK.title}'s {algorithm} has no key {key}.{hint}"
        )
    default = 1 if key == "num_workers" else defaults[key]
    value = overrides.merged(call.arguments.get(key), inner_keys, value_of(override, default))
    if key == "num_workers":
        _resize_workers(call, override, value)
    call.arguments[key] = value
    return {key: saved_settings.from_override(override, value, default)}


def _resize_workers(call: inspect.BoundArguments, override: Override, count: int) -> None:
    given = {key: call.arguments.get(key) for key in (*_PER_WORKER, *_DEVICES, "frames_per_batch")}
    lists = {key: value for key, value in given.items() if isinstance(value, (list, tuple))}
    if not all(map(_is_uniform, lists.values())):
        raise EnvprobeError(
            f"{override.key} cannot be overridden: the script gives its workers different "
            "arguments. Change it in the script."
        )
    for key, value in lists.items():
        call.arguments[key] = [value[0]] * count


def _is_uniform(value: object) -> bool:
    if not isinstance(value, (list, tuple)):
        return True
    shown = saved_settings.plain
    if any(map(callable, value)):
        return all(each is value[0] for each in value)
    return all(shown(each) == shown(value[0]) for each in value)
