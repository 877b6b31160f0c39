"""A VecEnv that counts its own calls, and the smallest configs, for the tests' scripts."""

import torch
from fixed import tally
from rsl_rl.env import VecEnv
from tensordict import TensorDict


class Lanes(VecEnv):
    """Each lane times out at its own limit, and may fall before that."""

    num_actions, device, cfg = 1, "cpu", None

    def __init__(self, limits, fall_chance=0.0):
        self.num_envs = len(limits)
        self.max_episode_length = torch.tensor(limits)
        self.episode_length_buf = torch.zeros(self.num_envs, dtype=torch.long)
        self.fall_chance = fall_chance

    def get_observations(self):
        return TensorDict({"policy": self.episode_length_buf[:, None].float()}, [self.num_envs])

    def reset(self):
        self.episode_length_buf = torch.zeros_like(self.episode_length_buf)
        tally(b"r" * self.num_envs)
        return self.get_observations(), {}

    def step(self, actions):
        self.episode_length_buf = self.episode_length_buf + 1
        late = self.episode_length_buf >= self.max_episode_length
        over = late | (torch.rand(self.num_envs) < self.fall_chance)
        extras = {"time_outs": late, "final_obs": self.get_observations()}
        self.episode_length_buf[over] = 0
        ended = int(over.sum())
        tally(b"dr" * ended + b"s" * (self.num_envs - ended))
        return self.get_observations(), -actions[:, 0].square(), over.long(), extras


def model(class_name="MLPModel", distribution=None):
    table = {"class_name": class_name, "hidden_dims": [4]}
    return {**table, "distribution_cfg": {"class_name": distribution}} if distribution else table


def config(algorithm="PPO", **runner_keys):
    gaussian = model(distribution="GaussianDistribution")
    if algorithm == "SAC":
        own = {"num_updates": 1, "batch_size": 2, "num_warmup_transitions": 12}
        own["replay_buffer_capacity"] = 500
        models = {"actor": model(distribution="SquashedGaussianDistribution")}
        models["critic"] = model("QMLPModel")
    elif algorithm == "Distillation":
        own, models = {"gradient_length": 1}, {"student": gaussian, "teacher": model()}
    else:
        own, models = {"num_learning_epochs": 1}, {"actor": gaussian, "critic": model()}
    return {
        "save_interval": 100,
        "obs_groups": {name: ["policy"] for name in models},
        "algorithm": {"class_name": algorithm, **own},
        **models,
        **runner_keys,
    }


def play(policy, env, steps):
    observations, _ = env.reset()
    with torch.inference_mode():
        for _ in range(steps):
            observations, *_ = env.step(policy(observations))
