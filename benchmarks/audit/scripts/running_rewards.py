"""A2C on vectorised Pendulum with rewards scaled by the running spread of returns."""

import sys

import gymnasium as gym
import numpy as np
import torch as th

FAULT = "final-observation-lost"
FAULTY = "--faulty" in sys.argv
cfg = {"envs": 4, "horizon": 8, "updates": 30, "gamma": 0.95, "lr": 1e-3, "seed": 2}


class RewardScaler:
    def __init__(self, n):
        self.ret = np.zeros(n)
        self.mean, self.var, self.count = 0.0, 1.0, 1e-4

    def scale(self, rew, done):
        self.ret = self.ret * cfg["gamma"] + rew
        n, diff = len(rew), self.ret.mean() - self.mean
        total = self.count + n
        m2 = self.var * self.count + self.ret.var() * n + diff**2 * self.count * n / total
        self.mean, self.var, self.count = self.mean + diff * n / total, m2 / total, total
        self.ret[done] = 0.0
        return np.clip(rew / np.sqrt(self.var + 1e-8), -10, 10)


def mlp():
    return th.nn.Sequential(th.nn.Linear(3, 32), th.nn.Tanh(), th.nn.Linear(32, 1))


def f32(x):
    return th.tensor(x, dtype=th.float32)


def main():
    th.manual_seed(cfg["seed"])
    venv = gym.vector.SyncVectorEnv(
        [lambda: gym.make("Pendulum-v1", max_episode_steps=21) for _ in range(cfg["envs"])],
        autoreset_mode=gym.vector.AutoresetMode.SAME_STEP,
    )
    mu, vf, log_std = mlp(), mlp(), th.zeros(1, requires_grad=True)
    params = [*mu.parameters(), *vf.parameters(), log_std]
    opt = th.optim.RMSprop(params, lr=cfg["lr"])
    scaler = RewardScaler(cfg["envs"])
    ob, _ = venv.reset(seed=cfg["seed"])

    for _ in range(cfg["updates"]):
        steps = []
        for _ in range(cfg["horizon"]):
            pi = th.distributions.Normal(mu(f32(ob)), log_std.exp())
            ac, v = pi.sample(), vf(f32(ob))[:, 0]
            ob, rew, term, trunc, info = venv.step(ac.clamp(-2, 2).numpy())
            rew = scaler.scale(rew, term | trunc)
            for i in np.flatnonzero(trunc & ~term):
                last = ob[i] if FAULTY else info["final_obs"][i]
                with th.no_grad():
                    rew[i] += cfg["gamma"] * vf(f32(last)).item()
            steps.append((pi.log_prob(ac).sum(-1), v, f32(rew), f32(term | trunc)))

        with th.no_grad():
            ret = vf(f32(ob))[:, 0]
        loss = 0.0
        for logp, v, r, done in reversed(steps):
            ret = r + cfg["gamma"] * (1 - done) * ret
            adv = ret - v
            loss = loss + (0.5 * adv**2 - logp * adv.detach()).mean() / len(steps)
        opt.zero_grad()
        loss.backward()
        th.nn.utils.clip_grad_norm_(params, 0.5)
        opt.step()
    print("loss", loss.item(), "return std", np.sqrt(scaler.var))
    venv.close()


if __name__ == "__main__":
    main()
