"""Follows RL Zoo, which makes the model and its envs from a file of hyperparameters."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any, TypeAlias

from envprobe.frameworks import hooking
from envprobe.frameworks.by_identity import ByIdentity
from envprobe.frameworks.hooking import Original
from envprobe.frameworks.sb3 import envs, settings
from envprobe.model.trace import Setting
from envprobe.recording import imports
from envprobe.source_analysis import key_lines

Manager: TypeAlias = Any  # an ExperimentManager

_SB3_NAMES = {"n_timesteps": "total_timesteps", "env_kwargs": "env_config"}
_ALWAYS_PASSED = ("device", "n_envs", "seed", "tensorboard_log", "verbose")
_origins: ByIdentity[dict[str, Setting]] = ByIdentity()  # by manager


def hook_manager(module: ModuleType) -> None:
    """Watch every ExperimentManager."""

    def read(read_file: Original, manager: Manager) -> object:
        result: Any = read_file(manager)
        hyperparameters, _ = result
        # A study replaces the file's values with those of its trials.
        if not (manager.optimize_hyperparameters or manager.trial_id):
            _origins[manager] = _find_origins(manager, hyperparameters, module.yaml)
        # Here, since the Zoo divides eval_freq by it.
        if (override := settings.last_override("n_envs")) and _steps_envs_together(manager):
            hyperparameters["n_envs"] = settings.overridden(override, None, default=1)
        return result

    imports.replace(module.ExperimentManager, "read_hyperparameters", read)
    imports.replace(module.ExperimentManager, "create_envs", _create_envs)


def with_origins(
    found: Mapping[str, Setting], origins: Mapping[str, Setting]
) -> dict[str, Setting]:
    """The settings, each with the place where it was given to the Zoo, and not by the Zoo."""
    cited = dict(found)
    for key, setting in found.items():
        if setting.source not in ("default", "script"):
            continue
        if origin := origins.get(key.partition(".")[0]):
            cited[key] = dataclasses.replace(origin, value=setting.value, default=setting.default)
        elif key in _ALWAYS_PASSED:
            cited[key] = Setting(setting.value, setting.value)
    return cited


def _create_envs(create: Original, manager: Manager, /, *args: object, **kwargs: object) -> object:
    """The envs for evaluation are made first, and by the same line as those for training."""
    call = hooking.bind(create, manager, *args, **kwargs)
    if call is None or call.arguments.get("eval_env") or not _steps_envs_together(manager):
        with envs.keeping_overrides_away():
            vector_env = create(manager, *args, **kwargs)
    else:
        vector_env = create(manager, *args, **kwargs)
    envs.how_made(vector_env).origins = _origins.get(manager)
    return vector_env


def _steps_envs_together(manager: Manager) -> bool:
    """For ARS, n_envs is the number of worker processes, each with one env."""
    return bool(manager.algo != "ars")


def _find_origins(
    manager: Manager, hyperparameters: Mapping[str, object], yaml: ModuleType
) -> dict[str, Setting]:
    """By SB3's name for each key, a setting that says where it was given."""
    lines = _lines_in_file(manager, yaml)
    typed = set(manager.custom_hyperparams or ())
    if manager.n_timesteps > 0:
        typed.add("n_timesteps")
    if manager.env_kwargs:
        typed.add("env_kwargs")
    origins = {}
    # Every section has to name a policy, so that says nothing about the user's choices.
    for key in {*hyperparameters, *typed} - {"policy"}:
        origin = Setting(None, source="argument" if key in typed else "script")
        if key in lines and key not in typed:
            file = os.path.abspath(manager.config)
            origin = dataclasses.replace(origin, file=file, line=lines[key])
        origins[_SB3_NAMES.get(key, key)] = origin
    return origins


def _lines_in_file(manager: Manager, yaml: ModuleType) -> dict[str, int]:
    """The line of each key in the section that the Zoo has chosen. A module has none."""
    if not manager.config.endswith((".py", ".yml", ".yaml")):
        return {}
    env_id, text = manager.env_name.gym_id, Path(manager.config).read_text()
    names = [env_id, *(["atari"] if manager.is_atari(env_id) else []), "default"]
    if manager.config.endswith(".py"):
        return key_lines.find_section_lines(manager.config, names)
    loader = yaml.SafeLoader(text)
    document = loader.get_single_node()
    loader.flatten_mapping(document)  # which follows `<<: *defaults`
    sections = {name.value: section for name, section in document.value}
    section = next(sections[name] for name in names if name in sections)
    loader.flatten_mapping(section)
    return {key.value: key.start_mark.line + 1 for key, _ in section.value}
