"""A live run, fed in any chunks, gives what its whole trace gives."""

import dataclasses
from typing import NamedTuple

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from render.made_up import RESET, STEP, TERMINATED, TRUNCATED, Chunk, columns, episodes, run_of

from envprobe.analysis.analyser import Analyser, analyse
from envprobe.model import flags
from envprobe.model.law import ENDLESS
from envprobe.model.trace import Counts, EnvType, Instance, IterationRecord, Origin, Run, Trace
from envprobe.report import summary_of

ORIGINS = [Origin("trainer"), Origin("user", "train.py", 3), Origin("round"), Origin("pre-check")]
ENV_TYPES = [EnvType("gymnasium", ["Env"]), EnvType("parallel", ["Pair"], has_agents=True)]
INSTANCES = [Instance(0, 0, slot=0), Instance(0, 0, slot=1), Instance(1, 0, slot=2)]
CALLS = [
    *(STEP, STEP, TERMINATED, TRUNCATED, STEP | flags.NESTED, STEP | flags.AFTER_EPISODE),
    *(RESET, RESET | flags.SEEDED, RESET | flags.INFERRED, RESET | flags.RAISED),
]


class Event(NamedTuple):
    instance: int
    iteration: int
    call: int
    phase: int
    detail: int
    reward: float
    ends_chunk: bool


EVENTS = st.lists(
    st.builds(
        Event,
        instance=st.integers(0, len(INSTANCES) - 1),
        iteration=st.integers(0, 2),
        call=st.sampled_from(CALLS),
        phase=st.sampled_from([0, 0, 0, flags.EVALUATION, flags.BETWEEN]),
        detail=st.integers(0, len(ORIGINS) - 1),
        reward=st.sampled_from([0.0, 1.0, np.inf]),
        ends_chunk=st.sampled_from([False, False, True]),
    ),
    min_size=12,
    max_size=30,
).map(lambda events: sorted(events, key=lambda event: event.iteration))


def chunk_of(events):
    return Chunk(
        columns(
            [event.call | event.phase for event in events],
            [event.instance for event in events],
            [event.iteration for event in events],
            detail=[event.detail for event in events],
            reward=[event.reward for event in events],
        )
    )


def grow(run, events):
    """Add to the run just what these events refer to."""
    run.instances += INSTANCES[len(run.instances) : 1 + max(each.instance for each in events)]
    run.env_types += ENV_TYPES[len(run.env_types) : 1 + run.instances[-1].env_type]
    run.origins += ORIGINS[len(run.origins) : 1 + max(each.detail for each in events)]
    while len(run.iterations) < events[-1].iteration:
        run.iterations.append(IterationRecord(1.0))
    return run


def contents(analysis):
    timeline = analysis.timeline
    return (
        summary_of(analysis),
        analysis.run,
        analysis.history,
        list(analysis.history.instances),
        timeline.open.steps.tolist(),
        [(use, lengths.tolist()) for use, lengths in timeline.lengths.items()],
        [(use, agents.tolist()) for use, agents in timeline.agents.items()],
    )


@settings(max_examples=60)
@given(EVENTS)
def test_each_snapshot_is_the_analysis_of_the_events_until_then(events):
    analyser, snapshots, fed = Analyser(Run()), {}, 0
    for count, event in enumerate(events, 1):
        if event.ends_chunk or count == len(events):
            grow(analyser.run, events[:count])
            analyser.feed(chunk_of(events[fed:count]))
            snapshots[count], fed = analyser.snapshot(), count
    # Compared only now, so that a snapshot which later events had changed would show.
    for count, snapshot in snapshots.items():
        whole = Trace(grow(Run(), events[:count]), [chunk_of(events[:count])])
        assert contents(snapshot) == contents(analyse(whole))


def test_an_episode_that_runs_at_one_snapshot_ends_in_the_next():
    analyser = Analyser(run_of())
    assert analyser.snapshot().timeline.totals == Counts()
    analyser.feed(Chunk(columns([*episodes(2), RESET, STEP])))
    first = analyser.snapshot()
    analyser.run = dataclasses.replace(analyser.run, iterations=[IterationRecord(1.0)] * 2)
    analyser.feed(Chunk(columns([])))
    analyser.feed(Chunk(columns([STEP, TERMINATED], iteration=2)))
    second = analyser.snapshot()

    assert first.check.finished == [Counts(resets=2, steps=3, episodes=1)]
    assert first.timeline.lengths[0, False].tolist() == [2, ENDLESS]
    assert second.check.finished == [Counts(2, 3, 1), Counts(0, 2, 1)]
    assert second.timeline.lengths[0, False].tolist() == [2, 3]
    assert (first.history.instances[0].started, second.history.instances[0].started) == (2, 2)


def test_the_history_stops_at_its_limit_and_the_counts_go_on():
    chunk = Chunk(columns(np.tile([RESET, TERMINATED], 100_001)))
    analysis = analyse(Trace(run_of(), [chunk, chunk]))
    assert (analysis.history.whole, analysis.history.events) == (False, 200_002)
    assert analysis.timeline.totals == Counts(200_002, 200_002, 200_002)
