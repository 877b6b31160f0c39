"""Reads a call and the calls nested in it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING

from envprobe.families.support.results import Outcome, Value
from envprobe.model import flags

if TYPE_CHECKING:
    from envprobe.recording.calls import Call


def walk(call: Call) -> Iterator[Call]:
    """The call and all that is nested in it, outermost first."""
    yield call
    for child in call.children or ():
        yield from walk(child)


def passed_on_to(call: Call) -> Call | None:
    """The last nested call of the same kind that has returned."""
    alike = [each for each in call.children or () if each.kind == call.kind and each.error is None]
    return alike[-1] if alike else None


def origin_of(call: Call, shows: Callable[[Call], object]) -> Call:
    """The outermost call on the innermost layer that shows what `call` shows."""
    origin = call
    while (inner := passed_on_to(call)) is not None and shows(inner):
        if inner.env is not call.env:  # and not a call through super()
            origin = inner
        call = inner
    return origin


def observation_of(call: Call) -> Value:
    """What a reset or step observed. None for a step that could not be read."""
    if call.outcome is not None:
        return call.outcome.observation
    return call.start.observation if call.kind == flags.RESET else None


def info_of(call: Call) -> Value:
    """The same for its info."""
    if call.outcome is not None:
        return call.outcome.info
    return call.start.info if call.kind == flags.RESET else None


def single_agent_ending(call: Call) -> int:
    """A step's done flags, or 0 if they are by agent: the multi-agent rules judge those."""
    if call.outcome is None or isinstance(call.outcome.terminated, dict):
        return 0
    return call.ending


def has_flags_by_agent(outcome: Outcome) -> bool:
    """True if each of a step's done flags is a dict."""
    if not isinstance(outcome.terminated, Mapping):
        return False
    return outcome.has_one_flag or isinstance(outcome.truncated, Mapping)
