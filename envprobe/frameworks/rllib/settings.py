"""Reads and overrides an AlgorithmConfig, and describes it for the trace."""

from __future__ import annotations

import dataclasses
import inspect
from collections.abc import Mapping
from typing import TYPE_CHECKING

from envprobe.frameworks import overrides, saved_settings
from envprobe.frameworks.rllib import keys
from envprobe.frameworks.saved_settings import plain
from envprobe.model.errors import EnvprobeError, nearest
from envprobe.model.job import DUMP, Job, Override
from envprobe.model.trace import Setting, SettingValue
from envprobe.model.words import listed

if TYPE_CHECKING:
    from ray.rllib.algorithms.algorithm_config import AlgorithmConfig

# RLlib fills these in as it builds, so a checkpoint's config has them.
_FILLED_IN = ("simple_optimizer", "_is_atari", "_per_module_overrides", "_prior_exploration_config")
# Attributes of a config that a report does not list. The env config is listed key by key.
_UNLISTED = (
    "algo_class",
    "class",
    "_is_frozen",
    "env_config",
    "env",
    "in_evaluation",
    "worker_index",
    *_FILLED_IN,
)
_API_STACK_KEYS = (keys.NEW_STACK, "enable_rl_module_and_learner")
_ACCEPTED_OLD_NAMES = {"evaluation_num_workers": "evaluation_num_env_runners"}
_SCALARS = (bool, int, float, str, type(None))
_NUMBER_KEYS = (keys.MIN_TIME, "training_intensity", "gamma")


def public_values(config: AlgorithmConfig) -> dict[str, SettingValue]:
    """The config's attributes, under the names that users write."""
    values = {keys.PUBLIC_NAMES.get(key, key): value for key, value in vars(config).items()}
    # Copying a config turns its policies into plain data, which is no change by the user.
    policies = values.get("policies")
    if isinstance(policies, dict) and list(policies) == ["default_policy"]:
        spec = policies["default_policy"]
        state = spec.get_state() if hasattr(spec, "get_state") else spec
        values["policies"] = {"default_policy": state}
    return values


def default_values(config: AlgorithmConfig) -> dict[str, SettingValue]:
    """The public values of a fresh config of the same class."""
    return public_values(type(config)())


def job_overrides(job: Job, config: AlgorithmConfig) -> list[Override]:
    """The job's overrides, under the public names of this config's keys."""
    defaults = default_values(config)
    given = []
    for override in overrides.for_trainer(job, defaults, num_envs_key=keys.ENVS):
        typed_key, *inner_keys = override.path
        attribute = config._translate_special_keys(typed_key, warn_deprecated=False)
        key = (keys.PUBLIC_NAMES | _ACCEPTED_OLD_NAMES).get(attribute, attribute)
        is_default = key not in defaults or plain(override.value) == plain(defaults[key])
        # A dump holds every key, and only those that differ were set by anyone.
        if not (override.source == DUMP and is_default):
            given.append(dataclasses.replace(override, path=[key, *inner_keys]))
    return given


def as_rllib_reads(given: list[Override]) -> list[Override]:
    """The overrides, with one for each key that RLlib's `update_from_dict` would take from them."""
    flat = [each for override in given for each in _without_multiagent_table(override)]
    stack = {each.key: each for each in flat if each.key in _API_STACK_KEYS}
    if len(stack) == 1:  # either key alone selects the whole stack
        (only,) = stack.values()
        stack = {key: dataclasses.replace(only, path=[key]) for key in _API_STACK_KEYS}
    # The stack comes first, since it decides how other keys are read.
    return [*stack.values(), *(each for each in flat if each.key not in stack)]


def apply(config: AlgorithmConfig, given: list[Override]) -> None:
    """Change the config in place. Raises EnvprobeError for a key or value that it cannot take."""
    defaults = default_values(config)
    for override in given:
        key, *inner_keys = override.path
        if key == "env_config":
            continue
        value = _typed_value(override, defaults)
        _validate(override, value, defaults)
        _require_assignable(config, override, defaults)
        current = public_values(config).get(key)
        if dataclasses.is_dataclass(current):  # as DefaultModelConfig is
            current = vars(current)
        try:
            _assign(config, key, overrides.merged(current, inner_keys, value), defaults)
        except (ValueError, TypeError) as error:
            reason = " ".join(str(error).split())
            raise EnvprobeError(f"{override.where}: RLlib refuses {key}: {reason}") from None
    if any(override.path[0] == "env_config" for override in given):
        config.env_config = overrides.env_config_of(given, config.env_config)


def first_not_in_effect(config: AlgorithmConfig, given: list[Override]) -> Override | None:
    """An override of a single value that this built algorithm's config does not have."""
    if not given:
        return None
    values, defaults = public_values(config), default_values(config)
    latest = {override.path[0]: override for override in given}
    for key, override in latest.items():
        if len(override.path) > 1 or key in _FILLED_IN or not _is_known(key, defaults):
            continue
        wanted = _typed_value(override, defaults)
        are_scalars = isinstance(wanted, _SCALARS) and isinstance(values[key], _SCALARS)
        if are_scalars and plain(wanted) != plain(values[key]):
            return override
    return None


def describe(config: AlgorithmConfig, given: list[Override]) -> dict[str, Setting]:
    """A setting for each key. envprobe adds the lines later, from what assignments.py has sent."""
    defaults = default_values(config)
    override_of = {override.path[0]: override for override in given}
    settings = {
        key: _setting(key, value, defaults, override_of.get(key))
        for key, value in public_values(config).items()
        if key not in _UNLISTED and not key.startswith("__")
    }
    return settings | saved_settings.of_env_config(config.env_config or {}, given)


def _without_multiagent_table(override: Override) -> list[Override]:
    """Any key in it that RLlib does not read stays there, and is reported as unknown."""
    table, *inner_keys = override.path
    if table != "multiagent":
        return [override]
    if inner_keys:
        is_read = inner_keys[0] in keys.IN_MULTIAGENT_TABLE
        return [dataclasses.replace(override, path=inner_keys if is_read else [override.key])]
    if not isinstance(override.value, Mapping):
        return [override]
    return [
        each
        for key, value in override.value.items()
        for each in _without_multiagent_table(
            dataclasses.replace(override, path=[table, str(key)], value=value)
        )
    ]


def _typed_value(override: Override, defaults: dict[str, SettingValue]) -> SettingValue:
    key = override.path[0]
    return overrides.typed_value(override, defaults.get(key), keys.CHOICES.get(key, ("auto",)))


def _require_assignable(
    config: AlgorithmConfig, override: Override, defaults: dict[str, SettingValue]
) -> None:
    """A config takes any key, except the names of its own methods and of keys that were renamed."""
    key = override.path[0]
    member = inspect.getattr_static(type(config), key, None)
    if key in defaults or member is None:
        return
    if key in keys.RENAMED:
        remedy = f"Use {keys.RENAMED[key]}"
    elif inspect.isfunction(member):
        remedy = "It names a method of the config: give that method's keys by themselves"
    elif isinstance(member, property) and member.fset is None:
        remedy = "RLlib works it out from other keys"
    else:
        return
    raise EnvprobeError(f"{override.where}: {key} cannot be set. {remedy}.")


def _assign(
    config: AlgorithmConfig, key: str, value: SettingValue, defaults: dict[str, SettingValue]
) -> None:
    if key in _API_STACK_KEYS:
        config.api_stack(**{key: value})
    elif key == "model_config":  # a property with no setter
        config._model_config = value
    elif _is_known(key, defaults):
        config.update_from_dict({key: value})
    else:
        setattr(config, key, value)


def _validate(override: Override, value: object, defaults: dict[str, SettingValue]) -> None:
    key = override.key
    if key not in defaults or value is None or value == defaults[key]:
        return
    if key in keys.CHOICES and value not in keys.CHOICES[key]:
        raise overrides.wrong_value(override, listed(keys.CHOICES[key], "or"))
    if key in keys.COUNTS and not (key == keys.FRAGMENT and value == "auto"):
        overrides.require_whole_number(override, value, least=keys.COUNTS[key])
    if key in _NUMBER_KEYS and isinstance(value, str):
        raise overrides.wrong_value(override, "a number")


def _setting(
    key: str, value: object, defaults: dict[str, SettingValue], override: Override | None
) -> Setting:
    default = defaults.get(key)
    setting = Setting(plain(value), plain(default))
    is_changed = key not in defaults or setting.value != setting.default
    if override is not None:
        setting = saved_settings.from_override(override, value, default)
    elif is_changed:
        setting.source = "script"
    if is_changed and not _is_known(key, defaults):
        setting.unknown = True
        setting.advice = _advice(key, defaults)
    return setting


def _is_known(key: str, defaults: dict[str, SettingValue]) -> bool:
    """False for a key that the config lacks, or keeps only in order to refuse it."""
    if key not in defaults:
        return False
    is_deprecated = type(defaults[key]) is int and defaults[key] == keys.DEPRECATED_VALUE
    return key in keys.LAW_KEYS or not is_deprecated


def _advice(key: str, defaults: dict[str, SettingValue]) -> str | None:
    if key in keys.RENAMED:
        return f"use {keys.RENAMED[key]}"
    if key in keys.REMOVED:
        return keys.REMOVED[key]
    in_use = [name for name, value in defaults.items() if plain(value) != keys.DEPRECATED_VALUE]
    if close := nearest(key, in_use):
        return f"did you mean {close}?"
    return "it belongs to another algorithm" if key in keys.LAW_KEYS else None
