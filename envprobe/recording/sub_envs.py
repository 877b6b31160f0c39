"""Detects whether the sub-environments of a batched env are env objects that record themselves."""

from __future__ import annotations

import gc
import queue
import threading
from types import FrameType, FunctionType, ModuleType

from envprobe.recording import activity, instances, session, tracked_batches
from envprobe.recording.tracked_batches import TrackedBatch
from envprobe.runfolder import layout

_MAX_OBJECT_COUNT = 200_000
# Through these, every object of the program is reachable.
_BOUNDARY_TYPES = (type, ModuleType, FrameType, threading.Thread)
_THREAD_CHANNEL_TYPES = (threading.Thread, queue.Queue, queue.SimpleQueue)


def detect_sub_envs(batch: TrackedBatch, env: object, before: activity.Snapshot) -> None:
    """Set `lanes_are_envs` and `inner_numbers` from the activity during the first call on `env`.

    Calls in other threads may be unrelated. They are attributed to `env` only if it references an
    env that has been called, or a thread or a queue through which it can delegate a call.
    """
    after = activity.snapshot()
    thread_calls = after.thread_calls - before.thread_calls
    batch.lanes_are_envs = thread_calls > 0 or after.worker_instances != before.worker_instances
    batch.inner_numbers = range(batch.first_number + batch.lanes, instances.next_number())
    if not batch.lanes_are_envs and after.process_calls != before.process_calls:
        batch.lanes_are_envs = any(
            _get_env_number(obj) is not None or issubclass(type(obj), _THREAD_CHANNEL_TYPES)
            for obj in _find_reachable_objects(env)
        )
    # Only `envprobe.wrap` reads `inner_numbers`. The range may include other threads' envs.
    is_wrap_used = session.require().control[layout.KEEPS_LOGS]
    if batch.lanes_are_envs and is_wrap_used and threading.active_count() > 1:
        numbers = set(map(_get_env_number, _find_reachable_objects(env))) - {None}
        batch.inner_numbers = numbers or batch.inner_numbers


def _get_env_number(obj: object) -> int | None:
    """Return the instance number of `obj`, or None unless it is an env with recorded calls."""
    batch = tracked_batches.known(obj)
    instance = instances.known(obj) if batch is None else batch.instance
    return instance.number if instance is not None and instance.is_sure else None


def _find_reachable_objects(root: object) -> list[object]:
    """Return the containers and instances that are reachable from `root`. No user code runs."""
    reachable, visited_ids = [root], {id(root)}
    for obj in reachable:
        if len(reachable) > _MAX_OBJECT_COUNT:
            break
        for referent in _get_referents(obj):
            if gc.is_tracked(referent) and id(referent) not in visited_ids:
                visited_ids.add(id(referent))
                reachable.append(referent)
    return reachable


def _get_referents(obj: object) -> list[object]:
    if type(obj) is FunctionType:  # omit its globals
        return list(obj.__closure__ or ())
    return [] if issubclass(type(obj), _BOUNDARY_TYPES) else gc.get_referents(obj)
