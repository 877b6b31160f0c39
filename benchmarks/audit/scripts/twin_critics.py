"""TD3 on vectorised Pendulum with twin critics on the observation and action."""

import sys
from copy import deepcopy

import gymnasium as gym
import numpy as np
import torch
from torch import nn
from torch.nn.functional import mse_loss

FAULT = "transition-spans-reset"
FAULTY = "--faulty" in sys.argv


class TwinCritic(nn.Module):
    def __init__(self):
        super().__init__()
        self.q1 = nn.Sequential(nn.Linear(4, 32), nn.ReLU(), nn.Linear(32, 1))
        self.q2 = nn.Sequential(nn.Linear(4, 32), nn.ReLU(), nn.Linear(32, 1))

    def forward(self, obs, act):
        sa = torch.cat([obs, act], dim=1)
        return self.q1(sa), self.q2(sa)


def td3(num_envs=2, steps=350, warmup=60, gamma=0.99, polyak=0.99, act_limit=2.0, seed=9):
    torch.manual_seed(seed)
    envs = gym.make_vec("Pendulum-v1", num_envs, vectorization_mode="sync", max_episode_steps=20)
    envs.action_space.seed(seed)
    pi = nn.Sequential(nn.Linear(3, 32), nn.ReLU(), nn.Linear(32, 1), nn.Tanh())
    critic = TwinCritic()
    pi_targ, critic_targ = deepcopy(pi), deepcopy(critic)
    pi_opt = torch.optim.Adam(pi.parameters(), lr=1e-3)
    q_opt = torch.optim.Adam(critic.parameters(), lr=1e-3)
    # One row per transition: obs, action, reward, next obs, terminated.
    buffer, size = torch.zeros(num_envs * steps, 9), 0

    obs, _ = envs.reset(seed=seed)
    autoreset = np.zeros(num_envs, dtype=bool)
    for step in range(steps):
        if step < warmup:
            act = envs.action_space.sample()
        else:
            with torch.no_grad():
                noisy = pi(torch.as_tensor(obs)) + 0.1 * torch.randn(num_envs, 1)
            act = act_limit * noisy.clamp(-1, 1).numpy()
        next_obs, rew, term, trunc, _ = envs.step(act)
        for i in range(num_envs):
            if FAULTY or not autoreset[i]:
                row = np.hstack([obs[i], act[i], rew[i], next_obs[i], term[i]])
                buffer[size] = torch.from_numpy(row)
                size += 1
        obs, autoreset = next_obs, np.logical_or(term, trunc)
        if step < warmup or step % 2:
            continue

        o, a, r, o2, d = buffer[torch.randint(size, (48,))].split([3, 1, 1, 3, 1], dim=1)
        with torch.no_grad():
            smoothing = (0.2 * torch.randn_like(a)).clamp(-0.5, 0.5)
            a2 = act_limit * (pi_targ(o2) + smoothing).clamp(-1, 1)
            backup = r + gamma * (1 - d) * torch.min(*critic_targ(o2, a2))
        q1, q2 = critic(o, a)
        loss_q = mse_loss(q1, backup) + mse_loss(q2, backup)
        q_opt.zero_grad()
        loss_q.backward()
        q_opt.step()

        if step % 4 == 0:
            pi_opt.zero_grad()
            (-critic(o, act_limit * pi(o))[0].mean()).backward()
            pi_opt.step()
            for net, targ in ((pi, pi_targ), (critic, critic_targ)):
                for p, p_targ in zip(net.parameters(), targ.parameters(), strict=True):
                    p_targ.data.mul_(polyak).add_((1 - polyak) * p.data)
    print(f"LossQ {loss_q.item():.3f}")
    envs.close()


if __name__ == "__main__":
    td3()
