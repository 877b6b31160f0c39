"""Makes an iteration of each batch that the script takes from a collector.

The iteration includes what the script then does with the batch, so a run stops only when the script
asks for one batch more.
"""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TypeVar

from envprobe.frameworks import overrides
from envprobe.frameworks.torchrl import roles
from envprobe.recording import session
from envprobe.runfolder import layout

_Batch = TypeVar("_Batch")


@dataclass
class _State:
    thread: int | None = None  # that took the latest batch
    is_collecting: bool = False  # that thread is inside the collector
    is_open: bool = False  # the latest batch's iteration has yet to end
    loops: int = 0  # over collectors, that have begun and not ended
    reported: dict[str, float] = field(default_factory=dict)  # the latest batch's own counts


_state = _State()


def is_inside_collector() -> bool:
    """True if this thread is collecting a batch. A policy may use an env of its own for that."""
    return _state.is_collecting and _state.thread == threading.get_ident()


def collect(
    make_batch: Callable[[], _Batch], collector: object, token: str, goes_on: bool = False
) -> _Batch:
    """Make a batch in a new iteration. With `goes_on`, workers keep stepping envs afterwards."""
    current = session.require()
    end_iteration()
    frames_before = _get_frame_count(collector)
    phase_before = current.phase
    overrides.begin_iteration(token)
    _state.thread, _state.is_collecting = threading.get_ident(), True
    try:
        batch = make_batch()
    except StopIteration:
        if not current.phases.has_stepped:
            current.set_phase(phase_before)  # there was no further iteration
        raise
    finally:
        _state.is_collecting = False
    _state.is_open = True
    # A direct `rollout()` adds no frames, and workers that go on make steps for later batches.
    frame_count = _get_frame_count(collector) - frames_before
    _state.reported = {"steps": frame_count} if frame_count > 0 and not goes_on else {}
    current.mark_iteration_ended(**_state.reported)  # now, since the script may never come back
    if goes_on:
        _reopen(current)
    return batch


def begin_unbounded(token: str) -> None:
    """Begin an iteration for workers that hand over no batches."""
    end_iteration()
    overrides.begin_iteration(token)
    _state.thread, _state.is_open = threading.get_ident(), True


def end_iteration() -> None:
    """End the latest iteration, and the run if that was the last one asked for."""
    if _state.is_open:
        _state.is_open = False
        reported, _state.reported = _state.reported, {}
        session.require().end_iteration(**reported)


@contextlib.contextmanager
def looping() -> Iterator[None]:
    """Note that the script is in a loop over a collector."""
    _state.loops += 1
    try:
        yield
    finally:
        _state.loops -= 1


@contextlib.contextmanager
def evaluating() -> Iterator[None]:
    """Count the block's calls as evaluation: that of the latest batch, while its loop goes on."""
    current = session.require()
    if _state.thread not in (None, threading.get_ident()):
        with roles.new_envs_evaluate():  # the phase is shared with the thread that collects
            yield
        return
    has_ended = current.phase & layout.AFTER_ITERATION
    if _state.is_open and _state.loops:
        _reopen(current)
    try:
        with current.evaluating():
            yield
    finally:
        current.set_phase(current.phase | has_ended)


def _get_frame_count(collector: object) -> int:
    return int(getattr(collector, "_frames", 0))


def _reopen(current: session.Session) -> None:
    current.set_phase(current.phase & ~layout.AFTER_ITERATION)
