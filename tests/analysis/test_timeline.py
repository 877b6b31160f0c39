"""The chunked, vectorized count against a plain loop."""

import dataclasses

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from envprobe.analysis.analyser import analyse
from envprobe.model import flags
from envprobe.model.law import ENDLESS
from envprobe.model.trace import EnvType, Instance, IterationRecord, Origin, Run, Trace
from envprobe.storage import columns

INSTANCES = 3
KINDS = [
    *[flags.STEP] * 4,
    flags.RESET,
    flags.STEP | flags.TERMINATED,
    flags.STEP | flags.DONE,
    flags.STEP | flags.NESTED | flags.TRUNCATED,
    flags.RESET | flags.RAISED,
]
EVENTS = st.lists(st.tuples(st.integers(0, INSTANCES - 1), st.sampled_from(KINDS)), max_size=60)


def trace_of(events, chunk_size):
    run = Run(
        iterations=[IterationRecord(1.0)],
        env_types=[EnvType("gymnasium", ["Env"])],
        instances=[Instance(0, 0, slot=slot) for slot in range(INSTANCES)],
        origins=[Origin("trainer")],
    )
    chunks = []
    for start in range(0, len(events), chunk_size):
        instance, bits = np.array(events[start : start + chunk_size]).T
        packed = dict.fromkeys(columns.DTYPES, np.zeros_like(bits))
        packed |= {"instance": instance, "flags": bits, "iteration": np.ones_like(bits)}
        chunks.append(columns.Chunk(columns.pack(packed)))
    return Trace(run, chunks)


def count_plainly(kinds):
    resets, steps, lengths, running = 0, 0, [], None
    for kind in kinds:
        if kind == flags.RESET:
            if running is not None:
                lengths.append(ENDLESS)
            resets, running = resets + 1, 0
        elif not kind & flags.UNCOUNTED:
            steps, running = steps + 1, (running or 0) + 1
            if kind & flags.DONE:
                lengths.append(running)
                running = None
    if running is not None:
        lengths.append(ENDLESS)
    return (resets, steps, sum(length != ENDLESS for length in lengths)), lengths


@settings(max_examples=100)
@given(events=EVENTS, chunk_size=st.integers(1, 60))
def test_any_events_in_any_chunks(events, chunk_size):
    timeline = analyse(trace_of(events, chunk_size)).timeline
    for instance in range(INSTANCES):
        counts, lengths = count_plainly([kind for owner, kind in events if owner == instance])
        assert dataclasses.astuple(timeline.by_instance.counts(instance)) == counts
        assert list(timeline.lengths.get((instance, False), [])) == lengths
    assert timeline.reset_causes.total() == timeline.counts(1).resets
