"""Tabular SARSA on FrozenLake with optimistic values in a defaultdict."""

import sys
from collections import defaultdict

import gymnasium as gym
import numpy as np

FAULT = "policy-input-stale"
FAULTY = "--faulty" in sys.argv
EPISODES, DISCOUNT, STEP_SIZE, EXPLORATION = 120, 0.95, 0.3, 0.1


def choose(row):
    if np.random.rand() < EXPLORATION:
        return np.random.randint(len(row))
    return int(np.random.choice(np.flatnonzero(row == row.max())))


def learn(lake):
    values = defaultdict(lambda: np.full(lake.action_space.n, 0.5))
    for seed in range(EPISODES):
        cell, _ = lake.reset(seed=seed)
        move, done = choose(values[cell]), False
        while not done:
            reached, reward, terminated, truncated, _ = lake.step(move)
            planned = choose(values[cell if FAULTY else reached])
            future = 0 if terminated else values[reached][planned]
            values[cell][move] += STEP_SIZE * (reward + DISCOUNT * future - values[cell][move])
            cell, move, done = reached, planned, terminated or truncated
    return values


np.random.seed(14)
learnt = learn(gym.make("FrozenLake-v1", is_slippery=False, max_episode_steps=15))
print("Value of the start:", learnt[0].max())
