"""The simulated vector env against Gymnasium's own."""

import itertools

import gymnasium as gym
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from envprobe.frameworks.slots import CallCounter, Slots
from envprobe.model.law import ENDLESS, Episodes, Unpredictable
from envprobe.model.trace import Counts


class Counting(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(1)

    def __init__(self, lengths, counts):
        self.lengths = itertools.cycle(lengths)
        self.counts = counts

    def reset(self, *, seed=None, options=None):
        self.remaining = next(self.lengths)
        self.counts.resets += 1
        return 0, {}

    def step(self, action):
        self.remaining -= 1
        self.counts.steps += 1
        if self.remaining == 0:
            self.counts.episodes += 1
        return 0, 0.0, self.remaining == 0, False, {}


@pytest.mark.skipif(not hasattr(gym.vector, "AutoresetMode"), reason="needs Gymnasium 1.1")
@settings(max_examples=40)
@given(
    lengths=st.lists(st.lists(st.integers(1, 6), min_size=1, max_size=3), min_size=1, max_size=3),
    vector_steps=st.integers(1, 25),
    resets_at_once=st.booleans(),
)
def test_the_counts_are_those_of_a_real_vector_env(lengths, vector_steps, resets_at_once):
    real = Counts()
    envs = gym.vector.SyncVectorEnv(
        [lambda own=own: Counting(own, real) for own in lengths],
        autoreset_mode="SameStep" if resets_at_once else "NextStep",
    )
    envs.reset()
    for _ in range(vector_steps):
        envs.step([0] * len(lengths))

    counter = CallCounter()
    episodes = Episodes(lambda runner, slot, evaluation: itertools.cycle(lengths[slot]))
    slots = Slots(counter, episodes, len(lengths), resets_at_once)
    slots.reset_all()
    slots.run_vector_steps(vector_steps)
    assert counter.take_counts() == real


def test_waiting_for_an_endless_episode_is_unpredictable():
    slots = Slots(CallCounter(), Episodes(lambda *_: itertools.repeat(ENDLESS)), 2, True)
    slots.reset_all()
    with pytest.raises(Unpredictable, match="not seen to end"):
        slots.run_episodes(1)
