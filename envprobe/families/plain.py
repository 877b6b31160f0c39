"""Classes that inherit from no env, and have `reset` and `step` in the style of Gym."""

from __future__ import annotations

import numbers
from collections.abc import Mapping
from typing import Literal

from envprobe.families.family import Family
from envprobe.families.support import objects, shortcuts, tuples
from envprobe.families.support.results import Outcome, Unreadable, Value
from envprobe.families.support.spaces import SPACE_NAMES

# One flag of that type, None, several bools in a list or an array, or anything else.
_FlagKind = Literal["bool", "int", "float", "none", "several", "other"]
_KIND_BY_TYPE: dict[type, _FlagKind] = {bool: "bool", int: "int", float: "float"}


class PlainClass(Family):
    """Agents, controllers and schedulers have these methods too, so only the result can tell."""

    name = "plain"
    contract = "none"

    def recognises(self, env: object) -> bool:
        return True

    def claims(self, env: object, result: object) -> bool:
        """True for (observation, reward, done flags, info) with a real reward and real flags."""
        try:
            outcome = tuples.unpack(result)
        except Unreadable:
            return False
        has_info, has_spaces = isinstance(outcome.info, Mapping), _has_both_spaces(env)
        if not (has_spaces or outcome.reward is None or _is_numeric(outcome.reward)):
            return False
        # An agent's value or state may be 0, 1 or None too, so those need another sign of an env.
        allowed: set[_FlagKind] = {"bool"}
        if has_info:
            allowed |= {"int", "float", "none"}
        if not _may_have_lanes(env):
            allowed.add("several")
        kinds = _kinds_of_flags(env, outcome)
        return bool(kinds) and kinds <= allowed

    def read(self, env: object, result: object) -> Outcome:
        outcome = tuples.read_step(env, result)
        if type(outcome.terminated) is not bool and _kind_of(env, outcome.terminated) == "several":
            outcome.doubt = (
                "its done flag has several values, which were read as the agents of one env and "
                "not as several envs"
            )
        return outcome

    def shortcut(self, env: object, outcome: Outcome) -> shortcuts.Shortcut:
        return shortcuts.for_tuple(outcome)

    def is_surely_env(self, env: object, outcome: Outcome) -> bool:
        kinds = _kinds_of_flags(env, outcome)
        if "several" in kinds:  # it may be a hand-written batch of envs
            return False
        return objects.has_spaces(env) or (kinds == {"bool"} and outcome.reward is not None)


def _has_both_spaces(env: object) -> bool:
    spaces = [objects.attribute(env, name) for name in SPACE_NAMES]
    return all(space is not None and not callable(space) for space in spaces)


def _may_have_lanes(env: object) -> bool:
    return objects.forwards_attributes(env) or bool(objects.attribute(env, "num_envs"))


def _is_numeric(reward: Value) -> bool:
    if isinstance(reward, Mapping):
        return all(map(_is_numeric, reward.values()))
    if isinstance(reward, (list, tuple)):
        return all(map(_is_numeric, reward))
    return isinstance(reward, numbers.Number) or hasattr(reward, "dtype")


def _kinds_of_flags(env: object, outcome: Outcome) -> set[_FlagKind]:
    """Of both done flags, or of each agent's. An env with no time limit may leave one None."""
    flags = [outcome.terminated]
    if outcome.tuple_length == 5 and outcome.truncated is not None:
        flags.append(outcome.truncated)
    kinds: set[_FlagKind] = set()
    for flag in flags:
        by_agent = flag.values() if isinstance(flag, Mapping) else [flag]
        kinds.update(_kind_of(env, each) for each in by_agent)
    return kinds


def _kind_of(env: object, flag: Value) -> _FlagKind:
    if flag is None:
        return "none"
    if hasattr(flag, "dtype"):
        try:
            values = flag.reshape(-1).tolist()
        except Exception:  # a placeholder inside a compiled function
            return "other"
        # In an object that may have lanes, even an array of one flag stands for a batch.
        is_batch = len(values) != 1 or (flag.ndim > 0 and _may_have_lanes(env))
        flag = values if is_batch else values[0]
    if isinstance(flag, (list, tuple)):
        return "several" if {_kind_of(env, each) for each in flag} == {"bool"} else "other"
    if type(flag) in _KIND_BY_TYPE and flag in (0, 1):
        return _KIND_BY_TYPE[type(flag)]
    return "other"
