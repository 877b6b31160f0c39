"""The blocks that a batched env's recorder packs are read back as one event for each lane."""

import io

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from envprobe.model import flags
from envprobe.recording import blocks
from envprobe.runfolder import layout
from envprobe.storage.collecting import raw_blocks
from envprobe.storage.collecting.lane_events import LaneStates

LANES = 2
INFERRED_RESET = flags.RESET | flags.INFERRED
endings = st.sampled_from([0, 0, flags.TERMINATED, flags.TRUNCATED, flags.DONE])
# A call on one of two envs: a reset (None), or a step with each lane's done flags.
calls = st.lists(st.tuples(st.sampled_from([0, LANES]), st.none() | st.tuples(endings, endings)))


def packed(first, step):
    if step is None:
        kind, body = flags.RESET, blocks.reset_body(LANES, None)
    else:
        done_flags = (np.array(step) & flags.TERMINATED, np.array(step) & flags.TRUNCATED)
        kind, body = flags.STEP, blocks.step_body(LANES, 1.0, *done_flags)
    return layout.BLOCK_HEADER.pack(first, LANES, 0, 0, kind) + body


def one_by_one(made, autoreset):
    events = {number: [] for number in range(2 * LANES)}
    latest = {}
    for first, step in made:
        before, latest[first] = latest.get(first), step
        for lane in range(LANES):
            own = events[first + lane]
            if step is None:
                own.append(flags.RESET)
            elif before and before[lane] and autoreset == "next_step":
                own.append(INFERRED_RESET)
            elif before and before[lane] and step[lane] and autoreset == "disabled":
                own.append(flags.STEP | flags.AFTER_EPISODE)
            else:
                own.append(flags.STEP | step[lane])
                if step[lane] and autoreset == "same_step":
                    own.append(INFERRED_RESET)
    return events


@settings(max_examples=60)
@given(calls, st.sampled_from(["next_step", "same_step", "disabled"]), st.integers(0, 20))
def test_each_lane_gets_its_own_calls_in_order(made, autoreset, unfinished):
    killed_while_writing = packed(0, (0, 0))[:unfinished]
    file = io.BytesIO(b"".join(packed(*call) for call in made) + killed_while_writing)
    events = {number: [] for number in range(2 * LANES)}
    states = LaneStates()
    for alike in raw_blocks.read(file):
        columns = states.events_of(alike, autoreset)
        for number, bits in zip(columns["number"], columns["flags"], strict=True):
            events[number].append(bits)
    assert events == one_by_one(made, autoreset)
