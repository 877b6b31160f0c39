"""Gymnasium's CartPoles inside each contender's wrapper, and short-lived copies of envs."""

import copy
from typing import TypeVar

import gymnasium as gym
import numpy as np

from programs import Block

STEPS = 10_000
LANES = 1024
VECTOR_STEPS = 1000
COPIES = 500
STEPS_PER_COPY = 3

EnvT = TypeVar("EnvT", gym.Env, gym.vector.VectorEnv)


def wrapped(env: EnvT, wrapper: str) -> EnvT:
    """The env inside the contender's wrapper, or as it is for a contender that has none."""
    if wrapper == "envprobe.wrap":
        import envprobe

        return envprobe.wrap(env)
    if wrapper == "Monitor":
        from stable_baselines3.common.monitor import Monitor

        return Monitor(env)
    if wrapper == "RecordEpisodeStatistics":
        wrappers = gym.wrappers.vector if hasattr(env, "num_envs") else gym.wrappers
        return wrappers.RecordEpisodeStatistics(env)
    return env


def single(wrapper: str) -> Block:
    """Random actions on one CartPole."""
    env = wrapped(gym.make("CartPole-v1"), wrapper)
    actions = np.random.default_rng(0).integers(2, size=STEPS).tolist()

    def block() -> int:
        env.reset(seed=0)
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()
        return STEPS

    return block


def batched(wrapper: str) -> Block:
    """Random actions on a batch of CartPoles."""
    envs = wrapped(gym.make_vec("CartPole-v1", LANES, "vector_entry_point"), wrapper)
    actions = np.random.default_rng(0).integers(2, size=(VECTOR_STEPS, LANES))

    def block() -> int:
        envs.reset(seed=0)
        for row in actions:
            envs.step(row)
        return VECTOR_STEPS

    return block


class Walk(gym.Env):
    """An env that costs almost nothing to copy or to step."""

    observation_space = action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed: int | None = None, options: object = None) -> tuple[int, dict]:
        """Go back to the start."""
        self.position = 0
        return 0, {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict]:
        """Go on."""
        self.position += action
        return self.position % 2, 1.0, False, False, {}


def copies(variant: str) -> Block:
    """Step each of many copies a few times and drop it, as a tree search does."""
    env = gym.make("CartPole-v1") if "CartPole" in variant else Walk()
    make_copy = copy.deepcopy if "deep" in variant else copy.copy
    env.reset(seed=0)

    def block() -> int:
        for _ in range(COPIES):
            child = make_copy(env)
            for step in range(STEPS_PER_COPY):
                child.step(step % 2)
        return COPIES * STEPS_PER_COPY

    return block
