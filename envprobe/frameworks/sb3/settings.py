"""Checks the overrides of SB3's keys, and reads those keys from a model."""

from __future__ import annotations

import numbers
from collections.abc import Iterable

from envprobe.frameworks import overrides, saved_settings
from envprobe.model.errors import EnvprobeError
from envprobe.model.job import Override
from envprobe.model.trace import SettingValue
from envprobe.recording import session

ENV_KEYS = ("n_envs", "env_config")  # they take effect where the envs are made
KEYS_OUTSIDE_MODEL = ("n_envs", "total_timesteps", "env_config")
# These size a rollout. A model reads them anew for each.
ROLLOUT_KEYS = ("n_steps", "train_freq", "n_delta", "n_eval_episodes")

_LEAST_VALUES = {
    "n_steps": 1,
    "n_envs": 1,
    "batch_size": 1,
    "total_timesteps": 1,
    "seed": 0,
    "n_delta": 1,
    "n_eval_episodes": 1,
}


def given_overrides(parameters: Iterable[str] = ()) -> list[Override]:
    """The job's overrides, spelled as SB3 and a model with these parameters spell them."""
    known_keys = [*parameters, *KEYS_OUTSIDE_MODEL]
    return overrides.for_trainer(session.require().job, known_keys, num_envs_key="n_envs")


def last_override(key: str) -> Override | None:
    """The override that holds for this key, if there is one."""
    return next((each for each in reversed(given_overrides([key])) if each.key == key), None)


def overridden(override: Override, current: object, default: object) -> SettingValue:
    """The key's new value. A bad one ends the run, since the script might catch an error."""
    try:
        return overrides.merged(current, override.path[1:], _checked_value(override, default))
    except EnvprobeError as error:
        session.require().refuse(error)


def attributes(model: object, keys: Iterable[str]) -> dict[str, SettingValue]:
    """The values that the model holds for these keys.

    Objects are left out, since SB3 turns an argument such as `clip_range` into one.
    """
    held = vars(model)
    return {
        key: comparable(key, held[key])
        for key in keys
        if key in held and (key == "train_freq" or isinstance(held[key], (numbers.Real, str)))
    }


def comparable(key: str, value: SettingValue) -> SettingValue:
    """The value as a trace holds it, with one spelling for each train_freq."""
    value = saved_settings.plain(value)
    if key == "train_freq" and isinstance(value, list) and value[1:] == ["step"]:
        return value[0]
    return value


def _checked_value(override: Override, default: object) -> SettingValue:
    value = overrides.typed_value(override, default)
    if override.key == "train_freq":
        return _checked_train_freq(override, value)
    if override.key in _LEAST_VALUES and value is not None:
        overrides.require_whole_number(override, value, _LEAST_VALUES[override.key])
    return value


def _checked_train_freq(override: Override, value: object) -> object:
    if overrides.is_whole_number(value, least=1):
        return value
    if isinstance(value, tuple) and len(value) == 2:
        count, unit = value[0], str(value[1]).lower()
        if overrides.is_whole_number(count, least=1) and unit in ("step", "episode"):
            return count, unit
    raise overrides.wrong_value(override, 'a number of steps, or a pair such as [1, "episode"]')
