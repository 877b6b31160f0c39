"""Reads results in the style of Gym: (observation, reward, done flags, info)."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from envprobe.families.support import objects
from envprobe.families.support.results import (
    MAPPINGS,
    Outcome,
    Start,
    Unreadable,
    Value,
    describe,
    ending_of,
)

ALL_AGENTS = "__all__"  # among the flags of agents, the key that ends the episode
TIMED_OUT = "TimeLimit.truncated"  # where an info says that a single done flag is a truncation


def read_reset(result: object) -> Start:
    """Read (observation, info). Any other result is the observation, as in Gym before 0.26."""
    if isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], Mapping):
        return Start(result[0], result[1])
    return Start(result)


def unpack(result: object) -> Outcome:
    """Name the three, four or five values of a step. A single done flag goes in `terminated`."""
    if not isinstance(result, (tuple, list)) or not 3 <= len(result) <= 5:
        raise Unreadable(f"its step returned {describe(result)}")
    if len(result) == 5:
        observation, reward, terminated, truncated, info = result
        return Outcome(observation, reward, terminated, truncated, info, tuple_length=5)
    info = result[3] if len(result) == 4 else None
    return Outcome(result[0], result[1], result[2], False, info, tuple_length=len(result))


def read_step(env: object, result: object, needs_all_key: bool = False) -> Outcome:
    """Read the step of one env, whose flags may be dicts by agent.

    With `needs_all_key`, only the flags under "__all__" end the episode.
    """
    outcome = unpack(result)
    if outcome.tuple_length != 5:
        _split_done_flag(outcome)
    terminated, truncated = outcome.terminated, outcome.truncated
    if type(terminated) is bool and type(truncated) is bool:
        outcome.ending = ending_of(terminated, truncated)
    elif isinstance(terminated, MAPPINGS):
        _read_agents(env, outcome, needs_all_key)
    elif _has_flag_for_each_lane(env, terminated):
        raise Unreadable("its step returned a done flag for each of several lanes")
    else:
        outcome.ending = ending_of(is_set(terminated), is_set(truncated))
        if _is_mixed(terminated) or _is_mixed(truncated):
            outcome.doubt = "its done flag has several values; an episode ends only if all are set"
    return outcome


def is_set(flag: Value) -> bool:
    """The truth of a done flag. One that holds several values is set if all of them are."""
    if flag is True or flag is False:
        return flag
    values = _several_values(flag)
    return bool(flag) if values is None else bool(values) and all(values)


def ended_agents(*tables: object) -> set[object]:
    """The agents whose flag is set in any of these dicts."""
    ended = {
        agent
        for table in tables
        if isinstance(table, MAPPINGS)
        for agent, flag in table.items()
        if flag is not False and is_set(flag)
    }
    return ended - {ALL_AGENTS}


def team_ending(terminated: Iterable[Value], truncated: Iterable[Value]) -> int:
    """A team is terminated only if all of its agents are, and truncated if any is."""
    return ending_of(all(map(is_set, terminated)), any(map(is_set, truncated)))


def _split_done_flag(outcome: Outcome) -> None:
    done, info = outcome.terminated, outcome.info
    if isinstance(info, MAPPINGS):
        if TIMED_OUT in info and is_set(info[TIMED_OUT]):
            outcome.terminated, outcome.truncated = False, done
    elif type(info).__name__ in ("bool", "bool_") and info and not is_set(done):
        outcome.doubt = "its step returned four values, and the last may be a second done flag"


def _read_agents(env: object, outcome: Outcome, needs_all_key: bool) -> None:
    terminated = outcome.terminated
    truncated = outcome.truncated if isinstance(outcome.truncated, MAPPINGS) else {}
    outcome.ended_agents = ended = ended_agents(terminated, truncated)
    observed = outcome.observation if isinstance(outcome.observation, MAPPINGS) else terminated
    outcome.observed_agents = len(observed)
    if needs_all_key or ALL_AGENTS in terminated:
        outcome.ending = ending_of(
            is_set(terminated.get(ALL_AGENTS, False)), is_set(truncated.get(ALL_AGENTS, False))
        )
    elif ended and ended >= {*terminated, *(objects.attribute(env, "agents") or ())}:
        outcome.ending = team_ending(terminated.values(), truncated.values())


def _several_values(flag: Value) -> list[bool] | None:
    """The values of a list, dict or array of flags. None for a single flag."""
    if isinstance(flag, MAPPINGS):
        return [is_set(each) for each in flag.values()]
    if isinstance(flag, (list, tuple)):
        return [is_set(each) for each in flag]
    if getattr(flag, "ndim", 0):
        return [bool(each) for each in flag.reshape(-1).tolist()]
    return None


def _has_flag_for_each_lane(env: object, flag: Value) -> bool:
    """A batched simulator may inherit from the base class of single envs."""
    count = len(_several_values(flag) or ())
    return count > 1 and count == objects.attribute(objects.root_of(env), "num_envs")


def _is_mixed(flag: Value) -> bool:
    return len(set(_several_values(flag) or ())) > 1
