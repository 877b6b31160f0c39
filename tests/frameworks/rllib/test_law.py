"""The law against real RLlib, on seeded random configs.

LAW_SEEDS=100-300 runs other seeds.
"""

import dataclasses
import os
import random

import pytest

pytestmark = pytest.mark.slow

FIRST, LAST = map(int, os.environ.get("LAW_SEEDS", "0-29").split("-"))
SMALL_MODEL = {"model_config": {"fcnet_hiddens": [4]}}


def random_case(seed):
    rng = random.Random(seed)
    algo = rng.choice(["DQN", "DQN", "DQN", "PPO", "PPO", "PPO", "SAC", "TQC", "IMPALA", "APPO"])
    remote = rng.random() < 0.08 and algo in ("DQN", "PPO")
    settings = {
        "num_env_runners": rng.choice([2, 3]) if remote else 0,
        "num_envs_per_env_runner": rng.choice([1, 1, 2, 3]),
        "batch_mode": rng.choice(["truncate_episodes"] * 2 + ["complete_episodes"]),
        "min_sample_timesteps_per_iteration": rng.choice([0, 1, rng.randint(2, 70)]),
        "min_time_s_per_iteration": 0,
        "env_config.length": rng.randint(1, 11),
        **SMALL_MODEL,
    }
    if algo in ("SAC", "TQC"):
        target = rng.choice(["fixed.py:FixedContinuous", "varied.py:VariedContinuous"])
    else:
        target = rng.choice(["fixed.py:Fixed", "varied.py:Varied", "uneven.py:by_index"])
    if algo in ("DQN", "PPO") and rng.random() < 0.25:
        target = rng.choice(["pair.py:Pair", "leavers.py:Leavers"])
        settings["count_steps_by"] = rng.choice(["env_steps", "agent_steps"])
        if algo == "PPO" and settings["count_steps_by"] == "agent_steps":
            target = "pair.py:Pair"  # PPO crashes on a round in which some agent is absent
        settings["env_config.length"] += 1
    if algo == "PPO":
        add_ppo(settings, rng)
    elif algo in ("IMPALA", "APPO"):
        add_impala(settings, rng)
    else:
        add_replay(settings, rng)
    if settings.get("count_steps_by") == "agent_steps":
        settings.pop("min_train_timesteps_per_iteration", None)
    if rng.random() < 0.25 and "enable_rl_module_and_learner" not in settings:
        settings["evaluation_interval"] = rng.choice([1, 2])
        settings["evaluation_duration"] = rng.randint(1, 9)
        settings["evaluation_duration_unit"] = rng.choice(["episodes", "timesteps"])
    return target, algo, settings


def add_replay(settings, rng):
    settings["n_step"] = n_step = rng.choice([1, 1, 3])
    settings["rollout_fragment_length"] = rng.choice(["auto", n_step + rng.randint(0, 6)])
    settings["train_batch_size_per_learner"] = rng.choice([4, 8, 20])
    settings["num_steps_sampled_before_learning_starts"] = rng.choice([30, 45, 1000])
    if n_step > 1:  # RLlib's replay buffer loops forever on episodes shorter than n_step
        settings["num_steps_sampled_before_learning_starts"] = 10_000
    if rng.random() < 0.3:
        settings["training_intensity"] = rng.choice([0.5, 1, 2, 8])
    if rng.random() < 0.25 and n_step == 1:
        settings["min_train_timesteps_per_iteration"] = rng.randint(1, 50)
        settings["num_steps_sampled_before_learning_starts"] = 30


def add_ppo(settings, rng):
    batch, slots = rng.randint(16, 90), settings["num_envs_per_env_runner"]
    old_stack = rng.random() < 0.25
    if rng.random() < 0.3:
        settings["rollout_fragment_length"] = fragment = rng.randint(3, 12)
        batch = fragment * slots * max(settings["num_env_runners"], 1) * rng.randint(3, 4)
    key = "train_batch_size" if old_stack or rng.random() < 0.3 else "train_batch_size_per_learner"
    settings.update({key: batch, "minibatch_size": 8, "num_epochs": rng.randint(1, 2)})
    if old_stack:
        settings["enable_rl_module_and_learner"] = False
        settings["enable_env_runner_and_connector_v2"] = False
        del settings["model_config"]
    if rng.random() < 0.2:
        settings["min_train_timesteps_per_iteration"] = rng.choice([100, 700])


def add_impala(settings, rng):
    settings["rollout_fragment_length"] = rng.choice([5, 20, 50])
    settings["num_learners"] = 0


def assert_law_holds(bench, report, has_tally=True):
    assert report.status == "complete", report.traceback
    assert [row.predicted_steps for row in report.iterations] == [
        row.steps for row in report.iterations
    ], report
    assert report.explanation.drivers
    assert not [note for note in report.notes if "not as envprobe expects" in note]
    assert not [remark for remark in report.explanation.remarks if "something else" in remark]
    assert sum(cause.resets for cause in report.reset_causes) == report.totals.resets
    if has_tally:
        assert dataclasses.astuple(report.totals) == bench.tally()


@pytest.mark.parametrize("seed", range(FIRST, LAST + 1))
def test_law_agrees_with_a_real_run(bench, seed):
    target, algo, settings = random_case(seed)
    print(target, algo, settings)
    # Learning changes no count, which every third case shows.
    no_learn = bool(seed % 3) and "min_train_timesteps_per_iteration" not in settings
    report = bench.trace(target, settings, algo=algo, iterations=3, no_learn=no_learn)
    assert_law_holds(bench, report, has_tally="pair" not in target)
    if "evaluation_interval" in settings:
        assert "evaluation_duration" in [driver.key for driver in report.explanation.drivers]


def test_dreamer_first_fills_one_batch(bench):
    settings = {"model_size": "nano", "batch_size_B": 3, "batch_length_T": 7, "training_ratio": 1}
    report = bench.trace("fixed.py:Fixed", settings, algo="DreamerV3", iterations=2)
    assert_law_holds(bench, report)
    assert [row.steps for row in report.iterations] == [21, 1]
    assert [driver.key for driver in report.explanation.drivers] == [
        "batch_size_B",
        "batch_length_T",
    ]


def test_each_learner_gets_a_batch(bench):
    settings = {
        "num_env_runners": 0,
        "num_learners": 2,
        "train_batch_size_per_learner": 20,
        "minibatch_size": 10,
        "num_epochs": 1,
    }
    report = bench.trace("fixed.py:Fixed", settings, algo="PPO", no_learn=True)
    assert_law_holds(bench, report)
    assert report.iterations[0].steps == 40
    assert "num_learners" in [driver.key for driver in report.explanation.drivers]


def test_complete_episodes_throws_away_the_slower_copy(bench):
    settings = {
        "batch_mode": "complete_episodes",
        "num_envs_per_env_runner": 2,
        "min_sample_timesteps_per_iteration": 1,
    }
    report = bench.trace("uneven.py:short_and_long", settings, algo="DQN", iterations=2)
    assert_law_holds(bench, report)
    # Each round: the short copy plays 2 episodes, with a reset between, in 5 vector steps.
    assert [instance.episodes for instance in report.instances] == [4, 0]
    assert report.discarded_steps == 10
    assert {cause.cause: cause.resets for cause in report.reset_causes} == {
        "first_use": 2,
        "episode_ended": 3,
        "new_round": 1,
    }
