"""Checks the job's overrides of Tianshou's keys, and applies them to its dataclasses."""

from __future__ import annotations

import numbers
from collections.abc import Iterable, Iterator, Mapping

from envprobe.frameworks import dataclass_config, overrides, saved_settings
from envprobe.frameworks.dataclass_config import Config
from envprobe.frameworks.loop import arguments
from envprobe.frameworks.tianshou import facts
from envprobe.frameworks.tianshou.facts import SizeKeys
from envprobe.model.errors import EnvprobeError, did_you_mean
from envprobe.model.job import Override
from envprobe.model.trace import Setting, SettingValue
from envprobe.recording import session

_SIZES = (*facts.TRAINER_SIZES, *facts.COLLECT_SIZES)
_MAY_BE_NONE = (*_SIZES, "batch_size")
_LEAST_VALUES = {
    **dict.fromkeys((*_SIZES, facts.ENVS, facts.TEST_ENVS, facts.TEST_EPISODES), 1),
    **dict.fromkeys((facts.EPOCH_STEPS, "batch_size", "buffer_size", "max_epochs"), 1),
    **dict.fromkeys(("seed", "start_timesteps"), 0),
    "update_step_num_repetitions": 1,
}
_OBSTACLES = {
    facts.ENVS: "the script makes its envs itself",
    facts.TEST_ENVS: "the script makes its test envs itself",
    "env_config": "the script makes its envs itself",
    "seed": "the script does its own seeding",
}


def given_overrides(keys: Iterable[str]) -> dict[str, Override]:
    """By key, the last of the job's overrides, spelled as these keys are."""
    given = overrides.for_trainer(session.require().job, keys, num_envs_key=facts.ENVS)
    return {each.path[0]: each for each in given}


def is_plain(value: object) -> bool:
    """True for a value that an override could give: no network, callback or other object."""
    return value is None or isinstance(value, (numbers.Real, str))


def overridden(defaults: Mapping[str, object], sizes: SizeKeys | None = None) -> dict[str, Setting]:
    """The settings that the job gives to any of these keys. A bad value ends the run.

    Tianshou takes only one of `sizes`, so a value for one sets the other to None.
    """
    given = {key: each for key, each in given_overrides(defaults).items() if key in defaults}
    with overrides.refusing_errors():
        found = {
            key: saved_settings.from_override(each, _checked(each, defaults[key]), defaults[key])
            for key, each in given.items()
        }
        if sizes is not None and (named := [key for key in sizes if key in given]):
            if sum(found[key].value is not None for key in named) != 1:
                raise EnvprobeError(
                    f"{given[named[0]].where}: Tianshou needs exactly one of {sizes.steps} and "
                    f"{sizes.episodes}. Give a number to one of them."
                )
            for key in sizes:
                found.setdefault(key, saved_settings.from_override(given[named[0]], None, None))
    return found


def apply_to_config(
    config: Config, keys: Iterable[str], sizes: SizeKeys | None = None
) -> dict[str, Setting]:
    """Override these keys of a dataclass in place, and return the settings that were given."""
    found = overridden({key: dataclass_config.default_of(config, key) for key in keys}, sizes)
    for key, setting in found.items():
        setattr(config, key, setting.value)
    return found


def missed_overrides(owner: str, found: Mapping[str, Setting]) -> Iterator[str]:
    """A message for each of the job's overrides that these settings do not show."""
    holders = {**arguments.SEEN.settings, **found}  # the script's own arguments take them too
    for key, override in given_overrides(holders).items():
        if key in holders and holders[key].source == override.source:
            continue
        if key in found or key in _OBSTACLES:
            obstacle = _OBSTACLES.get(key, "the script gives it a value of its own afterwards")
            yield f"{override.key} cannot be overridden: {obstacle}. Change it in the script."
        else:
            hint = did_you_mean(key, holders) or " Change it in the script."
            yield f"{override.where}: Tianshou's {owner} has no key {key} that can be set.{hint}"


def _checked(override: Override, default: object) -> SettingValue:
    value = overrides.typed_value(override, default)
    key = override.path[0]
    if len(override.path) > 1:
        raise EnvprobeError(f"{override.where}: {key} is no table. Give it one value.")
    if value is None and key in _MAY_BE_NONE:
        return None
    if key in _LEAST_VALUES:
        overrides.require_whole_number(override, value, _LEAST_VALUES[key])
    elif isinstance(default, bool):
        if not isinstance(value, bool):
            raise overrides.wrong_value(override, "true or false")
    elif isinstance(default, numbers.Real) and not isinstance(value, numbers.Real):
        raise overrides.wrong_value(override, "a number")
    elif not is_plain(value):
        raise overrides.wrong_value(override, "a single value")
    return value
