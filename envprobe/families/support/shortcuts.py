"""Quick readers for the commonest steps.

A shortcut takes the env and its step's result. It returns the reward, the event's `detail`, and the
bits of its ending. The reward may have any form, but with a `detail` it is a dict by agent. For a
step that it is not sure of it returns None or raises, and the family's `read` gets the result. It
runs at every step, so it should do only a few look-ups.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from envprobe.families.support.objects import Env
from envprobe.families.support.results import MAPPINGS, MOST_AGENTS, Outcome, Value
from envprobe.families.support.tuples import TIMED_OUT
from envprobe.model.flags import TERMINATED

QuickStep: TypeAlias = tuple[Value, int, int]
Shortcut: TypeAlias = Callable[[Env, Value], QuickStep | None]
# Whether all flags are True. `all` would take a flag such as [False] for one that is set.
are_all_set = frozenset({True}).issuperset


class InlineStep(NamedTuple):
    """Python expressions for a step of agents that ends nothing. They spare the shortcut's call.

    They may use `{env}` and `_shortcut`, and no global or builtin name.
    """

    test: str  # true for such a step
    rewards: str  # by agent
    detail: str


def never(env: Env, result: Value) -> None:
    """Leaves every step to the family's `read`."""


def for_tuple(outcome: Outcome, on_termination: Shortcut = never) -> Shortcut:
    """The shortcut for results in the style of Gym that have the form of this one.

    `on_termination` gets the steps of a team in which an agent is terminated, and none truncated.
    """
    has_two_flags = outcome.tuple_length == 5
    if isinstance(outcome.terminated, MAPPINGS):
        return _two_flags_by_agent(outcome, on_termination) if has_two_flags else _one_flag_by_agent
    if isinstance(outcome.terminated, (list, tuple)) or getattr(outcome.terminated, "ndim", None):
        return _rows_of_flags
    if has_two_flags:
        return two_flags
    return _one_flag if outcome.tuple_length == 4 else _one_flag_and_no_info


def with_none_set(flags: Value) -> dict[object, bool]:
    """These agents' flags in an ordinary step. Comparing with it is faster than a loop."""
    return dict.fromkeys(flags, False) if isinstance(flags, MAPPINGS) else {}


def two_flags(env: Env, result: Value) -> QuickStep | None:
    """For five values. The fast path has its own form of this one."""
    _, reward, terminated, truncated, _ = result
    return None if terminated or truncated else (reward, 0, 0)


def _one_flag(env: Env, result: Value) -> QuickStep | None:
    _, reward, done, info = result
    if type(info) is not dict:  # it may be a second done flag
        return None if done or info else (reward, 0, 0)
    if not done:
        return reward, 0, 0
    return (reward, 0, TERMINATED) if done is True and TIMED_OUT not in info else None


def _one_flag_and_no_info(env: Env, result: Value) -> QuickStep | None:
    _, reward, done = result
    return None if done else (reward, 0, 0)


def _two_flags_by_agent(outcome: Outcome, on_termination: Shortcut) -> Shortcut:
    none_set = with_none_set(outcome.terminated)

    def read_quickly(env: Env, result: Value) -> QuickStep | None:
        observations, rewards, terminated, truncated, _ = result
        agents = len(observations)
        if type(observations) is not dict or agents > MOST_AGENTS:
            return None
        if truncated != none_set and any(truncated.values()):
            return None
        if terminated != none_set and any(terminated.values()):
            return on_termination(env, result)
        return rewards, agents, 0

    return read_quickly


def _one_flag_by_agent(env: Env, result: Value) -> QuickStep | None:
    observations, rewards, done, info = result
    if any(done.values()) or TIMED_OUT in info or type(observations) is not dict:
        return None
    return rewards, min(len(observations), MOST_AGENTS), 0


def _rows_of_flags(env: Env, result: Value) -> QuickStep | None:
    """For a list or an array with a flag for each agent."""
    if len(result) == 5:
        _, reward, terminated, truncated, _ = result
        return None if _may_be_set(terminated) or _may_be_set(truncated) else (reward, 0, 0)
    _, reward, done, info = result
    return None if _may_be_set(done) or type(info) is not dict else (reward, 0, 0)


def _may_be_set(row: Value) -> bool:
    return any(row if isinstance(row, (list, tuple)) else row.tolist())
