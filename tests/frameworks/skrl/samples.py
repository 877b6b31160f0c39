"""skrl trainers for the conformance suite."""

import dataclasses

from hypothesis import strategies as st

from envprobe.frameworks.skrl.facts import UPDATE_KEYS, SkrlFacts
from envprobe.model.trace import Setting, Trainer

SIZES = {
    "rollouts": st.integers(1, 20),
    "learning_starts": st.integers(0, 20),
    "update_interval": st.integers(1, 6),
}


@st.composite
def agents(draw):
    algorithm = draw(st.sampled_from(["CEM", "DQN", "PPO", "SAC"]))
    autoreset = draw(st.sampled_from([None, "next_step", "same_step"]))
    values = {key: draw(SIZES[key]) for key in UPDATE_KEYS[algorithm]}
    values["num_envs"] = 1 if autoreset is None else draw(st.integers(1, 4))
    values["timesteps"] = draw(st.integers(1, 100))
    facts = SkrlFacts(
        base=algorithm,
        config_class=f"{algorithm}_CFG",
        autoreset=autoreset,
        first_timestep=draw(st.integers(0, 1)),
        can_change_num_envs=autoreset is not None,
    )
    settings = {key: Setting(value) for key, value in values.items()}
    return Trainer("skrl", algorithm, settings, dataclasses.asdict(facts))


trainers = agents()
