"""Tianshou trainers for the conformance suite."""

import dataclasses

from hypothesis import strategies as st

from envprobe.frameworks.tianshou import facts
from envprobe.model.trace import Setting, Trainer


@st.composite
def collecting(draw):
    loop = draw(st.sampled_from(["on_policy", "off_policy", "collector"]))
    sizes = facts.COLLECT_SIZES if loop == "collector" else facts.TRAINER_SIZES
    values = dict.fromkeys(sizes)
    values[draw(st.sampled_from(sizes))] = draw(st.integers(1, 20))
    values[facts.ENVS] = draw(st.integers(1, 4))
    has_tests = loop != "collector" and draw(st.booleans())
    if has_tests:
        values[facts.EPOCH_STEPS] = draw(st.integers(1, 40))
        values[facts.TEST_EPISODES] = draw(st.integers(1, 5))
        values[facts.TEST_ENVS] = draw(st.integers(1, 3))
    if loop == "collector":
        values["reset_before_collect"] = draw(st.booleans())
    if loop == "off_policy":
        values[facts.UPDATES_PER_STEP] = 1.0
    known = facts.TianshouFacts(
        loop,
        is_high_level=loop != "collector" and draw(st.booleans()),
        has_tests=has_tests,
        buffer_size=draw(st.integers(1, 100)),
    )
    settings = {key: Setting(value) for key, value in values.items()}
    return Trainer("tianshou", "DQN", settings, dataclasses.asdict(known))


trainers = collecting()
