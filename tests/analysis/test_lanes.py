"""The bars and pins of the HTML timeline against a plain loop."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from render.made_up import (
    RESET,
    STEP,
    TERMINATED,
    TRUNCATED,
    Chunk,
    columns,
    episodes,
    finding,
    run_of,
    trace_of,
)

from envprobe.analysis import lanes
from envprobe.model import flags
from envprobe.model.lanes import ENDING_BITS
from envprobe.model.trace import Trace
from envprobe.report import Report

CALLS = [RESET, STEP, STEP, TERMINATED, TRUNCATED, STEP | flags.DONE, STEP | flags.NESTED]


def bars_one_by_one(calls):
    """(resets, steps, endings) of each episode."""
    bars, resets, steps = [], 0, 0
    for bits in (bits for bits in calls if not bits & flags.NESTED):
        if bits == RESET:
            if resets or steps:
                bars.append((resets, steps, ENDING_BITS["cut_off"]))
            resets, steps = 1, 0
        elif bits == STEP:
            steps += 1
        else:
            ending = {TERMINATED: "terminated", TRUNCATED: "truncated"}.get(bits, "both")
            bars.append((resets, steps + 1, ENDING_BITS[ending]))
            resets = steps = 0
    if resets or steps:
        bars.append((resets, steps, ENDING_BITS["running"]))
    return bars


@settings(max_examples=40)
@given(st.lists(st.lists(st.tuples(st.integers(0, 2), st.sampled_from(CALLS)), min_size=1)))
def test_bars_are_the_episodes_however_the_events_are_chunked(chunks):
    events = [Chunk(columns([b for _, b in chunk], [i for i, _ in chunk])) for chunk in chunks]
    report = Report(Trace(run_of(3), events))
    laid = lanes.build(report._summary, report._trace)
    coarse = lanes.coarser(lanes.coarser(laid))
    for lane in range(3):
        expected = bars_one_by_one([b for chunk in chunks for i, b in chunk if i == lane])
        bars, merged = (each.bars[each.bars["lane"] == lane] for each in (laid, coarse))
        assert bars[["resets", "steps", "endings"]].tolist() == expected
        for each in (bars, merged):
            assert each["end"].tolist() == np.cumsum(each["resets"] + each["steps"]).tolist()
            assert each["episodes"].sum() == len(expected)
            assert (each["resets"] + each["steps"]).sum() == laid.calls[lane].sum()


def test_a_pin_counts_episodes_as_the_rules_do():
    report = Report(trace_of(run_of(), columns([RESET, *episodes(3), RESET, *episodes(5)])))
    places = [(1, 0), (1, 3), (2, 4), (9, 1)]
    report._summary.findings = [finding(instance=0, episode=e, step=s) for e, s in places]
    assert [pin.call for pin in lanes.build(report._summary, report._trace).pins] == [2, 5, 11]
