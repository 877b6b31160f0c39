"""Records the calls on a batched env whose lanes are not env objects that record themselves."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from types import FrameType

from envprobe import families
from envprobe.families.support.objects import Env
from envprobe.families.support.results import Outcome, Unreadable, Value
from envprobe.model import flags
from envprobe.recording import (
    activity,
    batch_events,
    inspection,
    instances,
    recorder,
    sampling,
    session,
    sub_envs,
    tracked_batches,
    watch,
)
from envprobe.recording.batch_events import Reset
from envprobe.recording.calls import CALL, THREAD, Arguments, Call, Keywords
from envprobe.recording.log import LOG
from envprobe.recording.tracked_batches import TrackedBatch
from envprobe.runfolder import layout

# bytecode.py explains the fields in braces.
_STEP = """
_batch, _process = _watch.batches.get(_watch.id({env})), _watch.process
if _batch is not None and _watch.call.get() is _batch.step_reference:  # another layer of the env
    {define}
    return _original({all})
if _batch is not None and not _process.busy and _batch.steps < _batch.most_fast_steps:
    {define}
    _batch.steps += 1
    _token = _watch.call.set(_batch.step_reference)
    _process.busy += 1
    try:
        _result = _original({all})
    finally:
        _process.busy -= 1
        _watch.call.reset(_token)
    _watch.write(_batch, {env}, _result)
    return _result
"""


class StepWatch(watch.Watch):
    """The watch on a batched env's step, with a fast path."""

    __slots__ = ("batches", "call", "write")
    source = _STEP + watch.SLOW_PATH

    def __init__(self, kind: int, owner: type, begin: watch.Begin) -> None:
        super().__init__(kind, owner, begin)
        self.batches, self.call = tracked_batches.BY_OBJECT, CALL
        self.write = _make_fast_writer()


def _make_fast_writer() -> Callable[[TrackedBatch, Env, Value], None]:
    """NumPy arrays and CPU tensors that have the log's own types are written as they are."""
    import numpy as np

    floats, indexes, bools, array = np.dtype("<f4"), np.dtype("<i4"), np.dtype("?"), np.ndarray

    def write_all_lanes(batch: TrackedBatch, result: Value) -> bool:
        _, rewards, terminated, truncated, _ = result
        if type(rewards) is not array:
            rewards, terminated, truncated = rewards.numpy(), terminated.numpy(), truncated.numpy()
        if rewards.dtype is not floats:
            with np.errstate(all="ignore"):  # the user's setting may be to warn or to raise
                rewards = rewards.astype(floats)
        is_whole = rewards.size == terminated.size == truncated.size == batch.lanes
        if not (is_whole and terminated.dtype is bools is truncated.dtype):
            return False
        parts = (batch.header, rewards, terminated, truncated)
        LOG.blocks.append_parts(parts, batch.block_size, batch.lanes)
        return True

    def write_rows(batch: TrackedBatch, step: Outcome) -> bool:
        parts = (step.lanes, step.reward, step.terminated, step.truncated, step.restarts)
        block = b"".join((batch.header, *parts))
        is_whole = len(block) == batch.block_size
        if not (is_whole and step.reward.dtype is floats and step.lanes.dtype is indexes):
            return False
        LOG.blocks.append_parts((block,), batch.block_size, batch.rows)
        return True

    def write(batch: TrackedBatch, env: Env, result: Value) -> None:
        if LOG.phase_words[layout.PHASE] == batch.phase:
            try:
                if batch.has_five_arrays and write_all_lanes(batch, result):
                    return
                if batch.has_arrays_by_row and write_rows(batch, batch.family.read(env, result)):
                    return
            except Exception:  # lists, or tensors with gradients
                pass
        batch_events.write_step(batch, env, result)

    return write


def is_batch(env: object) -> bool:
    """True if the object is known to be a batched env. Others may show it by their first step."""
    family = families.of_class(type(env))
    if family.is_batched or id(env) in tracked_batches.BY_OBJECT:
        return True
    if family is families.PLAIN:
        return False
    instance = instances.known(env)
    return (instance is None or not instance.was_called) and families.of(env).is_batched


def begin(
    method: watch.Watch, env: Env, args: Arguments, kwargs: Keywords, frame: FrameType | None
) -> _BatchCall | None:
    """Start to record a call on the slow path, unless the lanes record themselves."""
    if recorder.enclosing_call(frame) is not None or not recorder.is_recorded(env):
        return None
    batch = tracked_batches.known(env)
    if batch is None:
        if recorder.enclosing_constructor(env, frame) is not None:
            return None
        batch = tracked_batches.track(env, families.of(env))
    if batch.is_in_first_call:  # an inner layer of the same env, or its super()
        return None
    if method.kind == flags.STEP:
        tracked_batches.count_step(batch, env, frame)
    else:
        batch.has_been_reset = True
    tracked_batches.show_to_candidate(batch)
    if batch.lanes_are_envs or not batch.lanes:
        return None
    reset = None
    if method.kind == flags.RESET:
        function = method.function()
        reset = batch_events.describe_reset(batch.family, env, function, args, kwargs, frame)
    return _BatchCall(batch, method, env, reset)


class _BatchCall:
    """A call in progress. The first shows whether the lanes are env objects that record."""

    def __init__(
        self, batch: TrackedBatch, method: watch.Watch, env: Env, reset: Reset | None
    ) -> None:
        self._batch, self._method, self._env, self._reset = batch, method, env, reset
        self._is_first = batch.is_in_first_call = batch.lanes_are_envs is None
        if self._is_first:
            self._activity_before = activity.snapshot()
        else:  # whatever env is called meanwhile is nested in it
            THREAD.call = batch.step_call if reset is None else batch.reset_call
        watch.PROCESS.busy += 1  # which also keeps the envs inside it off their fast paths

    def raised(self) -> None:
        self._leave()

    def returned(self, result: Value) -> None:
        self._leave()
        batch, env = self._batch, self._env
        if self._is_first:
            sub_envs.detect_sub_envs(batch, env, self._activity_before)
            if batch.lanes_are_envs:
                return
        tracked_batches.announce(batch, env)
        if self._reset is None:
            batch_events.write_step(batch, env, result)
        else:
            returned = batch.family.read_reset(env, result).lanes
            batch_events.write_reset(batch, env, self._reset, returned)
        if batch.instance.inspector is not None:
            inspection.after(self._as_call(result))
        elif self._reset is None and session.require().only_watches:
            if batch.steps > batch.next_sample:
                batch.next_sample = batch.steps + sampling.take_of_batch(self._as_call(result))
            batch.most_fast_steps = batch.next_sample

    def _as_call(self, result: Value) -> Call:
        call = Call(self._method.kind, self._env, self._batch.instance, None)
        call.function, call.result = self._method.function(), result
        call.instance.set_family_of(self._env, self._batch.family)
        if call.kind == flags.STEP:
            with contextlib.suppress(Unreadable):
                call.outcome = self._batch.family.read(self._env, result)
        return call

    def _leave(self) -> None:
        watch.PROCESS.busy -= 1
        self._batch.is_in_first_call = False
        if not self._is_first:
            THREAD.call = None
