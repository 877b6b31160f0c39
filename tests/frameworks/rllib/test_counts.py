"""Counts that were measured on plain RLlib, by envs that count their own calls."""

import pytest

pytestmark = pytest.mark.slow

MIN_SAMPLE = "min_sample_timesteps_per_iteration"
BATCH = "train_batch_size_per_learner"
FRAGMENT = "rollout_fragment_length"
ENVS = "num_envs_per_env_runner"
WHOLE = {"batch_mode": "complete_episodes"}
PPO = {"num_env_runners": 0, "num_epochs": 1, "minibatch_size": 16}
OLD_STACK = {"enable_rl_module_and_learner": False, "enable_env_runner_and_connector_v2": False}
MIN_TRAIN = {
    "min_train_timesteps_per_iteration": 40,
    "num_steps_sampled_before_learning_starts": 10,
}

# The algorithm, the episode length, the settings; then resets, steps and episodes in the first two
# iterations, and the drivers.
CASES = [
    ("dqn", 1, {**WHOLE, MIN_SAMPLE: 30, BATCH: 50}, [(30, 30, 30)] * 2, [MIN_SAMPLE]),
    ("dqn", 5, {FRAGMENT: 8, MIN_SAMPLE: 20}, [(5, 24, 4), (5, 24, 5)], [MIN_SAMPLE, FRAGMENT]),
    (
        "dqn",
        5,
        {"training_intensity": 2, BATCH: 32, MIN_SAMPLE: 10},
        [(4, 16, 3), (3, 16, 3)],
        ["training_intensity", BATCH],
    ),
    (
        "dqn",
        5,
        {**MIN_TRAIN, MIN_SAMPLE: 0, BATCH: 8},
        [(3, 14, 2), (1, 5, 1)],
        ["min_train_timesteps_per_iteration", BATCH, "num_steps_sampled_before_learning_starts"],
    ),
    (
        "dqn",
        5,
        {"num_env_runners": 2, FRAGMENT: 4, MIN_SAMPLE: 20},
        [(6, 24, 4), (4, 24, 4)],
        [MIN_SAMPLE, FRAGMENT, "num_env_runners"],
    ),
    ("ppo", 10, {**PPO, BATCH: 64}, [(7, 64, 6), (6, 64, 6)], [BATCH]),
    ("ppo", 10, {**PPO, "train_batch_size": 50}, [(5, 50, 5)] * 2, ["train_batch_size"]),
    ("ppo", 7, {**PPO, **WHOLE, BATCH: 64}, [(10, 70, 10)] * 2, [BATCH, "batch_mode"]),
    ("ppo", 10, {**PPO, BATCH: 100, ENVS: 3}, [(12, 102, 9), (9, 102, 9)], [BATCH, ENVS]),
    (
        "ppo",
        5,
        {**PPO, **OLD_STACK, "train_batch_size": 40},
        [(9, 41, 8), (8, 40, 8)],
        ["train_batch_size"],
    ),
    (
        "impala",
        10,
        {"num_env_runners": 0, "min_time_s_per_iteration": 0, MIN_SAMPLE: 120},
        [(15, 150, 15)] * 2,
        [MIN_SAMPLE, FRAGMENT],
    ),
]


@pytest.mark.parametrize(("algo", "length", "settings", "counts", "drivers"), CASES)
def test_known_counts(bench, algo, length, settings, counts, drivers):
    report = bench.trace(
        "fixed.py:Fixed", settings, algo=algo, env_config={"length": length}, iterations=2
    )
    assert [(row.resets, row.steps, row.episodes) for row in report.iterations] == counts, report
    assert [row.predicted_steps for row in report.iterations] == [row[1] for row in counts]
    assert [driver.key for driver in report.explanation.drivers] == drivers
    assert (report.totals.resets, report.totals.steps, report.totals.episodes) == bench.tally()
