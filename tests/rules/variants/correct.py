"""Correct envs that look like faulty ones."""

import collections
import itertools
import time

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from pettingzoo.utils import parallel_to_aec
from variant_bases import Holder, Team, Turns, Walk


class OkTeam(Team):
    pass


class OkTurns(Turns):
    pass


class _H(Walk):
    T = 12

    def setup(self):
        self.observation_space = spaces.Box(-50, 50, (len(self.clock(0)) + 1,), np.float32)

    def look(self):
        return np.float32([self.p[0], *self.clock(self.k)])

    def flags(self):
        return (self.k >= self.T, False)


class OkOnehot(_H):
    def clock(self, k):
        return np.eye(13)[k]


class OkSincos(_H):
    T = 24

    def clock(self, k):
        return [np.sin(2 * np.pi * k / 24), np.cos(2 * np.pi * k / 24)]


class OkQuarters(_H):
    T = 40

    def clock(self, k):
        return [k // 10]


class OkEncodedState(Walk):
    def setup(self):
        self.observation_space = spaces.Discrete(5 * 11)

    def start(self):
        self.k = 0
        self.c = int(self.np_random.integers(5))

    def move(self, a):
        self.k += 1
        self.c = (self.c + a) % 5

    def look(self):
        return self.c * 11 + self.k

    def pay(self):
        return 0.0

    def flags(self):
        return (self.k >= 10, False)


class OkTour(Walk):
    def setup(self):
        self.observation_space = spaces.Dict(
            seen=spaces.MultiBinary(8),
            xy=spaces.Box(0, 1, (8, 2)),
            action_mask=spaces.MultiBinary(8),
        )
        self.action_space = spaces.Discrete(8)

    def start(self):
        self.k = 0
        self.s = np.zeros(8, np.int8)
        self.xy = self.np_random.random((8, 2), np.float32)

    def look(self):
        return {"seen": self.s.copy(), "xy": self.xy, "action_mask": 1 - self.s}

    def move(self, a):
        assert not self.s[a]
        self.s[a] = 1
        self.k += 1

    def pay(self):
        return 0.0

    def flags(self):
        return (self.k == 8, False)


class OkMostlyOne(Walk):
    def flags(self):
        return (bool(self.np_random.random() < 0.97), False)


class OkCurriculum(Walk):
    def setup(self):
        self.n = 0

    def start(self):
        self.n += 1
        super().start()
        self.p *= min(1, 0.2 + self.n / 50)


class OkCurriculumByChance(Walk):
    level = 0

    def start(self):
        self.level += self.np_random.random() < 0.6
        super().start()
        self.p *= min(1, 0.2 + self.level / 50)


class OkStepCurriculum(Walk):
    def setup(self):
        self.total_steps = 0

    def pay(self):
        self.total_steps += 1
        return min(1, self.total_steps / 10000.0)


class OkStats(Walk):
    made = 0

    def setup(self):
        type(self).made += 1
        self.id = self.made
        self.visits = collections.Counter()
        self.returns = []

    def pay(self):
        self.visits[self.k] += 1
        self.returns.append(1)
        return 0.0


class OkFixedMap(Walk):
    def start(self):
        self.map = np.random.default_rng(0).random(9)
        super().start()

    def pay(self):
        return float(self.map[int(self.p[0] + 4)])


class OkFixedMapCtor(Walk):
    def setup(self):
        self.r = np.random.default_rng(0)
        self.map = self.r.random(9)

    def start(self):
        self.k = 0
        self.p = np.zeros(2)

    def pay(self):
        return float(self.map[int(self.p[0] + 4)])


class OkRandomMapCtor(OkFixedMapCtor):
    def setup(self):
        self.map = np.random.default_rng().random(9)


class OkSavesGlobal(Walk):
    def start(self):
        s = np.random.get_state()
        np.random.seed(int(self.np_random.integers(1000000000.0)))
        self.k = 0
        self.p = np.random.rand(2)
        np.random.set_state(s)


class OkRareRandom(Walk):
    def start(self):
        self.k = 0
        self.p = np.zeros(2) + (self.np_random.random() < 0.05)


def OkByIndex(c):
    e = Walk()
    e.reset(seed=c.env_idx)
    return e


def OkLimitOnHorizon():
    return gym.wrappers.TimeLimit(OkOnehot(), 12)


def OkSafetyLimit():
    return gym.wrappers.TimeLimit(OkOnehot(), 1000)


class OkRounds(Holder):
    def build(self):
        self.max_steps = 300
        return gym.make("FrozenLake-v1")

    def step(self, a):
        self.n += 1
        o, r, te, tr, i = self.game.step(a)
        if te or tr:
            o, i = self.game.reset()
        return (o, r, False, self.n >= self.max_steps, i)


class OkOwnShorter(Holder):
    def build(self):
        self.max_steps = 60
        return gym.make("Pendulum-v1")

    def step(self, a):
        self.n += 1
        o, r, te, _, i = self.game.step(a)
        return (o, r, te, self.n >= self.max_steps, i)


class _Physics:
    def reset(self):
        self.x = 0.0

    def step(self, f):
        self.x += f
        return self.x


class OkPhysics(Walk):
    def setup(self):
        self.ph = _Physics()

    def start(self):
        super().start()
        self.ph.reset()
        for _ in range(5):
            self.ph.step(0.1)

    def pay(self):
        return self.ph.step(0.1)


class OkStreakRare(Walk):
    def start(self):
        super().start()
        self.held = 0

    def flags(self):
        self.held = self.held + 1 if not self.out() else 0
        return (self.held >= 400 or self.out(), self.k >= 300)


class OkFuelSeen(Walk):
    def setup(self):
        self.observation_space = spaces.Box(-50, 50, (2,), np.float32)

    def start(self):
        super().start()
        self.fuel = self.np_random.uniform(19.2, 19.9)

    def move(self, a):
        super().move(a)
        self.fuel -= 1

    def look(self):
        return np.float32([self.p[0], self.fuel])

    def flags(self):
        return (bool(self.fuel <= 0), False)


class OkGoalNearLimit(Walk):
    def setup(self):
        self.observation_space = spaces.Discrete(9)
        self.action_space = spaces.Discrete(2)

    def start(self):
        self.k = self.x = 0

    def move(self, a):
        self.k += 1
        self.x += int(a)

    def look(self):
        return self.x

    def pay(self):
        return 0.0

    def flags(self):
        return (self.x >= 3, self.k >= 3)


class OkClassCache(Walk):
    cache = {}  # noqa: RUF012

    def pay(self):
        return self.cache.setdefault(self.k, float(self.k) ** 0.5)


def OkTeamInTurns():
    return parallel_to_aec(Team())


class OkLevelBySuccess(Walk):
    def setup(self):
        self.x = 0

    def flags(self):
        self.x += self.out()
        return super().flags()

    def start(self):
        super().start()
        self.p /= 1 + self.x


class OkOwnRunningMean(Walk):
    def setup(self):
        self.a = self.b = 0

    def pay(self):
        self.a, self.b = self.a + super().pay(), self.b + 1
        return super().pay() - self.a / self.b


class OkCycleOfLevels(Walk):
    def setup(self):
        self.levels = itertools.cycle([0.1, 1.0, 2.0, 0.5, 1.5, 2.5, 0.3])

    def start(self):
        super().start()
        self.p += next(self.levels)


def OkNormalised():
    return gym.wrappers.NormalizeReward(Walk())


class OkLives(gym.Wrapper):
    """Action 0 ends an episode, and the game goes on."""

    def __init__(self):
        super().__init__(Walk())
        self.is_over = True

    def reset(self, **options):
        return self.env.reset(**options) if self.is_over else (self.env.look(), {})

    def step(self, a):
        observation, reward, terminated, truncated, info = self.env.step(a)
        self.is_over = terminated or truncated
        return observation, reward, terminated or bool(a == 0 and not truncated), truncated, info


class OkSettles(Walk):
    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        observation = [self.step(0) for _ in range(3)][-1][0]
        self.k = 0
        return observation, {}


class OkRewardForEachAgent(Walk):
    def setup(self):
        self.action_space = spaces.Tuple([spaces.Discrete(4)] * 2)

    def step(self, a):
        observation, reward, *rest = super().step(a[0])
        return observation, [reward, -reward], *rest


class OkUnorderedSum(Walk):
    """Its last digit differs from call to call, as where a set of objects is added up."""

    def pay(self):
        return 1 / 3 + 1e-16 * (time.perf_counter_ns() % 3)
