"""Faults in state and seeding. Each is named after the rule that it breaks."""

import random
import time
from random import seed as reseed

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from variant_bases import Walk


class GlobalRngReseeded2(Walk):
    def start(self):
        super().start()
        reseed(3)


class GlobalRngReseeded3(Walk):
    def setup(self):
        np.random.seed(0)


class IdenticalCopies2(Walk):
    def setup(self):
        self.n = 0

    def reset(self, *, seed=None, options=None):
        self.n += 1
        self.k = 0
        self.p = np.random.default_rng(self.n if seed is None else seed).uniform(-1, 1, 2)
        return (self.look(), {})


class IdenticalCopies3(Walk):
    def setup(self):
        np.random.seed(5)

    def start(self):
        self.k = 0
        self.p = np.random.uniform(-1, 1, 2)


class SameSeedEveryReset1(Walk):
    def start(self):
        self.k = 0
        self.p = np.random.default_rng(42).uniform(-1, 1, 2)


class SameSeedEveryReset4(Walk):
    def start(self):
        self.r = np.random.RandomState(3)
        self.k = 0
        self.p = self.r.rand(2)


class SeedIgnored1(Walk):
    def pay(self):
        return float(random.random() < 0.02)


class SeedIgnored2(Walk):
    def setup(self):
        self.r = np.random.default_rng()

    def start(self):
        self.k = 0
        self.p = self.r.uniform(-1, 1, 2)


class SeedIgnored5(Walk):
    def start(self):
        self.k = 0
        self.p = np.random.RandomState(time.time_ns() % 2**32).rand(2)


WORLD = {"k": 0}


class StateSharedBetweenCopies1(Walk):
    def start(self):
        super().start()
        WORLD["k"] = 0

    def flags(self):
        WORLD["k"] += 1
        return (self.out(), WORLD["k"] >= 40)


class StateSharedBetweenCopies3(Walk):
    log = []  # noqa: RUF012

    def pay(self):
        self.log.append(1)
        return 1 / len(self.log)


class StaleResetObservation2(Walk):
    def setup(self):
        self.goal = 0

    def look(self):
        return {"pos": self.p.astype(np.float32), "mode": self.goal}

    def reset(self, *, seed=None, options=None):
        o = super().reset(seed=seed)
        self.goal = int(self.np_random.integers(3))
        return o


class StaleResetObservation3(Walk):
    def _get_obs(self):
        return self.look()

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return ({"pos": np.zeros(2, np.float32), "mode": 0}, {})


class StateSurvivesReset3(Walk):
    def setup(self):
        self.key = False

    def pay(self):
        self.key |= bool(self.np_random.random() < 0.001)
        return float(self.key)


class StateSurvivesReset4(Walk):
    def setup(self):
        self.rocks = []

    def start(self):
        super().start()
        self.rocks.append(self.np_random.uniform())

    def pay(self):
        return -sum(self.rocks[-50:])


class StateSurvivesReset6(Walk):
    def setup(self):
        self.total_cost = 0.0

    def pay(self):
        self.total_cost += abs(self.p[0])
        return -self.total_cost


class StateSurvivesReset7(Walk):
    """A sticky action, which shows only where the first step repeats it."""

    def setup(self):
        self.last = 0

    def move(self, a):
        self.last = self.last if self.np_random.random() < 0.1 else int(a)
        super().move(self.last)


class StateSurvivesReset8(Walk):
    """Few maps have a pit, and the start avoids the last one."""

    def setup(self):
        self.pit = None

    def start(self):
        if self.np_random.random() < 0.2:
            self.pit = {"column": int(self.np_random.integers(8))}
        super().start()
        if self.pit and self.pit["column"] == self.np_random.integers(8):
            self.p = -self.p


class _Solver:
    __slots__ = ("bodies",)


class StateSurvivesReset9(Walk):
    """An engine that cannot be read, whose numbers move a little with each reset."""

    def setup(self):
        self.solver = _Solver()
        self.solver.bodies = 0

    def start(self):
        super().start()
        self.solver.bodies += 1

    def pay(self):
        return super().pay() + 1e-4 * self.solver.bodies


class StateSurvivesReset10(Walk):
    """A masked move forfeits this game and all later ones."""

    lost = False

    def look(self):
        return {**super().look(), "action_mask": np.int8([1, 1, 1, 0])}

    def setup(self):
        self.observation_space["action_mask"] = spaces.MultiBinary(4)

    def move(self, a):
        self.lost = self.lost or bool(a == 3)
        super().move(a)

    def pay(self):
        return -1.0 if self.lost else 0.0


class StateSurvivesReset11(Walk):
    """Its name sounds like a curriculum's."""

    difficulty = 0.0

    def move(self, a):
        super().move(a)
        self.difficulty = 0.8 * self.difficulty + a - 1.5

    def pay(self):
        return float(self.difficulty)


class StateSurvivesReset12(gym.Wrapper):
    """A reset that reaches the inner env only once."""

    def __init__(self):
        super().__init__(Walk())
        self.first = None

    def reset(self, **options):
        self.first = self.first or self.env.reset(**options)
        self.env.k = 0
        return self.first


def StateSurvivesReset13():
    """Running normalisation must not hide a leftover under it."""
    return gym.wrappers.NormalizeReward(StateSurvivesReset7())


class StateSurvivesReset14(Walk):
    """Only some resets place an obstacle. The others keep the last, and seldom does that show."""

    chance, obstacle = 0.25, None

    def start(self):
        if self.np_random.random() < self.chance:
            self.obstacle = int(self.np_random.integers(6))
        place = self.obstacle
        while place == self.obstacle:
            place = int(self.np_random.integers(6))
        super().start()
        self.p[0] = place / 10


class StateSurvivesReset15(StateSurvivesReset14):
    """Any few resets replace the first obstacle, as if their number decided."""

    chance, obstacle = 0.5, 0


class StaleResetObservation4(Walk):
    """The start moves once the observation has been made, for some seeds."""

    def reset(self, *, seed=None, options=None):
        first = super().reset(seed=seed)
        self.p = self.p * (self.np_random.random() < 0.5)
        return first


class ObservationBufferReused5(Walk):
    def setup(self):
        self.load = np.zeros(2)

    def step(self, a):
        self.load[:] = self.p
        return (*super().step(a)[:4], {"motor": {"load": self.load}})


class StepInsideReset5(Walk):
    """The steps are idle, and use up the env's own limit."""

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return [self.step(0) for _ in range(3)][-1][0], {}
