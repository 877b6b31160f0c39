"""The fast paths record what the slow path would, whatever changes once they are taken."""

import json

import numpy as np
import pytest

from envprobe.model import flags
from envprobe.storage import tracefile

pytestmark = pytest.mark.slow

LANES = """
    import gymnasium as gym, numpy as np, envprobe

    class Lanes(gym.vector.VectorEnv):
        metadata = {"autoreset_mode": "SameStep"}
        def __init__(self):
            self.num_envs, self.steps, self.closed = 3, 0, True
        def reset(self, *, seed=None, options=None):
            return np.zeros(3), {}
        def step(self, actions):
            self.steps += 1
            reward, done = np.full(3, 0.5, np.float32), self.steps %% np.array([2, 5, 10]) == 0
            if self.steps > 30:
                reward, done = %s
            return np.zeros(3), reward, done, np.zeros(3, bool), {}

    np.seterr(all="raise")
    envs = Lanes()
    envs.reset()
    for step in range(1, 101):
        envs.step(None) if step %% 2 else envs.step(actions=None)
        if step %% 50 == 0:
            envprobe.mark_iteration()
"""


@pytest.mark.parametrize(
    ("results", "reward"),
    [
        ("reward, done", 0.5),
        ("reward.astype(float), done", 0.5),
        ("np.full(3, 1e-300), done", 0),
        ("np.ones(3, np.int32), done.astype(np.int8) * 2", 1),
        ("np.repeat(reward, 2)[::2], done[:, None]", 0.5),
        ("reward.tolist(), done.tolist()", 0.5),
        ("np.ones((3, 2), np.float32), done", 2),
        ("None, done", np.nan),
    ],
)
def test_batched_steps_in_any_form_are_all_kept(project, results, reward):
    script = project.write("train.py", LANES % results)
    report = project.trace(script, "--iterations=2", "--save=t.envprobe")
    assert [(row["steps"], row["episodes"]) for row in report["iterations"]] == [(150, 40)] * 2
    (events,) = tracefile.load(str(project.folder / "t.envprobe")).events
    rewards = events["reward"][events["flags"] & flags.STEP != 0]
    np.testing.assert_array_equal(rewards, [0.5] * 90 + [reward] * 210)


def test_a_wide_batch_keeps_its_rewards_and_flags(project):
    source = """
        import gymnasium as gym, numpy as np

        class Wide(gym.vector.VectorEnv):
            metadata, num_envs, closed = {"autoreset_mode": "SameStep"}, 2051, True

            def step(self, number):
                lanes = np.arange(2051)
                rewards = np.ones(2051, np.float32)
                rewards[-1] += number % 2
                return lanes, rewards, lanes % 3 == 0, lanes == 2050, {}

        envs = Wide()
        for number in range(200):
            envs.step(number)
    """
    report = project.trace(project.write("train.py", source), "--save=t.envprobe")
    ended_by = {"terminated": 684 * 200, "truncated": 200, "both": 0}
    assert report["iterations"][0]["ended_by"] == ended_by
    events = tracefile.load(str(project.folder / "t.envprobe")).events
    assert sum(chunk["reward"].sum() for chunk in events) == 2051 * 200 + 100


def test_the_step_limit_stops_a_batched_env_within_one_step(project):
    script = project.write("train.py", LANES % "reward, done")
    report = project.trace(script, "--iterations=2", "--max-steps=100", code=3)
    assert (report["status"], report["totals"]["steps"]) == ("step_limit", 102)


def test_envs_that_take_turns_and_replace_one_another_keep_apart(project):
    source = """
        import gymnasium as gym

        def play(env, steps):
            for _ in range(steps):
                if env.step(0)[3]:
                    env.reset()

        lasting = gym.make("MountainCar-v0", max_episode_steps=7)
        lasting.reset()
        for steps in range(1000, 1050, 10):
            passing = gym.make("MountainCar-v0", max_episode_steps=10)
            passing.reset()
            play(lasting, 140), play(passing, steps)
            del passing  # so that the next one may get its id
    """
    report = project.trace(project.write("train.py", source))
    assert [(each["resets"], each["steps"]) for each in report["instances"]] == [
        (101, 700),
        *((101 + n, 1000 + 10 * n) for n in range(5)),
    ]


def test_threads_share_the_log(project):
    source = """
        import sys, threading
        import gymnasium as gym
        sys.setswitchinterval(1e-5)

        def play():
            env = gym.make("MountainCar-v0", max_episode_steps=10)
            for _ in range(500):
                env.reset()
                for _ in range(10):
                    env.step(0)

        for _ in range(6):
            threading.Thread(target=play).start()
    """
    report = project.trace(project.write("train.py", source))
    assert [(i["resets"], i["steps"], i["episodes"]) for i in report["instances"]] == [
        (500, 5000, 500)
    ] * 6


def test_wrap_neither_slows_an_envs_attributes_nor_keeps_it_alive(project):
    source = """
        import gc, json, weakref
        import gymnasium as gym, envprobe

        def has_dict(env):  # CPython makes one only when it is asked for
            return any(type(each) is dict and "gravity" in each for each in gc.get_referents(env))

        bare, env = gym.make("CartPole-v1"), envprobe.wrap(gym.make("CartPole-v1"))
        for each in bare, env:
            each.reset(seed=0)
            for _ in range(1000):
                if each.step(0)[2]:
                    each.reset()
        alike = has_dict(env.unwrapped) == has_dict(bare.unwrapped)
        root = weakref.ref(env.unwrapped)
        del env, each
        gc.collect(), gc.collect()
        print(json.dumps([alike, root() is None]))
    """
    assert json.loads(project.python(source)) == [True, True]
