"""Reads and overrides a runner's `train_cfg`, which is a dict of dicts."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Iterator, Mapping, MutableMapping
from typing import Any, TypeAlias

from envprobe.frameworks import overrides, saved_settings, setting_lines
from envprobe.frameworks.loop import arguments
from envprobe.frameworks.rsl_rl.facts import (
    BOOKKEEPING_KEYS,
    ITERATIONS,
    MINI_BATCHES,
    RANDOM_START,
    STEPS,
    TABLES,
)
from envprobe.model.errors import EnvprobeError, did_you_mean
from envprobe.model.job import Override
from envprobe.model.trace import Setting
from envprobe.recording import session

Cfg: TypeAlias = MutableMapping[str, Any]

LEARN_KEYS = (ITERATIONS, RANDOM_START)  # the arguments of learn()
_RUNNER_KEYS = (STEPS, "torch_compile_mode", *BOOKKEEPING_KEYS)
_KEYS_OUTSIDE_CFG = (*LEARN_KEYS, "num_envs")
_COUNT_KEYS = (STEPS, ITERATIONS, MINI_BATCHES, "num_envs", "save_interval")
# construct_algorithm takes these out of the algorithm's table, so no signature shows them.
POPPED_KEYS = (
    "max_replay_memory_fraction",
    "num_critics",
    "replay_buffer_capacity",
    "share_cnn_encoders",
)


def given_overrides() -> list[Override]:
    """The job's overrides, spelled as rsl-rl spells them."""
    known_keys = (*_RUNNER_KEYS, *TABLES, *_KEYS_OUTSIDE_CFG)
    return overrides.for_trainer(session.require().job, known_keys, num_envs_key="num_envs")


def last_override(key: str) -> Override | None:
    """The override that holds for this key, if there is one."""
    return next((each for each in reversed(given_overrides()) if each.key == key), None)


def value_of(override: Override, current: object) -> object:
    """The override's value, in the type that its key takes. May raise EnvprobeError."""
    is_switch = override.key in (RANDOM_START, "check_for_nan")
    value = overrides.typed_value(override, False if is_switch else current)
    if override.key in _COUNT_KEYS:
        overrides.require_whole_number(override, value, least=1)
    if is_switch and not isinstance(value, bool):
        raise overrides.wrong_value(override, "true or false")
    return value


def apply(cfg: Cfg) -> dict[str, Setting]:
    """Override the config in place, and return its settings. May raise EnvprobeError."""
    given = [each for each in given_overrides() if _is_for_cfg(each, cfg)]
    for override in given:
        key, *inner_keys = override.path
        table = cfg if key in TABLES else _runner_table(cfg)
        value = value_of(override, table.get(key))
        table[key] = overrides.merged(table.get(key), inner_keys, value)
    settings = {key: saved_settings.from_script(value, None) for key, value in _items(cfg)}
    for override in given:
        for key, setting in settings.items():
            if _reaches(override, key):
                settings[key] = saved_settings.from_override(override, setting.value, None)
    if STEPS in settings and settings[STEPS].source == "script":
        settings[STEPS] = steps_from_script(settings[STEPS].value)
    return settings


def reject_overrides_of_cfg(runner_name: str) -> None:
    """Raise EnvprobeError if the job has an override that a runner's config would have to take."""
    for override in given_overrides():
        if override.path[0] not in (*_KEYS_OUTSIDE_CFG, *arguments.SEEN.settings):
            raise EnvprobeError(
                f"{override.key} cannot be overridden: {runner_name} passes no dict to "
                "OnPolicyRunner's constructor. Change it in the script."
            )


def steps_from_script(steps: object) -> Setting:
    """The setting of `num_steps_per_env`, with the line that gave it this value."""
    site = setting_lines.of_literal(STEPS, steps) or setting_lines.of_expression(STEPS)
    return saved_settings.from_script(steps, None, site)


def _runner_table(cfg: Cfg) -> Cfg:
    """Version 1, which legged_gym uses, keeps the runner's own keys in a table."""
    return cfg if STEPS in cfg else cfg.get("runner", cfg)


def _items(cfg: Cfg) -> Iterator[tuple[str, object]]:
    """Each key with its value. The keys inside a table are named as "table.key"."""
    for key, value in {**cfg, **_runner_table(cfg)}.items():
        if key in TABLES and isinstance(value, Mapping):
            yield from ((f"{key}.{inner}", item) for inner, item in value.items())
        elif key not in ("runner", "multi_gpu"):  # the runner itself writes the latter
            yield str(key), value


def _reaches(override: Override, key: str) -> bool:
    table, _, inner_key = key.partition(".")
    if inner_key and override.path == [table]:
        return inner_key in override.value
    return ".".join(override.path[:2]) == key


def _is_for_cfg(override: Override, cfg: Cfg) -> bool:
    """False for one that is applied elsewhere. Raises EnvprobeError for one that nothing takes."""
    key, *inner_keys = override.path
    if key in TABLES and isinstance(cfg.get(key), Mapping):
        if not inner_keys and not isinstance(override.value, Mapping):
            raise overrides.wrong_value(override, "a table")
        known = _keys_of_table(cfg[key])
        for inner_key in inner_keys[:1] or override.value:
            if known is not None and inner_key not in known:
                raise _unknown_key(override, f"{key}.{inner_key}", cfg)
        return True
    if key in _RUNNER_KEYS:
        return True
    if key in _KEYS_OUTSIDE_CFG or key in arguments.SEEN.settings:
        return False
    if key in ("env_config", "seed") or key in cfg:
        raise EnvprobeError(
            f"{override.key} cannot be overridden: rsl-rl does not read it. "
            "Change it in the script."
        )
    raise _unknown_key(override, key, cfg)


def _keys_of_table(table: Mapping[str, object]) -> list[str] | None:
    """The keys that an algorithm's or a model's table may have. None if its class is not found."""
    try:
        cls = sys.modules["rsl_rl.utils"].resolve_callable(table["class_name"])
        signatures = [inspect.signature(base) for base in cls.__mro__ if "__init__" in vars(base)]
    except (AttributeError, ImportError, KeyError, TypeError, ValueError):
        return None
    return [*table, *POPPED_KEYS, *(name for each in signatures for name in each.parameters)]


def _unknown_key(override: Override, key: str, cfg: Cfg) -> EnvprobeError:
    known = [*_RUNNER_KEYS, *_KEYS_OUTSIDE_CFG]
    for name in TABLES:
        if isinstance(table := cfg.get(name), Mapping):
            known += [f"{name}.{each}" for each in _keys_of_table(table) or table]
    in_a_table = next((each for each in known if each.endswith(f".{key}")), key)
    hint = did_you_mean(in_a_table, known) or " Remove it."
    return EnvprobeError(f"{override.where}: rsl-rl has no key {key}.{hint}")
