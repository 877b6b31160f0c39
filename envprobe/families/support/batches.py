"""Reads the calls of a batched env in the style of Gym."""

from __future__ import annotations

import functools
import operator
from collections.abc import Mapping
from typing import TYPE_CHECKING

from envprobe.families.support import arrays, objects, tuples
from envprobe.families.support.results import MAPPINGS, Outcome, Unreadable, Value, describe

if TYPE_CHECKING:
    from envprobe.model.trace import Autoreset

# Where an info says which of the done flags are truncations: in Gym, and in Isaac Gym's relatives.
_TIME_OUT_KEYS = (tuples.TIMED_OUT, "time_outs")
# The names of an argument of `reset`, or of one of its options, that chooses lanes.
_MASK_NAMES = ("reset_mask", "mask", "done", "dones")
_INDEX_NAMES = (
    *("env_id", "env_ids", "env_idx", "envs_idx", "env_index", "env_indices"),
    *("id", "ids", "idx", "index", "indices", "lane", "lanes"),
)
_MODES: dict[str, Autoreset] = {
    "nextstep": "next_step",
    "samestep": "same_step",
    "disabled": "disabled",
}


def read_step(result: object) -> Outcome:
    """Read five values, or four with an info that tells which lanes timed out."""
    outcome = tuples.unpack(result)
    try:
        if isinstance(outcome.reward, MAPPINGS):
            outcome.reward = sum_over_agents(outcome.reward)
        outcome.terminated = _of_all_agents(outcome.terminated)
        outcome.truncated = _of_all_agents(outcome.truncated)
        if outcome.tuple_length != 5:
            _split_done_flags(outcome)
    except (TypeError, ValueError, AttributeError, RuntimeError):
        raise Unreadable(f"its step returned {describe(result)}") from None
    return outcome


def in_gyms_order(result: Value) -> Value:
    """legged_gym puts a privileged observation before the rewards. Its forks append more."""
    if not isinstance(result, (tuple, list)) or hasattr(result, "step_type"):
        raise Unreadable(f"its step returned {describe(result)}")
    if len(result) >= 5 and isinstance(result[4], MAPPINGS):
        privileged, rewards = result[1], result[2]
        is_observation = privileged is None or len(arrays.shape_of(privileged)) > 1
        are_rewards = len(arrays.shape_of(rewards)) == 1 and "float" in arrays.type_name(rewards)
        if is_observation and are_rewards:
            return (result[0], *result[2:5])
    return result


def sum_over_agents(rewards: Value) -> Value:
    """Each lane's reward, from a list or a dict with an array for each agent."""
    by_agent = rewards.values() if isinstance(rewards, MAPPINGS) else rewards
    return functools.reduce(operator.add, map(arrays.as_array, by_agent))


def chosen_lanes(arguments: Mapping[str, Value]) -> Value:
    """The mask or the indexes among the arguments of a reset. None if it resets every lane."""
    options = arguments.get("options")
    named = {**arguments, **options} if isinstance(options, MAPPINGS) else arguments
    for name, value in named.items():
        if value is None:
            continue
        if name in _INDEX_NAMES:
            return value
        if name in _MASK_NAMES:
            return arrays.as_array(value) != 0
    return None


def declared_autoreset(env: object) -> Autoreset | None:
    """The mode that the env declares as Gymnasium's vector envs do, if it does."""
    mode = objects.attribute(objects.root_of(env), "autoreset_mode")
    metadata = objects.attribute(env, "metadata")
    if mode is None and isinstance(metadata, MAPPINGS):
        mode = metadata.get("autoreset_mode")
    return _MODES.get(str(getattr(mode, "value", mode)).lower().replace("_", ""))


def _of_all_agents(flags: Value) -> Value:
    if not isinstance(flags, dict):
        return flags
    return functools.reduce(operator.and_, (arrays.as_array(each) != 0 for each in flags.values()))


def _split_done_flags(outcome: Outcome) -> None:
    done = arrays.as_array(outcome.terminated) != 0
    timed_out = _time_outs(outcome.info)
    if timed_out is None:
        outcome.terminated, outcome.truncated = done, done & False
    else:
        # Only with `done`, since legged_gym renews its time-outs only when some lane ends.
        outcome.truncated = done & (arrays.as_array(timed_out).reshape(done.shape) != 0)
        outcome.terminated = done ^ outcome.truncated


def _time_outs(info: Value) -> Value:
    if info is None:
        return None
    if not isinstance(info, MAPPINGS):
        return [bool(each.get(tuples.TIMED_OUT)) for each in info]
    for key in _TIME_OUT_KEYS:
        if key in info:
            return info[key]
    return None
