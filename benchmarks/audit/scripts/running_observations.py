"""PPO on vectorised CartPole with Welford normalisation of observations."""

import sys

import gymnasium as gym
import numpy as np
import torch
from torch import nn
from torch.distributions import Categorical

FAULT = "transition-spans-reset"
FAULTY = "--faulty" in sys.argv
N, T, GAMMA, LAM = 4, 32, 0.99, 0.95


class Welford:
    def __init__(self, size):
        self.n, self.mean, self.m2 = 0, np.zeros(size), np.zeros(size)

    def __call__(self, batch):
        for x in batch:
            self.n += 1
            delta = x - self.mean
            self.mean += delta / self.n
            self.m2 += delta * (x - self.mean)
        z = (batch - self.mean) / np.sqrt(self.m2 / self.n + 1e-8)
        return torch.tensor(z.clip(-5, 5), dtype=torch.float32)


torch.manual_seed(1)
envs = gym.vector.SyncVectorEnv([lambda: gym.make("CartPole-v1", max_episode_steps=20)] * N)
actor = nn.Sequential(nn.Linear(4, 32), nn.Tanh(), nn.Linear(32, 2))
critic = nn.Sequential(nn.Linear(4, 32), nn.Tanh(), nn.Linear(32, 1))
optimizer = torch.optim.Adam([*actor.parameters(), *critic.parameters()], lr=1e-3)
normalize = Welford(4)
next_obs = normalize(envs.reset(seed=1)[0])
resetting = np.zeros(N, dtype=bool)

for iteration in range(8):
    obs = torch.zeros(T + 1, N, 4)
    actions = torch.zeros(T, N, dtype=torch.long)
    logprobs, rewards, terms, dones, valid = torch.zeros(5, T, N)
    for t in range(T):
        obs[t] = next_obs
        with torch.no_grad():
            dist = Categorical(logits=actor(next_obs))
            actions[t] = dist.sample()
            logprobs[t] = dist.log_prob(actions[t])
        raw, reward, terminated, truncated, _ = envs.step(actions[t].numpy())
        next_obs = normalize(raw)
        rewards[t] = torch.tensor(reward)
        terms[t] = torch.tensor(terminated)
        dones[t] = torch.tensor(terminated | truncated)
        valid[t] = 1.0 if FAULTY else torch.tensor(~resetting)
        resetting = terminated | truncated
    obs[T] = next_obs

    with torch.no_grad():
        values = critic(obs).squeeze(-1)
    advantages, gae = torch.zeros(T, N), 0
    for t in reversed(range(T)):
        delta = rewards[t] + GAMMA * (1 - terms[t]) * values[t + 1] - values[t]
        advantages[t] = gae = delta + GAMMA * LAM * (1 - dones[t]) * gae

    keep = valid.bool()
    b_obs, b_actions, b_logprobs = obs[:T][keep], actions[keep], logprobs[keep]
    b_returns, b_adv = (advantages + values[:T])[keep], advantages[keep]
    b_adv = (b_adv - b_adv.mean()) / (b_adv.std() + 1e-8)
    for _ in range(3):
        for mb in torch.randperm(len(b_obs)).chunk(2):
            dist = Categorical(logits=actor(b_obs[mb]))
            ratio = (dist.log_prob(b_actions[mb]) - b_logprobs[mb]).exp()
            pg_loss = -torch.min(ratio * b_adv[mb], ratio.clamp(0.8, 1.2) * b_adv[mb]).mean()
            v_loss = (critic(b_obs[mb]).squeeze(-1) - b_returns[mb]).pow(2).mean()
            optimizer.zero_grad()
            (pg_loss + 0.5 * v_loss - 0.01 * dist.entropy().mean()).backward()
            optimizer.step()
    print(f"iteration={iteration} v_loss={v_loss.item():.4f}")
envs.close()
