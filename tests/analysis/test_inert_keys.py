"""Which keys are called inert, on runs of RLlib's PPO that are written down."""

import pytest
from render.made_up import RESET, STEP, columns, episodes, run_of, trace_of

from envprobe.model.trace import Setting, Trainer
from envprobe.report import Report

DEFAULTS = {
    "num_env_runners": 0,
    "num_envs_per_env_runner": 1,
    "rollout_fragment_length": "auto",
    "batch_mode": "truncate_episodes",
    "count_steps_by": "env_steps",
    "train_batch_size_per_learner": 12,
    "num_epochs": 1,
    "evaluation_interval": None,
    "evaluation_duration": 3,
    "evaluation_duration_unit": "episodes",
}
FIXED = episodes(4, 4, 4)


def explained(calls, defaults=(), **by_user):
    values = DEFAULTS | dict(defaults)
    settings = {key: Setting(value, value) for key, value in values.items()}
    for key, value in by_user.items():
        settings[key] = Setting(value, values.get(key), "script")
    run = run_of(trainer=Trainer("rllib", "PPO", settings, {"base": "PPO"}, "train"))
    explanation = Report(trace_of(run, columns(calls))).explanation
    assert explanation.law == "agrees"
    return explanation


def test_with_one_fixed_length_learning_changes_nothing():
    assert explained(FIXED, lr=0.1, log_level="INFO").inert_keys == ["lr", "log_level"]


@pytest.mark.parametrize(
    "calls",
    [
        episodes(3, 4, 5),
        episodes(12),
        [RESET, *[STEP] * 12],
        [*episodes(3, 3), RESET, *[STEP] * 6],
    ],
    ids=["lengths vary", "one episode", "none ended", "a running one is longer"],
)
def test_otherwise_a_key_that_reaches_the_actions_is_not_inert(calls):
    explanation = explained(calls, lr=0.1, log_level="INFO")
    assert explanation.inert_keys == ["log_level"]
    assert explanation.remarks[0].startswith("lr did not decide the steps, but can change the act")


def test_a_key_that_rescales_the_actions_is_never_inert():
    assert explained(FIXED, normalize_actions=False).inert_keys == []


def test_a_key_that_evaluation_inherits_is_inert_only_without_evaluation():
    assert explained(FIXED, num_envs_per_env_runner=1).inert_keys == ["num_envs_per_env_runner"]
    explanation = explained(FIXED, {"evaluation_interval": 2}, num_envs_per_env_runner=1, lr=0.1)
    assert explanation.inert_keys == ["lr"]
    assert "can change evaluation's counts" in explanation.remarks[0]
