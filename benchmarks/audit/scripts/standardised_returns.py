"""REINFORCE on CartPole with returns standardised within each episode."""

import sys

import gymnasium as gym
import torch
import torch.nn.functional as F
from torch import nn, optim

FAULT = "policy-input-stale"
FAULTY = "--faulty" in sys.argv

learning_rate = 0.003
gamma = 0.98


class Policy(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc1 = nn.Linear(4, 32)
        self.fc2 = nn.Linear(32, 2)
        self.log_probs = []
        self.rewards = []

    def forward(self, x):
        return F.softmax(self.fc2(F.relu(self.fc1(x))), dim=1)


def select_action(policy, state):
    m = torch.distributions.Categorical(policy(torch.from_numpy(state).unsqueeze(0)))
    action = m.sample()
    policy.log_probs.append(m.log_prob(action))
    return action.item()


def finish_episode(policy, optimizer):
    returns, G = [], 0
    for r in policy.rewards[::-1]:
        G = r + gamma * G
        returns.insert(0, G)
    returns = torch.tensor(returns)
    returns = (returns - returns.mean()) / (returns.std() + 1e-7)
    loss = -(torch.cat(policy.log_probs) * returns).sum()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    policy.log_probs.clear()
    policy.rewards.clear()


def main():
    torch.manual_seed(4)
    env = gym.make("CartPole-v1")
    policy = Policy()
    optimizer = optim.Adam(policy.parameters(), lr=learning_rate)
    state, _ = env.reset(seed=4)
    for episode in range(35):
        done = False
        while not done:
            state, reward, terminated, truncated, _ = env.step(select_action(policy, state))
            policy.rewards.append(reward)
            done = terminated or truncated
        print(f"Episode {episode}\tReward: {sum(policy.rewards)}")
        finish_episode(policy, optimizer)
        if FAULTY:
            env.reset()
        else:
            state, _ = env.reset()
    env.close()


if __name__ == "__main__":
    main()
