"""How a setting from outside the script reaches a trainer's key."""

import pytest

from envprobe import EnvprobeError
from envprobe.frameworks import overrides, saved_settings
from envprobe.model.job import Job, Override


def test_keys_get_the_trainers_spelling():
    given = (Override(["Batch-Size-B"], 4, "--set"), Override(["num_envs"], 2, "--num-envs"))
    respelled = overrides.for_trainer(Job(overrides=given), ["batch_size_B"], "n_envs")
    assert [each.key for each in respelled] == ["batch_size_B", "n_envs"]


@pytest.mark.parametrize(
    ("typed", "default", "value"),
    [
        ("Off", True, False),
        ("off", "on", "off"),
        ("Next Step", "same_step", "next_step"),
        (1e3, 5, 1000),
        (1e3, 0.5, 1000.0),
        ([1, "episode"], 4, (1, "episode")),
    ],
)
def test_a_value_gets_the_type_of_its_default(typed, default, value):
    result = overrides.typed_value(Override(["key"], typed, "--set"), default, ["next_step"])
    assert (result, type(result)) == (value, type(value))


def test_env_configs_are_merged_and_the_scripts_own_is_left_alone():
    base = {"size": 3, "rewards": {"goal": 1, "step": 0}}
    given = [
        Override(["env_config"], {"rewards": {"goal": 2}}, "config file"),
        Override(["env_config", "rewards", "step"], -1, "--set"),
        Override(["seed"], 7, "--set"),
    ]
    config = overrides.env_config_of(given, base)
    assert config == {"size": 3, "rewards": {"goal": 2, "step": -1}}
    assert base == {"size": 3, "rewards": {"goal": 1, "step": 0}}
    described = saved_settings.of_env_config(config, given)
    assert {key: setting.source for key, setting in described.items()} == {
        "env_config.size": "script",
        "env_config.rewards": "--set",
    }


def test_an_env_config_must_be_a_table():
    with pytest.raises(EnvprobeError, match="--set: env_config is 3, but must be a table"):
        overrides.env_config_of([Override(["env_config"], 3, "--set")], {})


def test_a_saved_value_is_plain_json_with_no_addresses():
    value = {1: (object(), dict, float("inf"), "x" * 300)}
    assert saved_settings.plain(value) == {"1": ["<object>", "<dict>", "inf", "x" * 200]}
