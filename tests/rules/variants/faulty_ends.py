"""Faults in results and in how episodes end. Each is named after the rule that it breaks."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from variant_bases import Holder, Team, Turns, Walk


class BothDoneFlags2(Walk):
    def flags(self):
        return (self.out(), self.out() or self.k >= 40)


class BothDoneFlags3(Walk):
    def setup(self):
        self.max_steps = 5000

    def flags(self):
        return (self.out() or self.k >= self.max_steps, self.k >= self.max_steps)


class EpisodeLengthCollapses2(Walk):
    def setup(self):
        self.row = 0

    def flags(self):
        self.row += 1
        return (self.out(), self.row >= 5000 or self.k >= 100)


class EpisodeLengthCollapses3(Walk):
    def setup(self):
        self.fuel = 100.0

    def start(self):
        super().start()
        self.fuel += 3

    def flags(self):
        self.fuel -= 1
        return (self.fuel <= 0, False)


class DoneFlagNotBool1(Walk):
    def flags(self):
        return (float(self.out()), self.k >= 40)


class _Drop(gym.Wrapper):
    def step(self, a):
        o, r, _, tr, i = self.env.step(a)
        return (o, r, False, tr, i)


def InnerDoneDropped1():
    return _Drop(gym.make("CartPole-v1"))


class _Sim:
    def reset(self, rng):
        self.x = rng.uniform(-1, 1)
        return self.x

    def step(self, a):
        self.x += 0.5 if a % 2 else -0.5
        return (self.x, 1.0, abs(self.x) > 2, {})


class InnerDoneDropped2(Walk):
    def setup(self):
        self.sim = _Sim()

    def start(self):
        super().start()
        self.sim.reset(self.np_random)

    def move(self, a):
        self.k += 1
        self.p = np.array([self.sim.step(a)[0], 0])

    def out(self):
        return False


class NonFiniteValue1(Walk):
    def pay(self):
        return -np.inf if self.np_random.random() < 0.001 else 0.0


class NonFiniteValue2(Walk):
    def look(self):
        return {"pos": np.float32([np.nan if self.p[0] > 12 else 0, self.p[1]]), "mode": 1}

    def out(self):
        return False


class NestedTimeLimit2(Holder):
    def build(self):
        self.max_steps = 1000
        return gym.make("MountainCar-v0")

    def step(self, a):
        self.n += 1
        o, r, te, tr, i = self.game.step(a)
        return (o, r, te, tr or self.n >= self.max_steps, i)


class NestedTimeLimit3(NestedTimeLimit2):
    def build(self):
        self.max_steps = 1000
        return gym.make("CartPole-v1")


def NestedTimeLimit5():
    return gym.wrappers.TimeLimit(Walk(), 100)


class EpisodeNeverEnds1(Walk):
    def move(self, a):
        self.k += 1
        self.p = np.clip(self.p + a - 1.5, -2, 2)

    def flags(self):
        return (False, False)


class EpisodeNeverEnds4(EpisodeNeverEnds1):
    def setup(self):
        self.n = 0

    def flags(self):
        self.n += 1
        return (False, self.n == 50)


class ObservationBufferReused1(Walk):
    def setup(self):
        self.o = {"mode": 0}

    def look(self):
        self.o["pos"] = self.p.astype(np.float32)
        return self.o


class ObservationBufferReused3(Walk):
    def setup(self):
        self.b = np.zeros((8, 2), np.float32)
        self.i = 0

    def look(self):
        self.i += 1
        self.b[self.i % 8] = self.p
        return {"pos": self.b[self.i % 8], "mode": 0}


class ObservationOutsideSpace2(Walk):
    def look(self):
        return {"pos": self.p, "mode": 0}


class ObservationOutsideSpace3(Walk):
    def setup(self):
        self.observation_space = spaces.Tuple((spaces.Discrete(12), spaces.Discrete(2)))

    def look(self):
        return (int(abs(self.p[0])), 0)

    def out(self):
        return False


class OldGymApi1(Walk):
    def reset(self, *, seed=None, options=None):
        return super().reset(seed=seed)[0]


class OldGymApi3(Walk):
    def reset(self, seed=None):
        return super().reset(seed=seed)


class _Warm(gym.Wrapper):
    def reset(self, **kw):
        o, i = self.env.reset(**kw)
        for _ in range(3):
            o, *_, i = self.env.step(0)
        return (o, i)


def StepInsideReset1():
    return _Warm(gym.make("Acrobot-v1"))


class _Auto(gym.Wrapper):
    def step(self, a):
        o, r, te, tr, i = self.env.step(a)
        if te or tr:
            o, _ = self.env.reset()
        return (o, r, te, tr, i)


def ResetInsideStep1():
    return _Auto(gym.make("CartPole-v1"))


class ResetInsideStep2(Walk):
    def flags(self):
        f = super().flags()
        if any(f):
            self.start()
        return f

    def step(self, a):
        self.move(a)
        r = self.pay()
        f = self.flags()
        return (self.look(), r, *f, {})


class TimeoutAsTerminated2(Holder):
    def build(self):
        return gym.make("Pendulum-v1")

    def step(self, a):
        o, r, te, tr, i = self.game.step(a)
        return (o, r, te or tr, False, i)


class TimeoutAsTerminated3(TimeoutAsTerminated2):
    def build(self):
        return gym.make("CartPole-v1")


class TimeoutAsTerminated6(Walk):
    def start(self):
        self.k = 0
        self.p = np.zeros(2)

    def move(self, a):
        self.k += 1
        self.p = np.clip(self.p + [(0, 1), (1, 0), (0, -1), (-1, 0)][a], 0, 4)

    def flags(self):
        return (bool((self.p == 4).all()) or self.k >= 12, False)


class FinishedAgentObserved1(Team):
    def shown(self):
        return self.possible_agents


class FinishedAgentListed2(Turns):
    def dead(self, a):
        self.agent_selection = "b" if self.agent_selection == "a" else "a"
