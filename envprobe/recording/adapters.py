"""Tells an adapter, which stands for the env inside it, from a wrapper that changes that env.

Both forward attributes. An adapter passes each call on once, and at most gives the result another
form, such as tensors. The rules judge an adapter's inner env, and a wrapper's own results.
"""

from __future__ import annotations

from envprobe.families.support import objects
from envprobe.families.support.results import Outcome
from envprobe.recording.calls import Call
from envprobe.recording.instances import TrackedEnv


def take_place_of(inner: TrackedEnv, call: Call) -> None:
    """Make the adapter that got this call, and its inner env, two layers of one instance."""
    adapter = call.instance
    adapter.family, adapter.inspector = inner.family, inner.inspector
    adapter.adapter_classes = inner.adapter_classes | {type(call.env)}
    inner.merged_into = adapter


def is_adapter_call(call: Call) -> bool:
    """True for a call on a layer that is known as an adapter."""
    return type(call.env) in call.instance.adapter_classes


def changes_step(call: Call, inner: Call | None) -> bool:
    """True if the step has its own observation space, or other values in the same form."""
    if inner is None or inner.outcome is None or call.outcome is None:
        return False
    if _observation_space(call) is not _observation_space(inner):
        return True
    mine, theirs = call.outcome, inner.outcome
    if _form(mine) != _form(theirs):
        return False
    has_same_objects = mine.observation is theirs.observation and mine.reward is theirs.reward
    return not has_same_objects or mine.ending != theirs.ending


def treat_as_wrapper(call: Call) -> None:
    """From now on, show the rules the calls on the outermost layer, which got this one."""
    instance = call.instance
    instance.adapter_classes = frozenset()
    instance.family = instance.family_of(call.env)


def _observation_space(call: Call) -> object:
    """None where it is a method, as in PettingZoo, since each look-up makes a new object."""
    space = objects.attribute(call.env, "observation_space")
    return None if callable(space) else space


def _form(outcome: Outcome) -> tuple[object, ...]:
    observation = outcome.observation
    return outcome.tuple_length, type(observation), getattr(observation, "shape", None)
