import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from envprobe.model import flags
from envprobe.model.trace import EnvType, Instance, Run
from envprobe.storage.collecting.leaving_agents import LeavingAgents

CALLS = [flags.RESET, flags.STEP, flags.STEP | flags.TERMINATED, flags.RESET | flags.NESTED]
EVENTS = st.tuples(st.integers(0, 2), st.sampled_from(CALLS))
RUN = Run(
    env_types=[EnvType("aec", ["Game"]), EnvType("gymnasium", ["Cart"])],
    instances=[Instance(0, 0), Instance(0, 0), Instance(1, 0)],
)


@given(st.lists(st.lists(EVENTS, min_size=1, max_size=12), max_size=4))
def test_only_the_steps_between_a_games_end_and_its_reset_are_marked(chunks):
    leaving, ended = LeavingAgents(), set()
    leaving.follow(RUN)
    for chunk in chunks:
        expected = []
        for instance, bits in chunk:
            is_leaving = instance in ended and bits & flags.STEP
            expected.append(flags.STEP | flags.AFTER_EPISODE if is_leaving else bits)
            if bits == flags.RESET:
                ended.discard(instance)
            elif bits & flags.DONE and instance < 2:
                ended.add(instance)
        instances, bits = zip(*chunk, strict=True)
        columns = {"instance": np.array(instances), "flags": np.array(bits, np.uint16)}
        leaving.mark(columns)
        assert columns["flags"].tolist() == expected
