"""RLlib trainers for the conformance suite."""

import dataclasses

from hypothesis import strategies as st

from envprobe.frameworks.rllib import FRAMEWORK, keys
from envprobe.frameworks.rllib.facts import RllibFacts
from envprobe.frameworks.rllib.sampling_config import REPLAY_ALGORITHMS
from envprobe.model.trace import Setting, Trainer

COMMON = {
    keys.RUNNERS: st.integers(0, 2),
    keys.ENVS: st.integers(1, 3),
    keys.FRAGMENT: st.integers(1, 8),
    keys.BATCH: st.none() | st.integers(4, 20),
    keys.OLD_BATCH: st.integers(4, 20),
    keys.MIN_SAMPLE: st.just(0) | st.integers(1, 30),
    keys.MIN_TRAIN: st.just(0),
    keys.MIN_TIME: st.sampled_from([None, 0, 1]),
    keys.NEW_STACK: st.sampled_from([True, True, False]),
    "num_learners": st.integers(0, 2),
    "batch_mode": st.sampled_from(keys.CHOICES["batch_mode"]),
    "count_steps_by": st.just("env_steps"),
    "evaluation_interval": st.sampled_from([None, 1, 2]),
    "evaluation_duration": st.integers(1, 5),
    "evaluation_duration_unit": st.sampled_from(keys.CHOICES["evaluation_duration_unit"]),
    "evaluation_num_env_runners": st.integers(0, 2),
}
AUTO_FRAGMENT = {keys.FRAGMENT: st.just("auto") | st.integers(1, 8)}
REPLAY = {
    **AUTO_FRAGMENT,
    keys.MIN_TRAIN: st.just(0) | st.integers(1, 20),
    keys.LEARNING_STARTS: st.integers(0, 30),
    "n_step": st.integers(1, 3),
    "training_intensity": st.sampled_from([None, 0.5, 8]),
}
OWN_KEYS = {
    **dict.fromkeys(REPLAY_ALGORITHMS, REPLAY),
    "PPO": {**AUTO_FRAGMENT, "num_epochs": st.integers(1, 2), "minibatch_size": st.just(4)},
    "DreamerV3": {"batch_size_B": st.integers(2, 4), "batch_length_T": st.integers(2, 6)},
}


@st.composite
def algorithms(draw):
    algorithm = draw(st.sampled_from(FRAMEWORK.algorithms))
    values = draw(st.fixed_dictionaries({**COMMON, **OWN_KEYS.get(algorithm, {})}))
    settings = {key: Setting(value) for key, value in values.items()}
    return Trainer("rllib", algorithm, settings, dataclasses.asdict(RllibFacts(base=algorithm)))


trainers = algorithms()
