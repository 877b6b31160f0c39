"""Turns what was recorded as one env into a batched env, if its first step has a row for each lane.

A `num_envs` attribute proves nothing before then: a single env may keep it from its config.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from envprobe import families
from envprobe.model import flags
from envprobe.recording import (
    activity,
    announcements,
    batch_events,
    lifetimes,
    releasing,
    tracked_batches,
)
from envprobe.recording.batch_events import Reset
from envprobe.recording.calls import Call


@dataclass
class _EarlyCalls:
    """What happened before the first step of an object that may have lanes."""

    worker_activity: int
    resets: list[Reset] = field(default_factory=list)


_early: dict[int, _EarlyCalls] = {}  # by the id of the object


def before_early_call(call: Call) -> None:
    """Keep what the lanes will need of a call that is made before the end of the first step."""
    env = call.env
    if not families.LANES.lanes(env):
        return
    if id(env) not in _early:
        _early[id(env)] = _EarlyCalls(activity.of_workers())
        lifetimes.remove_when_gone(env, _early)
    if call.kind == flags.RESET:
        reset = batch_events.describe_reset(
            families.LANES, env, call.function, call.args, call.kwargs, call.frame
        )
        _early[id(env)].resets.append(reset)


def take_over(call: Call) -> bool:
    """After a first step that could be read: if it had lanes, record it as theirs."""
    env, instance = call.env, call.instance
    family, early = instance.family_of(env), _early.pop(id(env), None)
    if not family.is_batched:
        return False
    early = early or _EarlyCalls(activity.of_workers())
    if instance.is_env:
        announcements.withdraw_instance(env, instance.number, instance.family)
    instance.is_env = False
    has_stepped_env = any(each.is_env and each.steps for each in instance.called_inside.values())
    has_workers = activity.of_workers() != early.worker_activity
    if has_stepped_env or has_workers:  # its lanes are envs, which record themselves
        releasing.release(env)
        return True
    batch = tracked_batches.track(env, family)
    batch.lanes_are_envs = False
    tracked_batches.announce(batch, env)
    for reset in early.resets:
        batch_events.write_reset(batch, env, reset)
    tracked_batches.count_step(batch, env, call.frame)
    tracked_batches.show_to_candidate(batch)
    batch_events.write_step(batch, env, call.result)
    return True
