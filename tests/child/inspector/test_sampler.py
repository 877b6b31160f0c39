"""Under `envprobe run`, a fault that begins late is found, with the place of its first sample."""

import re

import pytest

pytestmark = pytest.mark.slow

AGEING = """
    import sys, envprobe, numpy as np
    from fixed import Fixed

    class Ageing(Fixed):
        episodes, buffer = 0, np.zeros(1, np.float32)

        def step(self, action):
            observation, reward, terminated, truncated, info = super().step(action)
            if self.episodes >= 30_000:
                %s
            return observation, reward, terminated, truncated, info

    env = Ageing()
    for env.episodes in range(1, 60_001):
        env.reset(), env.reset()
        while not env.step(0)[2]:
            pass
        if env.episodes %% 100 == 0:
            envprobe.mark_iteration()
"""


@pytest.mark.parametrize(
    ("fault", "rule"),
    [
        ("observation += 5", "observation-outside-space"),
        ("observation[0] = np.nan if terminated else 0", "non-finite-value"),
        ("self.buffer[:] = observation; observation = self.buffer", "observation-buffer-reused"),
    ],
)
def test_a_late_fault_is_placed(project, fault, rule):
    project.environment["CALL_TALLY"] = ""
    report = project.watch(project.write("train.py", AGEING % fault))
    assert report["totals"] == {"resets": 120_000, "steps": 300_000, "episodes": 60_000}
    (finding,) = [
        each
        for each in report["findings"]
        if each["severity"] != "note" and each["rule"] != "reset-never-played"
    ]
    assert (finding["rule"], finding["file"], finding["line"]) == (rule, "train.py", 8)
    assert 30_000 <= finding["episode"] <= 60_000
    iteration = int(re.search(r"iteration (\d+)", finding["message"])[1])
    assert iteration == (finding["episode"] + 99) // 100


def test_a_late_fault_in_a_batched_env_is_found(project):
    source = """
        import gymnasium as gym, numpy as np
        from gymnasium.envs.classic_control.cartpole import CartPoleVectorEnv

        class Ageing(CartPoleVectorEnv):
            age = 0

            def step(self, actions):
                observations, *rest = super().step(actions)
                self.age += 1
                return observations * (np.nan if self.age > 3000 else 1), *rest

        envs = Ageing(8)
        envs.reset(seed=0)
        for _ in range(8000):
            envs.step(np.zeros(8, int))
    """
    report = project.watch(project.write("train.py", source))
    assert [each["rule"] for each in report["findings"] if each["severity"] == "error"] == [
        "non-finite-value"
    ]


def test_sampling_raises_no_alarm_and_changes_no_result(project):
    source = """
        import gymnasium as gym, numpy as np

        for name in ("CartPole-v1", "Pendulum-v1", "FrozenLake-v1"):
            env, total = gym.make(name), 0.0
            env.reset(seed=1), env.action_space.seed(1), np.random.seed(1)
            for _ in range(20_000):
                observation, _, *done, _ = env.step(env.action_space.sample())
                total += np.sum(observation)
                if any(done):
                    env.reset()
            print(total, np.random.rand())
    """
    result = project.run("run", project.write("train.py", source), "--verbose")
    assert result.out == project.python(source)
    assert not re.search("^(warning|error)|stopped at", result.err, re.MULTILINE)
