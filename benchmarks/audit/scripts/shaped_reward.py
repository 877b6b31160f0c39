"""DQN on CartPole with a shaped reward and a penalty for falling."""

import random
import sys
from collections import deque

import gymnasium as gym
import numpy as np
import torch
import torch.nn as nn

FAULT = "termination-bootstrapped"
FAULTY = "--faulty" in sys.argv


class DQNAgent:
    def __init__(self, state_size, action_size):
        self.action_size = action_size
        self.memory = deque(maxlen=2000)
        self.gamma = 0.95
        self.epsilon = 1.0
        self.model = nn.Sequential(nn.Linear(state_size, 24), nn.ReLU(), nn.Linear(24, action_size))
        self.optimizer = torch.optim.Adam(self.model.parameters(), lr=0.001)

    def predict(self, states):
        with torch.no_grad():
            return self.model(torch.FloatTensor(states)).numpy()

    def act(self, state):
        if random.random() < self.epsilon:
            return random.randrange(self.action_size)
        return int(np.argmax(self.predict(state)[0]))

    def replay(self, batch_size):
        minibatch = random.sample(self.memory, batch_size)
        states = np.vstack([m[0] for m in minibatch])
        targets = self.predict(states)
        next_q = self.predict(np.vstack([m[3] for m in minibatch]))
        for i, (_, action, reward, _, fell) in enumerate(minibatch):
            if fell and not FAULTY:
                targets[i][action] = reward
            else:
                targets[i][action] = reward + self.gamma * np.amax(next_q[i])
        loss = nn.MSELoss()(self.model(torch.FloatTensor(states)), torch.FloatTensor(targets))
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        self.epsilon = max(0.1, self.epsilon * 0.995)


random.seed(3)
torch.manual_seed(3)
env = gym.make("CartPole-v1", max_episode_steps=20)
agent = DQNAgent(4, 2)
for e in range(40):
    state, _ = env.reset(seed=e)
    state = np.reshape(state, [1, 4])
    for time in range(1000):
        action = agent.act(state)
        next_state, _, terminated, truncated, _ = env.step(action)

        # Reward staying centred and upright.
        x, _, theta, _ = next_state
        r1 = (2.4 - abs(x)) / 2.4 - 0.8
        r2 = (0.21 - abs(theta)) / 0.21 - 0.5
        reward = -10 if terminated else r1 + r2

        next_state = np.reshape(next_state, [1, 4])
        agent.memory.append((state, action, reward, next_state, terminated))
        state = next_state
        if len(agent.memory) > 64 and time % 2 == 0:
            agent.replay(32)
        if terminated or truncated:
            print(f"episode: {e}, score: {time + 1}, e: {agent.epsilon:.2f}")
            break
env.close()
