"""Finds an env's TimeLimit, and the line that it comes from."""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from types import FrameType, ModuleType

from envprobe.families.support import objects
from envprobe.model.env_facts import TimeLimit
from envprobe.recording import callers, imports, lifetimes, watch

_MODULES = ("gymnasium.wrappers.common", "gymnasium.wrappers.time_limit", "gym.wrappers.time_limit")

_made: dict[int, TimeLimit] = {}  # by the wrapper's id


def install() -> None:
    """Watch the constructor of TimeLimit, in whichever version of its library."""
    for module in _MODULES:
        imports.after_import(module, _watch_constructor)


def among(layers: list[object]) -> TimeLimit | None:
    """The shortest limit of the TimeLimit wrappers among these layers."""
    limits = []
    for layer in layers:
        if any(name == "TimeLimit" for _, name in objects.base_names(type(layer))):
            steps = objects.stored_attribute(layer, "_max_episode_steps")
            if isinstance(steps, numbers.Integral):
                made = _made.get(id(layer))
                # The script may have assigned another limit since.
                limits.append(made if made and made.steps == steps else TimeLimit(int(steps)))
    return min(limits, key=lambda limit: limit.steps, default=None)


def _watch_constructor(module: ModuleType) -> None:
    if wrapper := getattr(module, "TimeLimit", None):
        watch.before_calls(wrapper, "__init__", _note_origin)


def _note_origin(wrapper: object, args: Sequence[object], frame: FrameType | None) -> None:
    if len(args) > 1 and isinstance(steps := args[1], numbers.Integral):
        _made[id(wrapper)] = TimeLimit(
            int(steps), _registered_for(frame), *callers.user_site(frame)
        )
        lifetimes.remove_when_gone(wrapper, _made)


def _registered_for(caller: FrameType | None) -> str | None:
    """The env's id, if `make` takes the limit from the registry."""
    if caller is None or not caller.f_globals.get("__name__", "").endswith("envs.registration"):
        return None
    given = caller.f_locals
    spec = given.get("env_spec") or given.get("spec_")
    is_own = given.get("max_episode_steps") is not None
    return None if is_own else objects.attribute(spec, "id")
