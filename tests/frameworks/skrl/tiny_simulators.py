"""Tensor simulators in the manner of Isaac Lab and ManiSkill, which count their own calls."""

import gymnasium as gym
import torch
from fixed import tally


class Simulator(gym.Env):
    """Lane i times out after i + 2 steps. It is restarted only by `reset`."""

    device = "cpu"

    def __init__(self, num_envs):
        self.num_envs = num_envs
        self.single_action_space = gym.spaces.Box(-1, 1, (1,))
        self.single_observation_space = gym.spaces.Box(0, 99, (1,))
        self.age = torch.zeros(num_envs)

    def observe(self):
        return self.age[:, None].clone()

    def restart(self, lanes):
        self.age[lanes] = 0
        tally(b"r" * len(self.age[lanes]))

    def reset(self, *, seed=None, options=None):
        self.restart((options or {}).get("env_idx", slice(None)))
        return self.observe(), {}

    def step(self, actions):
        self.age += 1
        late = self.age >= torch.arange(self.num_envs) + 2
        tally(b"d" * int(late.sum()) + b"s" * int((~late).sum()))
        self.after_step(late)
        return self.observe(), -actions[:, 0].abs(), torch.zeros_like(late), late, {}

    def after_step(self, ended):
        pass


class Lab(Simulator):
    """It restarts its lanes inside `step`, and its observations come in groups."""

    is_vector_env = True

    def __init__(self, num_envs):
        super().__init__(num_envs)
        self.single_observation_space = gym.spaces.Dict(policy=self.single_observation_space)

    def observe(self):
        return {"policy": super().observe()}

    def after_step(self, ended):
        self.restart(ended)
