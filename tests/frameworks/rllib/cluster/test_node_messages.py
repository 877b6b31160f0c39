"""The rules by which the nodes of a cluster agree on the run's phase, and hand over events."""

import pytest

from envprobe.frameworks.rllib.cluster.node_messages import RunState
from envprobe.runfolder import layout


@pytest.mark.parametrize(
    ("own", "news", "result"),
    [
        (RunState(8, False, 0), RunState(16, False, 0), RunState(16, False, 0)),
        (RunState(16, False, 0), RunState(8, False, 0), RunState(16, False, 0)),
        (RunState(16, False, 0), RunState(0, True, 0), RunState(0, True, 0)),
        (RunState(9, True, 0), RunState(16, False, 0), RunState(9, True, 0)),
        (RunState(8, False, 1), RunState(16, False, 0), RunState(16, False, 1)),
    ],
)
def test_a_trainer_sets_the_phase_and_a_loop_only_advances_it(own, news, result):
    control = memoryview(bytearray(layout.CONTROL_BYTES)).cast("I")
    own.write_to(control)
    news.advance(control)
    assert RunState.read_from(control) == result


def test_only_the_same_loop_can_send_a_state_that_is_out_of_date():
    later = RunState(16, False, 0)
    assert RunState(8, False, 0).is_older_than(later)
    assert not RunState(0, True, 0).is_older_than(later)
    assert not RunState(0, False, 1).is_older_than(later)
