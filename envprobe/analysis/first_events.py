"""Finds how the calls on one instance began, and folds their repeats."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from envprobe.model import flags
from envprobe.model.first_events import CallGroup, FirstEvents, RepeatedCall
from envprobe.model.trace import Trace

_MOST_GROUPS = 12
_MOST_CALLS_IN_GROUP = 12  # not counting repeats
_MOST_EVENTS = 250_000
_MOST_CHUNKS = 40
_PHASE_FLAGS = flags.EVALUATION | flags.BETWEEN


@dataclasses.dataclass
class _Events:
    """The first events of one instance, by column."""

    iterations: list[int] = dataclasses.field(default_factory=list)
    flags: list[int] = dataclasses.field(default_factory=list)
    seeds: list[int] = dataclasses.field(default_factory=list)
    is_whole: bool = True


class _Call(NamedTuple):
    iteration: int
    flags: int
    seed: int | None
    inner_flags: int


def first_events(trace: Trace, instance: int) -> FirstEvents:
    """The first calls on this instance, as far as they fit into a few lines."""
    events = _read_events(trace, instance)
    groups: list[CallGroup] = []
    for group in _groups(_calls(events)):
        if groups and dataclasses.replace(groups[-1], times=1) == group:
            groups[-1].times += 1
        elif len(groups) < _MOST_GROUPS:
            groups.append(group)
        else:
            return FirstEvents(groups, is_whole=False)
    return FirstEvents(groups, events.is_whole)


def _read_events(trace: Trace, instance: int) -> _Events:
    events = _Events(is_whole=trace.is_whole)
    # Counted from the instance's first chunk, since each process's events come together.
    later_chunks = 0
    for chunk in trace.events:
        if events.flags:
            later_chunks += 1
        positions = np.flatnonzero(chunk["instance"] == instance)
        if len(positions) == 0:
            continue
        kept = positions[: _MOST_EVENTS - len(events.flags)]
        events.iterations += chunk["iteration"][kept].tolist()
        events.flags += chunk["flags"][kept].tolist()
        events.seeds += chunk["seed"][kept].tolist()
        if len(kept) < len(positions) or later_chunks > _MOST_CHUNKS:
            events.is_whole = False
            break
    return events


def _calls(events: _Events) -> Iterator[_Call]:
    """The outermost calls. A call is written when it returns, so those inside it come before it."""
    inner_flags = 0
    for iteration, bits, seed in zip(events.iterations, events.flags, events.seeds, strict=True):
        if bits & flags.NESTED:
            inner_flags |= bits & (flags.RESET | flags.STEP)
            continue
        if bits & flags.STEP:  # handing a step on to an inner env is nothing to remark on
            inner_flags &= ~flags.STEP
        is_seeded = bits & flags.RESET and bits & flags.SEEDED
        yield _Call(iteration, bits, seed if is_seeded else None, inner_flags)
        inner_flags = 0


def _groups(calls: Iterable[_Call]) -> Iterator[CallGroup]:
    group = None
    for call, repeats in itertools.groupby(calls):
        if group is None or not _continues(group, call):
            if group is not None:
                yield group
            group = CallGroup(call.iteration, call.flags & _PHASE_FLAGS, calls=[])
        times = sum(1 for _ in repeats)
        group.calls.append(RepeatedCall(call.flags, call.seed, call.inner_flags, times))
    if group is not None:
        yield group


def _continues(group: CallGroup, call: _Call) -> bool:
    return (
        call.iteration == group.iteration
        and (call.flags & _PHASE_FLAGS) == group.phase_flags
        and not call.flags & flags.RESET
        and len(group.calls) < _MOST_CALLS_IN_GROUP
    )
