"""The rules that a trace applies to a real run, with no env call of its own."""

import random
import runpy

import gymnasium as gym
import numpy as np
import pytest
from conftest import FIXTURES

import envprobe
from envprobe.child.inspector.inspector import CALLS_PER_PROCESS

ROUNDS = ("--algo", "ppo", "--no-confirm", "--no-learn", "--set", "num_env_runners=0")


def wrapped(path):
    names = runpy.run_path(str(FIXTURES / path))
    cls = next(v for v in names.values() if isinstance(v, type) and issubclass(v, gym.Env))
    return envprobe.wrap(cls())


def play_episodes(env, steps, seed=None):
    env.action_space.seed(0)
    env.reset(seed=0)
    for _ in range(steps):
        if any(map(np.any, env.step(env.action_space.sample())[2:4])):
            env.reset(seed=seed)
    return {finding.rule: finding for finding in env.report().findings}


def by_rule(report):
    return {finding["rule"]: finding for finding in report["findings"]}


@pytest.mark.parametrize(
    "name",
    [
        "both_done_flags",
        "done_flag_not_bool",
        "episode_length_collapses",
        "global_rng_reseeded",
        "non_finite_value",
        "observation_buffer_reused",
        "observation_outside_space",
        "reset_inside_step",
        "same_seed_every_reset",
        "stale_reset_observation",
        "step_inside_reset",
        "timeout_as_terminated",
    ],
)
def test_a_wrapped_env_shows_its_fault(name):
    found = play_episodes(wrapped(f"faulty/{name}.py"), 900)
    assert found[name.replace("_", "-")].severity != "note"


@pytest.mark.parametrize("name", ["bandit", "dict_obs", "fixed_horizon", "goal_on_limit"])
def test_a_wrapped_correct_env_shows_nothing(name):
    assert play_episodes(wrapped(f"correct/{name}.py"), 900) == {}


def test_inspection_draws_no_random_number_and_leaves_no_stand_in():
    def state():
        return np.random.get_state()[1].tolist(), random.getstate(), np.random.seed, random.seed

    before = state()
    play_episodes(wrapped("correct/numpy_flags.py"), 100)
    assert state() == before


def test_rewards_are_watched_after_the_budget_and_observations_are_not():
    class Late(gym.Wrapper):
        steps = 0

        def step(self, action):
            observation, reward, *rest = self.env.step(action)
            self.steps += 1
            if self.steps > CALLS_PER_PROCESS:
                return observation + 100, float("inf"), *rest
            return observation, reward, *rest

    found = play_episodes(envprobe.wrap(Late(gym.make("Pendulum-v1"))), CALLS_PER_PROCESS + 5)
    assert list(found) == ["non-finite-value"]
    assert "5 steps" in found["non-finite-value"].message


def test_a_loop_that_seeds_every_reset_is_shown_its_line():
    finding = play_episodes(wrapped("correct/bandit.py"), 20, seed=4)["same-seed-every-reset"]
    assert "Your loop passed seed=4 to 19 of" in finding.message
    assert finding.file.endswith("test_passive.py")


def test_steps_after_the_end_and_abandoned_episodes():
    env = wrapped("correct/fixed_horizon.py")
    for steps in (3, 3, 3, 23):
        env.reset()
        for _ in range(steps):
            env.step(0)
    found = {finding.rule: finding for finding in env.report().findings}
    assert "3 steps after a done flag" in found["step-after-done"].message
    assert found["episode-abandoned"].severity == "note"


@pytest.mark.slow
def test_one_object_in_two_slots_of_a_hand_written_loop(project):
    project.write(
        "train.py",
        """
        import gymnasium as gym
        from fixed import Fixed

        env = Fixed()
        envs = gym.vector.SyncVectorEnv([lambda: env] * 2)
        envs.reset()
        for _ in range(10):
            envs.step([0, 0])
        """,
    )
    found = by_rule(project.trace("train.py"))
    assert (found["env-instance-shared"]["severity"], found["env-instance-shared"]["line"]) == (
        "error",
        7,
    )
    assert found["autoreset-step-in-loop"]["severity"] == "note"


@pytest.mark.slow
def test_evaluation_on_the_training_env(project):
    project.write(
        "train.py",
        """
        from fixed import Fixed
        from stable_baselines3 import PPO
        from stable_baselines3.common.callbacks import EvalCallback

        env = Fixed({"length": 7})
        model = PPO("MlpPolicy", env, n_steps=16, batch_size=16, n_epochs=1)
        model.learn(32, callback=EvalCallback(env, eval_freq=10, n_eval_episodes=2, verbose=0))
        """,
    )
    assert list(by_rule(project.trace("train.py"))) == [
        "env-instance-shared",
        "evaluation-episodes-identical",
    ]


@pytest.mark.slow
def test_what_complete_episodes_does_silently(project):
    project.write(
        "two.py",
        """
        from fixed import Fixed

        def make(info):
            return Fixed({"length": (2, 9)[info.env_idx]})
        """,
    )
    report = project.trace(
        "two.py:make",
        *ROUNDS,
        *("--num-envs", 2, "--seed", 7, "--set", "batch_mode=complete_episodes"),
        *("--set", "train_batch_size_per_learner=128"),
    )
    found = by_rule(report)
    assert found["long-episodes-starved"]["instance"] == 1
    assert found["episode-abandoned"]["severity"] == "warning"
    assert (
        "RLlib, under complete_episodes, passed seed=" in found["same-seed-every-reset"]["message"]
    )


@pytest.mark.slow
def test_steps_that_rllib_dropped(project):
    project.write(
        "slow.py",
        """
        import time
        from fixed import Fixed as Base

        class Slow(Base):
            def step(self, action):
                time.sleep(0.05)
                return super().step(action)
        """,
    )
    report = project.trace(
        "slow.py",
        *("--algo", "ppo", "--no-confirm", "--no-learn", "--set", "num_env_runners=1"),
        *("--set", "sample_timeout_s=1", "--set", "train_batch_size_per_learner=128"),
    )
    assert "RLlib reported 0" in by_rule(report)["steps-not-reported"]["message"]


@pytest.mark.slow
def test_an_endless_episode_explains_the_step_limit(project):
    project.write("my_env.py", (FIXTURES / "faulty" / "episode_never_ends.py").read_text())
    report = project.trace(
        "my_env.py", "--set", "episodes_per_iteration=1", "--max-steps", 2000, code=3
    )
    assert by_rule(report)["episode-never-ends"]["severity"] == "warning"


@pytest.mark.slow
def test_expect_decides_the_exit_code_of_a_trace(project):
    arguments = ("fixed.py:Fixed", "--no-confirm", "--expect")
    assert project.trace(*arguments, "episode_lengths.max <= 5")["passed"] is True
    assert project.trace(*arguments, "ended_by.truncated > 0", code=1)["passed"] is False
