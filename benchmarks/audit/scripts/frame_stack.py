"""Convolutional DQN on stacked uint8 frames of a game of catch."""

import copy
import random
import sys

import gymnasium as gym
import numpy as np
import torch
from torch import nn

FAULT = "stored-observation-overwritten"
FAULTY = "--faulty" in sys.argv
SIZE, STACK = 8, 3


class Catch(gym.Env):
    """Balls fall one after another until the paddle misses one."""

    def __init__(self):
        self.observation_space = gym.spaces.Box(0, 255, (SIZE, SIZE), np.uint8)
        self.action_space = gym.spaces.Discrete(3)

    def draw(self):
        screen = np.zeros((SIZE, SIZE), np.uint8)
        screen[-1, self.paddle - 2 : self.paddle + 3] = 128
        screen[self.row, self.col] = 255
        return screen

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.row, self.col, self.paddle = 0, self.np_random.integers(SIZE), SIZE // 2
        return self.draw(), {}

    def step(self, action):
        self.paddle = min(max(self.paddle + action - 1, 2), SIZE - 3)
        self.row += 1
        if self.row < SIZE - 1:
            return self.draw(), 0.0, False, False, {}
        if abs(self.col - self.paddle) > 2:
            return self.draw(), -1.0, True, False, {}
        self.row, self.col = 0, self.np_random.integers(SIZE)
        return self.draw(), 1.0, False, False, {}


def pixels(stacks):
    return torch.from_numpy(np.stack(stacks)).float() / 255.0


random.seed(11)
torch.manual_seed(11)
env = gym.wrappers.TimeLimit(Catch(), max_episode_steps=18)
net = nn.Sequential(nn.Conv2d(STACK, 6, 4, stride=2), nn.ReLU(), nn.Flatten(), nn.Linear(54, 3))
tgt_net = copy.deepcopy(net).requires_grad_(False)
optimizer = torch.optim.Adam(net.parameters(), lr=1e-3)
experience = []

frames = np.stack([env.reset(seed=11)[0]] * STACK)
for frame_idx in range(700):
    state = frames.copy()
    explore = random.random() < max(0.1, 1 - frame_idx / 500)
    action = random.randrange(3) if explore else net(pixels([state])).argmax().item()
    screen, reward, game_over, timed_out, _ = env.step(action)
    frames[:-1] = frames[1:]
    frames[-1] = screen
    experience.append((state, action, reward, frames if FAULTY else frames.copy(), game_over))
    if game_over or timed_out:
        frames[:] = env.reset()[0]

    if frame_idx >= 80 and frame_idx % 4 == 0:
        states, actions, rewards, nexts, overs = zip(*random.sample(experience, 24), strict=True)
        q = net(pixels(states)).gather(1, torch.tensor(actions).unsqueeze(1)).squeeze(1)
        next_q = tgt_net(pixels(nexts)).amax(1)
        next_q[torch.tensor(overs)] = 0.0
        loss = nn.functional.mse_loss(q, torch.tensor(rewards) + 0.95 * next_q)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    if frame_idx % 100 == 0:
        tgt_net.load_state_dict(net.state_dict())
print("final loss", loss.item())
env.close()
