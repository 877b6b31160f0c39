"""Tells envprobe what the program has logged about its episodes."""

from __future__ import annotations

import itertools

from envprobe.families.support.arrays import is_on_device
from envprobe.families.support.results import MAPPINGS, Value
from envprobe.model import messages
from envprobe.model.episode_notes import EpisodeLog, LoggedValue
from envprobe.recording import session

_tokens = itertools.count()


def announce(log: EpisodeLog, token: int | None = None) -> int:
    """Return the token that `add` takes. With a token, correct what was said of that log."""
    token = next(_tokens) if token is None else token
    session.require().send(messages.LogSeen(token, log))
    return token


def add(token: int, entry: LoggedValue) -> None:
    """Add an entry to a log."""
    session.require().send(messages.ValueLogged(token, entry))


def as_number(value: Value) -> float | None:
    """A number, or the only one in an array. One on a GPU is left there, or the CPU would wait."""
    if isinstance(value, (int, float)):
        return float(value)
    try:
        return None if is_on_device(value) else float(value.item())
    except (AttributeError, TypeError, ValueError, RuntimeError):
        return None


def entry_of(statistics: Value, episode: int | None = None) -> LoggedValue | None:
    """Read an `info["episode"]`. None unless it has a return under "r"."""
    if not isinstance(statistics, MAPPINGS):
        return None
    value, length = as_number(statistics.get("r")), as_number(statistics.get("l"))
    if value is None:
        return None
    is_whole = length is not None and length.is_integer() and abs(length) < 2**53
    return LoggedValue(value, int(length or 0) if is_whole else None, episode)
