"""Three-step dueling DQN on CartPole with a Huber loss."""

import collections
import random
import sys

import gymnasium as gym
import numpy as np
import torch
import torch.nn as nn
import torch.nn.functional as F

FAULT = "truncation-not-bootstrapped"
FAULTY = "--faulty" in sys.argv
GAMMA, N_STEP, BATCH_SIZE, TAU = 0.98, 3, 32, 0.02


class DuelingNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Linear(4, 32)
        self.value = nn.Linear(32, 1)
        self.advantage = nn.Linear(32, 2)

    def forward(self, x):
        x = F.relu(self.body(x))
        adv = self.advantage(x)
        return self.value(x) + adv - adv.mean(dim=-1, keepdim=True)


class Trainer:
    def __init__(self):
        self.env = gym.make("CartPole-v1", max_episode_steps=17)
        self.online, self.target = DuelingNet(), DuelingNet()
        self.target.load_state_dict(self.online.state_dict())
        self.optimizer = torch.optim.AdamW(self.online.parameters(), lr=1e-3)
        self.window = collections.deque()
        self.memory = []

    def _emit(self, last_state, terminal):
        ret = sum(GAMMA**k * reward for k, (_, _, reward) in enumerate(self.window))
        discount = 0.0 if terminal else GAMMA ** len(self.window)
        state, action, _ = self.window.popleft()
        self.memory.append((state, action, np.float32(ret), last_state, np.float32(discount)))

    def _optimize(self):
        columns = zip(*random.sample(self.memory, BATCH_SIZE), strict=True)
        state, action, ret, last_state, discount = (torch.tensor(np.array(c)) for c in columns)
        expected = ret + discount * self.target(last_state).max(1).values.detach()
        loss = F.huber_loss(self.online(state)[range(BATCH_SIZE), action], expected)
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        for slow, fast in zip(self.target.parameters(), self.online.parameters(), strict=True):
            slow.data.lerp_(fast.data, TAU)

    def run(self, frames):
        state, _ = self.env.reset(seed=7)
        for frame in range(frames):
            if random.random() < 0.2 + 0.8 * 0.997**frame:
                action = random.randint(0, 1)
            else:
                action = int(self.online(torch.tensor(state)).argmax())
            next_state, reward, terminated, truncated, _ = self.env.step(action)
            done = terminated or truncated
            self.window.append((state, action, reward))
            while len(self.window) == N_STEP or (done and self.window):
                self._emit(next_state, done if FAULTY else terminated)
            state = self.env.reset()[0] if done else next_state
            if len(self.memory) >= 100 and frame % 4 == 0:
                self._optimize()
        self.env.close()


if __name__ == "__main__":
    random.seed(7)
    torch.manual_seed(7)
    Trainer().run(900)
