"""Follows the high-level API, in which an Experiment makes the envs and the trainer."""

from __future__ import annotations

from dataclasses import dataclass
from types import ModuleType
from typing import Any

from envprobe.frameworks import dataclass_config
from envprobe.frameworks.dataclass_config import Config
from envprobe.frameworks.hooking import Original
from envprobe.frameworks.tianshou import FRAMEWORK, facts, settings
from envprobe.model.trace import Setting
from envprobe.recording import imports

# The keys that take effect before there is a trainer, or outside it.
_KEYS_OUTSIDE_TRAINER = (
    *(facts.ENVS, facts.TEST_ENVS, "buffer_size"),
    *("start_timesteps", "start_timesteps_random"),
)


@dataclass(frozen=True)
class ExperimentSettings:
    """What an experiment has decided for the trainer that it is making."""

    training_config: Config
    outside_trainer: dict[str, Setting]


_being_built: ExperimentSettings | None = None


def hook_experiments(module: ModuleType) -> None:
    """Watch every Experiment, and the two configs that it is made from."""
    for config_class in (module.TrainingConfig, module.ExperimentConfig):
        dataclass_config.watch_assignments(FRAMEWORK.name, config_class)
    imports.replace(module.Experiment, "create_experiment_world", _create_world)


def hook_algorithm_params(module: ModuleType) -> None:
    """Find the lines that set an algorithm's keys."""
    dataclass_config.watch_assignments(FRAMEWORK.name, module.Params)


def being_built() -> ExperimentSettings | None:
    """The settings of the experiment that is making its trainer now, if one is."""
    return _being_built


def describe(training_config: Config, key: str) -> Setting:
    """The key's setting. A default of -1 stands for a value that the config works out itself."""
    setting = dataclass_config.describe(training_config, key)
    return Setting(setting.value, setting.value) if setting.default == -1 else setting


def _create_world(create: Original, experiment: Any, /, *args: object, **kwargs: object) -> object:
    global _being_built
    config = experiment.training_config
    found = {key: describe(config, key) for key in _KEYS_OUTSIDE_TRAINER}
    found["seed"] = dataclass_config.describe(experiment.config, "seed")
    found |= settings.apply_to_config(config, _KEYS_OUTSIDE_TRAINER)
    found |= settings.apply_to_config(experiment.config, ["seed"])
    _being_built = ExperimentSettings(config, found)
    try:
        return create(experiment, *args, **kwargs)
    finally:
        _being_built = None
