"""rsl-rl trainers for the conformance suite."""

import dataclasses

from hypothesis import strategies as st

from envprobe.frameworks.rsl_rl.facts import MINI_BATCHES, STEPS, RslFacts
from envprobe.model.trace import Setting, Trainer


@st.composite
def runners(draw):
    values = {
        STEPS: draw(st.integers(1, 24)),
        "num_envs": draw(st.integers(1, 6)),
        MINI_BATCHES: draw(st.integers(1, 4)),
    }
    facts = RslFacts(
        lazy_reset=draw(st.booleans()),
        is_recurrent=draw(st.booleans()),
        num_envs_flag=draw(st.sampled_from([None, "--num_envs", "--num-envs"])),
    )
    settings = {key: Setting(value) for key, value in values.items()}
    return Trainer("rsl_rl", "PPO", settings, dataclasses.asdict(facts))


trainers = runners()
