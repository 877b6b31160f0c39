"""Double DQN on CartPole with proportional prioritized replay."""

import copy
import sys

import gymnasium as gym
import numpy as np
import torch

FAULT = "final-observation-lost"
FAULTY = "--faulty" in sys.argv
STEPS = 800
rng = np.random.default_rng(6)


class PrioritizedReplay:
    def __init__(self, capacity, alpha=0.6):
        self.s = np.zeros((capacity, 4), np.float32)
        self.s2 = np.zeros((capacity, 4), np.float32)
        self.a = np.zeros(capacity, np.int64)
        self.r = np.zeros(capacity, np.float32)
        self.d = np.zeros(capacity, np.float32)
        self.priority = np.zeros(capacity)
        self.capacity, self.alpha, self.ptr, self.size = capacity, alpha, 0, 0

    def add(self, s, a, r, s2, d):
        i = self.ptr
        self.s[i], self.a[i], self.r[i], self.s2[i], self.d[i] = s, a, r, s2, d
        self.priority[i] = self.priority.max() if self.size else 1.0
        self.ptr, self.size = (i + 1) % self.capacity, min(self.size + 1, self.capacity)

    def sample(self, n, beta):
        p = self.priority[: self.size] ** self.alpha
        p /= p.sum()
        idx = rng.choice(self.size, n, p=p)
        w = (self.size * p[idx]) ** -beta
        batch = [torch.from_numpy(x[idx]) for x in (self.s, self.a, self.r, self.s2, self.d)]
        return idx, torch.from_numpy(w / w.max()).float(), batch


torch.manual_seed(6)
env = gym.make("CartPole-v1", max_episode_steps=18)
q = torch.nn.Sequential(torch.nn.Linear(4, 32), torch.nn.ReLU(), torch.nn.Linear(32, 2))
q_targ = copy.deepcopy(q)
opt = torch.optim.Adam(q.parameters(), 1e-3)
replay = PrioritizedReplay(512)


def update(beta):
    idx, w, (s, a, r, s2, d) = replay.sample(32, beta)
    with torch.no_grad():
        best = q(s2).argmax(1, keepdim=True)
        y = r + 0.99 * (1 - d) * q_targ(s2).gather(1, best).squeeze(1)
    td = q(s).gather(1, a[:, None]).squeeze(1) - y
    opt.zero_grad()
    (w * td.square()).mean().backward()
    opt.step()
    replay.priority[idx] = td.detach().abs().numpy() + 1e-3


o, _ = env.reset(seed=6)
for t in range(STEPS):
    if rng.random() < max(0.2, 1 - t / STEPS):
        a = int(rng.integers(2))
    else:
        with torch.no_grad():
            a = q(torch.as_tensor(o)).argmax().item()
    o2, r, terminated, truncated, _ = env.step(a)
    following = env.reset()[0] if terminated or truncated else o2
    replay.add(o, a, r, following if FAULTY else o2, terminated)
    o = following
    if t >= 100 and t % 3 == 0:
        update(beta=0.4 + 0.6 * t / STEPS)
    if t % 100 == 0:
        q_targ.load_state_dict(q.state_dict())
print("mean priority", replay.priority.mean())
env.close()
