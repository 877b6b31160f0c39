"""Advantage actor-critic with GAE on FrozenLake, with an embedding for each tile."""

import sys
from dataclasses import dataclass

import gymnasium as gym
import torch
from torch import nn

FAULT = "transition-misaligned"
FAULTY = "--faulty" in sys.argv


@dataclass
class Config:
    rollouts: int = 20
    rollout_length: int = 50
    gamma: float = 0.97
    gae_lambda: float = 0.9
    width: int = 12


def tile_network(tiles, width, outputs):
    return nn.Sequential(nn.Embedding(tiles, width), nn.Tanh(), nn.Linear(width, outputs))


def estimate_advantages(batch, values, next_values, config):
    advantages, running = torch.zeros_like(values), 0.0
    for t in reversed(range(len(values))):
        bootstrap = 0.0 if batch["terminated"][t] else next_values[t]
        if batch["terminated"][t] or batch["truncated"][t]:
            running = 0.0
        error = batch["reward"][t] + config.gamma * bootstrap - values[t]
        running = error + config.gamma * config.gae_lambda * running
        advantages[t] = running
    return advantages


def train(config):
    torch.manual_seed(10)
    env = gym.make("FrozenLake-v1", map_name="8x8", max_episode_steps=25)
    actor = tile_network(env.observation_space.n, config.width, env.action_space.n)
    critic = tile_network(env.observation_space.n, config.width, 1)
    optimizer = torch.optim.Adam(nn.ModuleList([actor, critic]).parameters(), lr=5e-3)

    tile, _ = env.reset(seed=10)
    terminated = truncated = False
    for rollout in range(config.rollouts):
        rows = []
        for _ in range(config.rollout_length):
            with torch.no_grad():
                action = torch.multinomial(actor(torch.tensor(tile)).softmax(-1), 1).item()
            row = {"tile": tile, "action": action}
            if FAULTY:
                row.update(terminated=terminated, truncated=truncated)
            tile, reward, terminated, truncated, _ = env.step(action)
            if not FAULTY:
                row.update(terminated=terminated, truncated=truncated)
            rows.append({**row, "reward": float(reward), "next_tile": tile})
            if terminated or truncated:
                tile, _ = env.reset()

        batch = {key: torch.tensor([row[key] for row in rows]) for key in rows[0]}
        values = critic(batch["tile"]).flatten()
        with torch.no_grad():
            next_values = critic(batch["next_tile"]).flatten()
            advantages = estimate_advantages(batch, values, next_values, config)
            targets = values + advantages
        surprise = nn.functional.cross_entropy(
            actor(batch["tile"]), batch["action"], reduction="none"
        )
        value_loss = nn.functional.mse_loss(values, targets)
        optimizer.zero_grad()
        ((surprise * advantages).mean() + value_loss).backward()
        optimizer.step()
        print({"rollout": rollout, "value_loss": round(value_loss.item(), 4)})
    env.close()


if __name__ == "__main__":
    train(Config())
