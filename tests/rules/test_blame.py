"""A fault under wrappers is cited at the layer that has it, and a batched env is probed."""

import json

import pytest

pytestmark = pytest.mark.slow

STACKS = """
    import queue
    import gymnasium as gym
    import numpy as np

    class Plain(gym.Wrapper):
        def reset(self, **options):
            return self.env.reset(**options)

        def step(self, action):
            return self.env.step(action)

    class Noisy(gym.RewardWrapper):
        def reward(self, reward):  # Noisy
            return np.random.random()

    class Infinite(gym.RewardWrapper):
        def reward(self, reward):  # Infinite
            return np.inf

    class Shifted(gym.ObservationWrapper):
        def observation(self, observation):  # Shifted
            return observation + 9

    class Summing(gym.Wrapper):
        total = 0.0

        def step(self, action):  # Summing
            observation, reward, *rest = self.env.step(action)
            self.total += reward
            return observation, self.total, *rest

    class Swapped(gym.Wrapper):
        def step(self, action):
            observation, reward, truncated, terminated, info = self.env.step(action)
            return observation, reward, terminated, truncated, info  # Swapped

    class Doubled(gym.Wrapper):
        def step(self, action):  # Doubled
            observation, reward, terminated, truncated, info = self.env.step(action)
            return observation, reward, terminated or truncated, terminated or truncated, info

    class Restarting(gym.Wrapper):
        def step(self, action):
            result = self.env.step(action)
            if result[2]:
                self.env.reset()  # Restarting
            return result

    class Waiting(gym.Wrapper):
        def step(self, action):
            return queue.Queue().get()  # Waiting

    def make():
        inner = gym.wrappers.TransformReward(gym.make("CartPole-v1", max_episode_steps=25), float)
        return Plain(gym.wrappers.RecordEpisodeStatistics({}(inner)))
"""

LANES = """
    import gymnasium as gym
    import numpy as np

    class Lanes(gym.vector.VectorEnv):
        metadata = {{"autoreset_mode": "SameStep"}}
        num_envs = 3
        single_observation_space = single_action_space = gym.spaces.Discrete(2)
        observation_space = action_space = gym.spaces.MultiDiscrete([2] * 3)
        age = np.zeros(3, int)

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            {}
            return np.zeros(3, int), {{}}

        def step(self, actions):
            self.age = (self.age + 1) % 9
            return np.zeros(3, int), {}.random(3), np.zeros(3, bool), self.age == 0, {{}}
"""


def loud_findings(project, *arguments):
    report = json.loads(project.run("check", *arguments, "--format", "json").out)
    return [each for each in report["findings"] if each["severity"] != "note"]


@pytest.mark.parametrize(
    ("wrapper", "rule"),
    [
        ("Noisy", "seed-ignored"),
        ("Infinite", "non-finite-value"),
        ("Shifted", "observation-outside-space"),
        ("Summing", "state-survives-reset"),
        ("Swapped", "timeout-as-terminated"),
        ("Doubled", "both-done-flags"),
        ("Restarting", "reset-inside-step"),
        pytest.param("Waiting", "env-hangs", marks=pytest.mark.extended),
    ],
)
def test_the_wrappers_own_line_is_cited(project, wrapper, rule):
    project.write("stack.py", STACKS.format(wrapper))
    timeout = ["--timeout", "10"] if rule == "env-hangs" else []
    (finding,) = [
        each for each in loud_findings(project, "stack.py:make", *timeout) if each["rule"] == rule
    ]
    lines = (project.folder / "stack.py").read_text().splitlines()
    assert finding["file"] == "stack.py"
    assert lines[finding["line"] - 1].endswith(f"# {wrapper}")


@pytest.mark.parametrize(
    ("in_reset", "generator", "rules"),
    [
        ("self.age = np.zeros(3, int)", "self.np_random", []),
        ("pass", "self.np_random", ["state-survives-reset"]),
        ("self.age = np.zeros(3, int)", "np.random", ["seed-ignored"]),
    ],
)
def test_a_batched_env_is_probed(project, in_reset, generator, rules):
    project.write("lanes.py", LANES.format(in_reset, generator))
    assert [each["rule"] for each in loud_findings(project, "lanes.py")] == rules


def test_an_env_that_dies_of_a_masked_move_is_not_accused(project):
    project.write(
        "game.py",
        """
        import os
        import gymnasium as gym

        class Sealed:
            def __array__(self, *_, **__):
                raise TypeError("a SWIG object cannot be read")

        class Game(gym.Env):
            observation_space = action_space = gym.spaces.Discrete(2)

            def reset(self, *, seed=None, options=None):
                self.engine, self.moves = Sealed(), 0
                return 0, {"action_mask": [1, 0]}

            def step(self, action):
                if action:
                    os._exit(9)
                self.moves += 1
                return 0, 0.0, False, self.moves == 5, {"action_mask": [1, 0]}
        """,
    )
    report = json.loads(project.run("check", "game.py", "--strict", "--format", "json").out)
    assert report["passed"]
    assert [each["rule"] for each in report["not_checked"]] == ["state-survives-reset"]
