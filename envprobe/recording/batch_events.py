"""Writes the resets and steps of a batched env."""

from __future__ import annotations

import functools
import inspect
from types import FrameType
from typing import NamedTuple

from envprobe.families.family import Family
from envprobe.families.support.results import Unreadable, Value, describe
from envprobe.model import flags
from envprobe.model.paths import Site
from envprobe.recording import announcements, blind_spots, blocks, callers, device_blocks, session
from envprobe.recording.calls import Arguments, Keywords, Method
from envprobe.recording.log import LOG
from envprobe.recording.tracked_batches import TrackedBatch
from envprobe.runfolder import layout


class Reset(NamedTuple):
    """A reset of a batched env, as it was asked for."""

    seed: Value
    chosen: Value  # a mask or indexes; None for all lanes
    phase: int
    origin: int


def describe_reset(
    family: Family,
    env: object,
    method: Method | None,
    args: Arguments,
    kwargs: Keywords,
    frame: FrameType | None,
) -> Reset:
    """Note what a reset is to do, before it runs: Gymnasium pops the mask from its options."""
    code = getattr(method and inspect.unwrap(method), "__code__", None)
    names = () if code is None else code.co_varnames[1 : code.co_argcount]
    arguments = dict(zip(names, args, strict=False)) | kwargs
    origin = announcements.origin_token(*callers.reset_origin(frame))
    phase = session.require().phase
    seed = None if family.ignores_seed else arguments.get("seed")
    return Reset(seed, family.reset_mask(env, arguments), phase, origin)


def write_reset(batch: TrackedBatch, env: object, reset: Reset, returned: Value = None) -> None:
    """Write a reset. `returned` is as for `blocks.reset_body`."""
    header = layout.block_header(
        flags.RESET, batch.first_number, batch.lanes, reset.phase, reset.origin
    )
    values = (reset.seed, reset.chosen, returned)
    try:
        if not device_blocks.must_wait(values):
            _append_reset(header, batch.lanes, *values)
        elif not device_blocks.is_capturing(values):
            write = functools.partial(_append_reset, header, batch.lanes)
            device_blocks.write_later(write, values, batch.lanes)
    except blocks.WRONG_SHAPE:
        reason = "it could not be told which of its lanes a reset was for, so that one is missing"
        blind_spots.report(env, batch.first_number, reason)


def write_step(batch: TrackedBatch, env: object, result: Value) -> None:
    """Write a step, and let the next ones take the fast path."""
    current = session.require()
    if (batch.steps - 1) * batch.rows >= current.job.max_steps:
        current.stop("step_limit")
    batch.phase = current.phases.note_step()
    try:
        _write_result(batch, env, result)
    except Unreadable as reason:
        blind_spots.report(env, batch.first_number, str(reason))
    except blocks.WRONG_SHAPE:
        reason_text = f"its step returned {describe(result)}, with no done flag for each lane"
        blind_spots.report(env, batch.first_number, reason_text)
    if batch.instance.inspector is None and not current.only_watches:
        batch.most_fast_steps = current.job.max_steps // max(batch.rows, 1)


def _write_result(batch: TrackedBatch, env: object, result: Value) -> None:
    outcome = batch.family.read(env, result)
    values: tuple[Value, ...] = (outcome.reward, outcome.terminated, outcome.truncated)
    if outcome.lanes is None:
        kind, append, batch.rows = flags.STEP, _append_step, batch.lanes
        batch.has_five_arrays = outcome.tuple_length == 5 and outcome.reward is result[1]
    else:
        kind, append, batch.rows = layout.SOME_LANES, _append_some_lanes, len(outcome.lanes)
        values = (outcome.lanes, *values, outcome.restarts)
        batch.has_five_arrays = False
    batch.has_arrays_by_row = hasattr(outcome.restarts, "tobytes")
    batch.header = layout.block_header(kind, batch.first_number, batch.rows, batch.phase)
    batch.block_size = layout.block_size(kind, batch.rows)
    if not device_blocks.must_wait(values):
        append(batch.header, batch.rows, *values)
    elif device_blocks.is_capturing(values):
        raise Unreadable("its step was captured in a CUDA graph, whose replays cannot be seen")
    else:
        batch.has_five_arrays = False
        write = functools.partial(append, batch.header, batch.rows)
        device_blocks.write_later(write, values, batch.rows)
    if outcome.then_reset is not None:
        origin = announcements.origin_token("trainer", Site())
        write_reset(batch, env, Reset(None, outcome.then_reset, batch.phase, origin))


def _append_reset(header: bytes, lanes: int, *values: Value) -> None:
    LOG.blocks.append(header + blocks.reset_body(lanes, *values), lanes)


def _append_step(header: bytes, rows: int, *values: Value) -> None:
    LOG.blocks.append(header + blocks.step_body(rows, *values), rows)


def _append_some_lanes(header: bytes, rows: int, *values: Value) -> None:
    if rows:
        LOG.blocks.append(header + blocks.some_lanes_body(*values), rows)
