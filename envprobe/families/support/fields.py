"""Reads results whose reward and done flags have names: as attributes, or as the keys of a dict."""

from __future__ import annotations

from envprobe.families.support import objects
from envprobe.families.support.results import (
    MAPPINGS,
    Outcome,
    Unreadable,
    Value,
    describe,
    ending_of,
)
from envprobe.families.support.shortcuts import QuickStep
from envprobe.model.flags import TERMINATED

FLAG_NAMES = ("done", "terminated", "truncated")
_FLAG_TYPES = ("bool", "bool_", "int", "NoneType")  # an array may hold the flags of a batch
_MISSING = object()


def get(result: Value, name: str, default: object = None) -> Value:
    """A field of the result."""
    if isinstance(result, MAPPINGS):
        return result.get(name, default)
    return objects.attribute(result, name, default)


def has(result: object, name: str) -> bool:
    """True if the result has that field, even if it holds None."""
    return get(result, name, _MISSING) is not _MISSING


def info_of(result: object) -> Value:
    """The result's extra values, or None."""
    info = get(result, "info")
    return get(result, "metadata") if info is None else info


def read_step(result: object, observation: Value, flag_names: tuple[str, ...]) -> Outcome:
    """Read the reward, and those of the flags that the result has.

    `done` counts as terminated, unless `truncated` is set beside it.
    """
    flags = {name: get(result, name) for name in flag_names if has(result, name)}
    if not has(result, "reward") or not ("done" in flags or "terminated" in flags):
        raise Unreadable(f"its step returned {describe(result)}")
    for name, flag in flags.items():
        if type(flag).__name__ not in _FLAG_TYPES or flag not in (None, False, True):
            raise Unreadable(f"its step returned {describe(result)} whose {name} is no bool")
    truncated = bool(flags.get("truncated"))
    terminated = bool(flags.get("terminated") or (flags.get("done") and not truncated))
    outcome = Outcome(observation, get(result, "reward"), terminated, truncated, info_of(result))
    outcome.ending = ending_of(terminated, truncated)
    outcome.lacks_truncation = "truncated" not in flags
    return outcome


def read_by_done(env: object, result: Value) -> QuickStep | None:
    """The shortcut for an object whose only flag is `done`."""
    done = result.done
    if done is False:
        return result.reward, 0, 0
    return (result.reward, 0, TERMINATED) if done is True else None
