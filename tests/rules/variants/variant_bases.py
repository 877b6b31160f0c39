"""Correct envs, which the variants change in one respect each."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv


class Walk(gym.Env):
    limit = 40

    def __init__(self, config=None):
        self.observation_space = spaces.Dict(
            pos=spaces.Box(-500, 500, (2,), np.float32), mode=spaces.Discrete(3)
        )
        self.action_space = spaces.Discrete(4)
        self.setup()

    def setup(self):
        pass

    def look(self):
        return {"pos": self.p.astype(np.float32), "mode": 0}

    def start(self):
        self.k = 0
        self.p = self.np_random.uniform(-1, 1, 2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.start()
        return (self.look(), {})

    def move(self, a):
        self.k += 1
        self.p = self.p + 0.4 * np.array([(0, 1), (1, 0), (0, -1), (-1, 0)][a])

    def pay(self):
        return -float(np.abs(self.p).sum())

    def out(self):
        return bool(np.abs(self.p).max() > 3)

    def flags(self):
        return (self.out(), self.k >= self.limit)

    def step(self, a):
        self.move(a)
        return (self.look(), self.pay(), *self.flags(), {})


class Holder(gym.Env):
    def __init__(self, config=None):
        self.game = self.build()
        self.observation_space, self.action_space = (
            self.game.observation_space,
            self.game.action_space,
        )

    def reset(self, *, seed=None, options=None):
        self.n = 0
        return self.game.reset(seed=seed)

    def step(self, a):
        return self.game.step(a)


class Team(ParallelEnv):
    metadata = {}  # noqa: RUF012
    possible_agents = ["a", "b"]  # noqa: RUF012

    def observation_space(self, a):
        return spaces.Discrete(30)

    def action_space(self, a):
        return spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        self.agents = list(self.possible_agents)
        self.x = dict.fromkeys(self.agents, 0)
        return (dict(self.x), {a: {} for a in self.agents})

    def step(self, acts):
        for a in acts:
            self.x[a] += int(acts[a])
        shown = self.shown()
        te = {a: self.x[a] >= 5 for a in shown}
        self.drop(te)
        return (
            {a: self.x[a] for a in shown},
            dict.fromkeys(shown, 0.0),
            te,
            dict.fromkeys(shown, False),
            {a: {} for a in shown},
        )

    def shown(self):
        return list(self.agents)

    def drop(self, te):
        self.agents = [a for a in self.agents if not te[a]]


class Turns(AECEnv):
    metadata = {}  # noqa: RUF012
    possible_agents = ["a", "b"]  # noqa: RUF012

    def observation_space(self, a):
        return spaces.Discrete(30)

    def action_space(self, a):
        return spaces.Discrete(2)

    def observe(self, a):
        return self.n

    def reset(self, seed=None, options=None):
        self.agents = list(self.possible_agents)
        self.n = 0
        self.agent_selection = "a"
        self.rewards = dict.fromkeys(self.agents, 0)
        self._cumulative_rewards = dict(self.rewards)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict(self.terminations)
        self.infos = {a: {} for a in self.agents}

    def step(self, a):
        if self.terminations[self.agent_selection]:
            return self.dead(a)
        self.n += 1 + int(a)
        if self.n >= 20:
            self.terminations = dict.fromkeys(self.agents, True)
        self.agent_selection = "b" if self.agent_selection == "a" else "a"
        return None

    def dead(self, a):
        self._was_dead_step(a)
