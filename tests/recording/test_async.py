"""Async envs. fixtures/programs/async_methods.py has the ways in which they are nested."""

import json
import re

import pytest

pytestmark = pytest.mark.slow

ENVS = """
    import asyncio, random
    import envprobe, gymnasium as gym
    from fixed import Fixed

    class Remote:
        observation_space, action_space = Fixed().observation_space, Fixed().action_space

        def __init__(self):
            self.inner = Fixed()

        async def reset(self, seed=None, options=None):
            await asyncio.sleep(0)
            return self.inner.reset(seed=seed)

        async def step(self, action):
            await asyncio.sleep(0)
            return self.inner.step(action)

        async def close(self):
            pass

    async def play(env, episodes):
        for _ in range(episodes):
            await env.reset()
            for _ in range(5):
                await env.step(0)

    def run(*plays):
        async def main():
            await asyncio.gather(*plays)

        asyncio.run(main())
"""


def alarms(report):
    return [each["rule"] for each in report["findings"] if each["severity"] != "note"]


def test_wrap_counts_one_env_among_others(project):
    source = """
    env = envprobe.wrap(Remote())
    run(play(Remote(), 50), play(env, 120), play(envprobe.wrap(Remote()), 70))
    print(env.report().render("json"))
    """
    report = json.loads(project.python(ENVS + source))
    assert report["totals"] == {"resets": 120, "steps": 600, "episodes": 120}
    assert alarms(report) == []


def test_another_task_that_seeds_is_not_blamed_on_the_env(project):
    source = """
    async def keep_seeding():
        for seed in range(100):
            random.seed(seed)
            await asyncio.sleep(0)

    class Seeds(Remote):
        async def reset(self):
            result = await super().reset()
            random.seed(random.random())
            return result

    run(play(Remote(), 10), keep_seeding())
    run(play(Seeds(), 3))
    """
    report = project.trace(project.write("train.py", ENVS + source))
    line = (ENVS + source).splitlines().index("            random.seed(random.random())") + 1
    [finding] = [each for each in report["findings"] if each["severity"] != "note"]
    assert (finding["rule"], finding["line"]) == ("global-rng-reseeded", line)


def test_tasks_that_share_one_object_get_totals_and_a_blind_spot(project):
    source = """
    class Sessions:
        async def reset(self):
            return 0, {}

        async def step(self, turn):
            await asyncio.sleep(0)
            return turn, 0.0, turn == 5, False, {}

    async def session(env):
        await env.reset()
        for turn in range(1, 6):
            await env.step(turn)

    env = Sessions()
    run(*(session(env) for _ in range(4)))
    """
    report = project.trace(project.write("train.py", ENVS + source))
    assert report["totals"] == {"resets": 4, "steps": 20, "episodes": 4}
    assert "at the same time" in report["blind_spots"][0]["reason"]
    assert alarms(report) == []


def test_the_native_trainer_and_check_await_it(project):
    target = project.write("remote.py", ENVS) + ":Remote"
    report = project.trace(target, "--num-envs=2", "--set=rollout_length=30", "--no-confirm")
    assert report["totals"] == project.tally() == {"resets": 12, "steps": 50, "episodes": 10}
    report = project.run("check", target, "--format=json", "--timeout=900").json
    assert alarms(report) == []
    assert not [note for note in report["notes"] if re.search(r"\bprobe", note.lower())]
