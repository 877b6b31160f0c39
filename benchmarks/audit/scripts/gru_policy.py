"""Recurrent actor-critic on Pendulum, with a GRU fed the last action and reward."""

import sys

import gymnasium as gym
import numpy as np
import torch
import torch.nn as nn

FAULT = "transition-misaligned"
FAULTY = "--faulty" in sys.argv

TORQUES = np.array([[-2.0], [0.0], [2.0]], dtype=np.float32)
HIDDEN = 16
GAMMA = 0.9


class RecurrentAgent(nn.Module):
    def __init__(self):
        super().__init__()
        self.gru = nn.GRU(5, HIDDEN, batch_first=True)
        self.pi = nn.Linear(HIDDEN, len(TORQUES))
        self.v = nn.Linear(HIDDEN, 1)

    def forward(self, x, h=None):
        out, h = self.gru(x, h)
        return self.pi(out), self.v(out).squeeze(-1), h


def pack(obs, last_torque, last_reward):
    return torch.tensor([*obs, last_torque, last_reward], dtype=torch.float32)


def collect_episode(env, agent, seed):
    obs, _ = env.reset(seed=seed)
    inputs, actions, rewards = [pack(obs, 0.0, 0.0)], [], []
    h, last_reward = None, 0.0
    terminated = truncated = False
    while not (terminated or truncated):
        with torch.inference_mode():
            logits, _, h = agent(inputs[-1].view(1, 1, -1), h)
            action = int(torch.distributions.Categorical(logits=logits[0, 0]).sample())
        obs, reward, terminated, truncated, _ = env.step(TORQUES[action])
        reward = float(reward) / 8
        actions.append(action)
        rewards.append(last_reward if FAULTY else reward)
        last_reward = reward
        inputs.append(pack(obs, TORQUES[action, 0], last_reward))
    return torch.stack(inputs), torch.tensor(actions), rewards, terminated


def episode_loss(agent, inputs, actions, rewards, terminated):
    # inputs has one more row than actions: the observation the episode ended on.
    logits, values, _ = agent(inputs[None])
    logits, values = logits[0, :-1], values[0]
    returns = [0.0 if terminated else values[-1].item()]
    for reward in reversed(rewards):
        returns.append(reward + GAMMA * returns[-1])
    advantage = torch.tensor(returns[:0:-1]) - values[:-1]
    log_probs = logits.log_softmax(-1)[torch.arange(len(actions)), actions]
    return (advantage.square() / 2 - log_probs * advantage.detach()).mean()


def main():
    torch.manual_seed(13)
    env = gym.make("Pendulum-v1", max_episode_steps=16)
    agent = RecurrentAgent()
    optimizer = torch.optim.Adam(agent.parameters(), lr=3e-3)
    for epoch in range(18):
        episodes = [collect_episode(env, agent, seed=2 * epoch + i) for i in range(2)]
        loss = sum(episode_loss(agent, *episode) for episode in episodes) / len(episodes)
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(agent.parameters(), 1.0)
        optimizer.step()
        print(f"[{epoch:02d}] loss={loss.item():.4f}")
    env.close()


if __name__ == "__main__":
    main()
