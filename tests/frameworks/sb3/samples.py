"""SB3 trainers for the conformance suite."""

import dataclasses

from hypothesis import strategies as st

from envprobe.frameworks.sb3.facts import Sb3Facts
from envprobe.model.trace import Setting, Trainer


@st.composite
def models(draw):
    algorithm = draw(st.sampled_from(["A2C", "DQN", "PPO", "SAC"]))
    values = {"n_envs": draw(st.integers(1, 4)), "total_timesteps": draw(st.integers(1, 500))}
    if algorithm in ("A2C", "PPO"):
        values["n_steps"] = draw(st.integers(2, 40))
    else:
        values["train_freq"] = draw(st.integers(1, 9))
        values["learning_starts"] = draw(st.integers(0, 50))
        if draw(st.booleans()):
            values.update(train_freq=[values["train_freq"], "episode"], n_envs=1)
    if algorithm != "A2C":
        values["batch_size"] = 8
    settings = {key: Setting(value) for key, value in values.items()}
    facts = dataclasses.asdict(Sb3Facts(changeable=["env_config", "n_envs"]))
    return Trainer("sb3", algorithm, settings, facts)


trainers = models()
