"""Reads and overrides skrl's config objects, which are dataclasses."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable
from types import FrameType
from typing import Any, TypeAlias

from envprobe.frameworks import (
    dataclass_config,
    overrides,
    saved_settings,
    script_lines,
    setting_lines,
)
from envprobe.frameworks.loop import arguments
from envprobe.frameworks.saved_settings import plain
from envprobe.frameworks.skrl import FRAMEWORK
from envprobe.model import messages
from envprobe.model.errors import EnvprobeError, did_you_mean
from envprobe.model.job import Override
from envprobe.model.trace import Setting
from envprobe.recording import callers, session

Cfg: TypeAlias = Any  # an AgentCfg, a MultiAgentCfg or a TrainerCfg

KEYS_OUTSIDE_AGENT = ("num_envs", "timesteps", "env_config")
_RUNNER_MODULES = "skrl.utils.runner."
_LEAST_VALUES = {
    "batch_size": 1,
    "learning_starts": 0,
    "mini_batches": 1,
    "rollouts": 1,
    "timesteps": 1,
    "update_interval": 1,
}


def watch_assignments(cfg_class: type) -> None:
    """Find the lines that set keys on the class's objects, by keyword or by assignment."""
    dataclass_config.watch_assignments(FRAMEWORK.name, cfg_class, _on_library_call)


def given_overrides(agent_keys: Iterable[str] = ()) -> list[Override]:
    """The job's overrides, spelled as skrl and an agent with these keys spell them."""
    known_keys = [*agent_keys, *KEYS_OUTSIDE_AGENT]
    return overrides.for_trainer(session.require().job, known_keys, num_envs_key="num_envs")


def last_override(key: str) -> Override | None:
    """The override that holds for this key, if there is one."""
    return next((each for each in reversed(given_overrides([key])) if each.path[0] == key), None)


def apply_to_agent(cfg: Cfg) -> dict[str, Setting]:
    """Override an agent's config in place, and return its settings. May raise EnvprobeError.

    Keys that it lacks are passed over, since the agent may be one that never trains.
    """
    keys = dataclass_config.keys_of(cfg)
    # The experiment's settings are about logs and checkpoints.
    settings = {key: dataclass_config.describe(cfg, key) for key in keys if key != "experiment"}
    for override in given_overrides(keys):
        key = override.path[0]
        if key in keys:
            settings[key] = _apply(override, cfg)
    return settings


def require_known_keys(algorithm: str, cfg: Cfg) -> None:
    """Raise EnvprobeError if an override has a key that this agent lacks."""
    keys = dataclass_config.keys_of(cfg)
    known = [*keys, *KEYS_OUTSIDE_AGENT, *arguments.SEEN.settings]
    for override in given_overrides(keys):
        if override.path[0] not in known:
            raise _unknown_key(override, algorithm, override.path[0], known)


def resolve(cfg: Cfg, key: str) -> Setting:
    """Apply any override of this one key, and return its setting. May raise EnvprobeError."""
    override = last_override(key)
    return dataclass_config.describe(cfg, key) if override is None else _apply(override, cfg)


def _on_library_call(values: dict[str, object], caller: FrameType) -> None:
    """skrl makes a config from the dict that it is given."""
    modules = [each.f_globals.get("__name__", "") for each in callers.frames_from(caller)]
    if any(module.startswith(_RUNNER_MODULES) for module in modules):
        if modules[0].startswith(_RUNNER_MODULES):  # later, it passes the defaults too
            _announce_literals(values)
    elif modules[0] != "dataclasses":  # its `replace` passes every key
        script_lines.announce(FRAMEWORK.name, values, caller)


def _announce_literals(values: dict[str, object]) -> None:
    """Cite the lines of the YAML file, or of the dict, that skrl's Runner was given."""
    for key in FRAMEWORK.size_keys:
        site = setting_lines.of_literal(key, values[key]) if key in values else None
        if site and site.file and site.line:
            assigned = messages.SettingAssigned(
                FRAMEWORK.name, key, plain(values[key]), site.file, site.line
            )
            session.require().send(assigned)


def _apply(override: Override, cfg: Cfg) -> Setting:
    key, *inner_keys = override.path
    default = dataclass_config.default_of(cfg, key)
    value = overrides.typed_value(override, default)
    if key in _LEAST_VALUES:
        overrides.require_whole_number(override, value, _LEAST_VALUES[key])
    if dataclasses.is_dataclass(default) and inner_keys and inner_keys[0] not in vars(default):
        raise _unknown_key(override, key, inner_keys[0], vars(default))
    current = getattr(cfg, key)
    if dataclasses.is_dataclass(current):  # the agent turns a dict back into its dataclass
        current = vars(current)
    setattr(cfg, key, overrides.merged(current, inner_keys, value))
    return saved_settings.from_override(override, getattr(cfg, key), default)


def _unknown_key(override: Override, owner: str, key: str, known: Iterable[str]) -> EnvprobeError:
    hint = did_you_mean(key, known) or " Remove it."
    return EnvprobeError(f"{override.where}: skrl's {owner} has no key {key}.{hint}")
