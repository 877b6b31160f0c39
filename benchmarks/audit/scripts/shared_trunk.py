"""Episodic actor-critic on CartPole with a shared trunk and standardised returns."""

import sys
from collections import namedtuple

import gymnasium as gym
import torch
from torch import nn

FAULT = "truncation-not-bootstrapped"
FAULTY = "--faulty" in sys.argv
DISCOUNT = 0.97

Step = namedtuple("Step", "log_prob value reward")


class ActorCritic(nn.Module):
    def __init__(self):
        super().__init__()
        self.trunk = nn.Sequential(nn.Linear(4, 48), nn.ReLU())
        self.action_head = nn.Linear(48, 2)
        self.value_head = nn.Linear(48, 1)
        self.return_mean, self.return_std = 0.0, 1.0

    def forward(self, observation):
        features = self.trunk(torch.as_tensor(observation))
        policy = torch.distributions.Categorical(logits=self.action_head(features))
        return policy, self.value_head(features)[0]

    @torch.no_grad()
    def expected_return(self, observation):
        # The value head predicts standardised returns, so undo the last scaling.
        return self(observation)[1].item() * self.return_std + self.return_mean


def play(env, model, seed):
    observation, _ = env.reset(seed=seed)
    steps = []
    while True:
        policy, value = model(observation)
        action = policy.sample()
        observation, reward, terminated, truncated, _ = env.step(action.item())
        steps.append(Step(policy.log_prob(action), value, reward))
        if terminated or (FAULTY and truncated):
            return steps, 0.0
        if truncated:
            return steps, model.expected_return(observation)


def learn(model, optimiser, steps, tail):
    returns = torch.empty(len(steps))
    for t in range(len(steps) - 1, -1, -1):
        tail = steps[t].reward + DISCOUNT * tail
        returns[t] = tail
    model.return_mean, model.return_std = returns.mean().item(), returns.std().item() + 1e-6
    returns = (returns - model.return_mean) / model.return_std

    losses = []
    for step, target in zip(steps, returns, strict=True):
        losses.append(-step.log_prob * (target - step.value.item()))
        losses.append(nn.functional.smooth_l1_loss(step.value, target))
    loss = torch.stack(losses).sum()
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    return loss.item()


if __name__ == "__main__":
    torch.manual_seed(5)
    model = ActorCritic()
    optimiser = torch.optim.Adam(model.parameters(), lr=3e-3)
    with gym.make("CartPole-v1", max_episode_steps=18) as env:
        for episode in range(40):
            steps, tail = play(env, model, seed=episode)
            print(episode, len(steps), round(learn(model, optimiser, steps, tail), 3))
