"""What `reset` and `step` gave, in one form for all families."""

from __future__ import annotations

import math
import numbers
from collections.abc import Mapping, Set
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from envprobe.model import flags

# An observation, action, reward, flag or info, of whichever type the env uses.
Value: TypeAlias = Any
# For isinstance at every step, which is several times as fast if a dict is tried first.
MAPPINGS = (dict, Mapping)
PYTHON_NUMBERS = frozenset({float, int, bool})
# Rewards of these types need no summing. NumPy's are added as they are met.
NUMBER_TYPES: set[type] = set(PYTHON_NUMBERS)
MOST_AGENTS = 0xFFFF  # that an event can count


class Unreadable(Exception):
    """A step's result is not in its family's form. The message is a clause that says why."""


class Breach(NamedTuple):
    """Two noun phrases on a result that breaks its family's contract."""

    found: str
    promised: str


@dataclass(slots=True)
class Start:
    """What a reset gave."""

    observation: Value
    info: Value = None  # None if the result has none
    lanes: Value = None  # of a batched env: those that it has rows for, if others may come later


@dataclass(slots=True)
class Outcome:
    """What a step gave.

    The first five fields hold the env's own objects, unconverted: a dict by agent for a
    multi-agent env, and an array by lane for a batched one.
    """

    observation: Value
    reward: Value
    terminated: Value
    truncated: Value
    info: Value
    ending: int = 0  # flags.TERMINATED and flags.TRUNCATED, as a trainer sees them; 0 if batched
    tuple_length: int | None = None  # None if the result is not in the style of Gym
    lacks_truncation: bool = False  # in another style than Gym's, it has only a `done`
    observed_agents: int = 0
    ended_agents: Set[object] = frozenset()
    lanes: Value = None  # the lane of each row, if a batched step may move only some
    # By its family's convention, this step was a reset. With `lanes`, it may be an array by row.
    restarts: Value = False
    state: Value = None  # of a functional env: what its next step takes
    then_reset: Value = None  # a mask of the lanes that the same call went on to reset
    doubt: str | None = None  # a clause on why `ending` may be wrong

    @property
    def has_one_flag(self) -> bool:
        """True if `done` does not say why an episode ended, as in Gym before 0.26."""
        return self.lacks_truncation or (self.tuple_length is not None and self.tuple_length < 5)

    @property
    def total_reward(self) -> float:
        """The reward summed over agents and objectives, or NaN if it is no number."""
        return total_of(self.reward)


def ending_of(terminated: bool, truncated: bool) -> int:
    """Two done flags as the bits of an event."""
    return (flags.TERMINATED if terminated else 0) | (flags.TRUNCATED if truncated else 0)


def describe(result: object) -> str:
    """Name the form of a result, for the message that it could not be read."""
    if result is None:
        return "None"
    if type(result) in (tuple, list) and isinstance(result, (tuple, list)):
        types = [type(item).__name__ for item in result[:8]]
        more = ", ..." if len(result) > len(types) else ""
        return f"a {type(result).__name__} of ({', '.join(types)}{more})"
    name = type(result).__name__
    return f"an {name}" if name[0] in "aeiouAEIOU" else f"a {name}"


def total_of(reward: Value) -> float:
    """A reward summed over agents and objectives, or NaN if it is no number."""
    try:
        if type(reward) is dict:  # first, since the fast path comes here for each step of a team
            reward = reward.values()
        elif type(reward) in NUMBER_TYPES:
            return float(reward)
        elif reward is None:  # many envs for language models give one only at the end
            return 0.0
        elif isinstance(reward, Mapping):
            reward = reward.values()
        elif not isinstance(reward, (list, tuple)):
            return _total_of_array(reward)
        total = 0.0
        for part in reward:
            total += part if type(part) is float else total_of(part)
    except Exception:
        return math.nan
    return total


def _total_of_array(reward: Value) -> float:
    if type(reward).__module__ == "numpy" and isinstance(reward, numbers.Real):
        NUMBER_TYPES.add(type(reward))
    if hasattr(reward, "detach"):
        reward = reward.detach()
    return float(reward.sum() if getattr(reward, "ndim", 0) else reward)
