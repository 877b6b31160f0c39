"""Reads and checks the native trainer's settings."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from envprobe.frameworks import overrides, saved_settings
from envprobe.frameworks.native import keys
from envprobe.model.errors import EnvprobeError, did_you_mean
from envprobe.model.job import Job, Override
from envprobe.model.trace import Setting, SettingValue
from envprobe.model.words import listed

_ALL_KEYS = (*keys.DEFAULTS, "env_config")


@dataclass
class NativeConfig:
    """The settings of one run, and the config that its envs are made with."""

    settings: dict[str, Setting]
    env_config: dict[str, SettingValue]

    def __getitem__(self, key: str) -> SettingValue:
        return self.settings[key].value


def read(job: Job, base_env_config: Mapping[str, object]) -> NativeConfig:
    """Apply the job's overrides to the defaults. Raises EnvprobeError for a bad key or value."""
    given = overrides.for_trainer(job, _ALL_KEYS, num_envs_key="num_envs")
    settings = {key: Setting(default, default) for key, default in keys.DEFAULTS.items()}
    for override in given:
        if override.path[0] != "env_config":
            _apply(override, settings)
    env_config = overrides.env_config_of(given, base_env_config)
    return NativeConfig(settings | saved_settings.of_env_config(env_config, given), env_config)


def _apply(override: Override, settings: dict[str, Setting]) -> None:
    key = override.key
    if key not in keys.DEFAULTS:
        raise _unknown_key(override)
    default = keys.DEFAULTS[key]
    value = overrides.typed_value(override, default, keys.CHOICES.get(key, ()))
    _validate(override, value)
    if key in keys.ITERATION_LENGTHS and value is not None:
        _unset_other_length(override, settings)
    # Not shortened for the trace, since the trainer works from this very value.
    settings[key] = Setting(value, default, override.source, override.file, override.line)


def _unknown_key(override: Override) -> EnvprobeError:
    hint = did_you_mean(override.key, _ALL_KEYS)
    if not hint:
        hint = f" Its keys are {listed(_ALL_KEYS)}. For another trainer's, add --algo."
    return EnvprobeError(f"{override.where}: the native trainer has no key {override.key}.{hint}")


def _validate(override: Override, value: object) -> None:
    key = override.key
    may_be_none = keys.DEFAULTS[key] is None or key == "seed"
    if value is None and may_be_none:
        return
    if key in keys.CHOICES:
        if value not in keys.CHOICES[key]:
            raise overrides.wrong_value(override, listed(keys.CHOICES[key], "or"))
    elif key == "policy":
        if not isinstance(value, str) or ":" not in value:
            raise overrides.wrong_value(override, "written as file.py:name")
    else:
        overrides.require_whole_number(override, value, least=0 if key == "seed" else 1)


def _unset_other_length(override: Override, settings: dict[str, Setting]) -> None:
    """A later source replaces the length that an earlier one set. One source may not set both."""
    (other,) = (key for key in keys.ITERATION_LENGTHS if key != override.key)
    if settings[other].source == override.source and settings[other].value is not None:
        raise EnvprobeError(f"Both {listed(keys.ITERATION_LENGTHS)} are set. Keep one of them.")
    settings[other] = Setting(keys.DEFAULTS[other], keys.DEFAULTS[other])
