"""Reads a --config file written in Python. It holds an AlgorithmConfig, or a dict of settings."""

from __future__ import annotations

import functools
import sys
from types import ModuleType
from typing import TYPE_CHECKING

from envprobe.frameworks import dict_config
from envprobe.frameworks.rllib import settings
from envprobe.frameworks.saved_settings import plain
from envprobe.model.errors import EnvprobeError
from envprobe.model.job import Job, Override
from envprobe.model.trace import SettingValue
from envprobe.targets import files
from envprobe.targets.source import EnvSource

if TYPE_CHECKING:
    from ray.rllib.algorithms.algorithm_config import AlgorithmConfig

_NOT_OVERRIDES = ("env", "algo_class", "class", "_is_frozen")


@functools.cache
def load(path: str) -> AlgorithmConfig | dict[str, SettingValue]:
    """The file's variable named `config`, or else its only AlgorithmConfig, or else its dict."""
    from ray.rllib.algorithms.algorithm_config import AlgorithmConfig

    module = files.import_file(path)
    if not has_config_object(module):
        return dict_config.find(module, path)
    named_config = vars(module).get("config")
    if isinstance(named_config, AlgorithmConfig):
        return named_config
    configs = _configs_in(module)
    only = _only_one(configs)
    if only is not None:
        return only
    raise EnvprobeError(
        f"{path} has several configs ({', '.join(configs)}). "
        "Assign the one to use to a variable named config."
    )


def has_config_object(module: ModuleType) -> bool:
    """True if the module's settings are in an AlgorithmConfig, and not in a dict."""
    if "ray.rllib" not in sys.modules or isinstance(vars(module).get("config"), dict):
        return False
    return bool(_configs_in(module))


def is_held_by(module: ModuleType, algo: str | None) -> bool:
    """True if the module has exactly one config, which is for `algo` if that is given."""
    if "ray.rllib" not in sys.modules:
        return False
    config = _only_one(_configs_in(module))
    if config is None:
        return False
    algorithm = getattr(config.algo_class, "__name__", None)
    return algorithm is not None and algo in (None, algorithm)


def algorithm_of(job: Job) -> type | None:
    """The class of the algorithm that the job's config is for, if it says."""
    if not job.python_config:
        return None
    return getattr(load(job.python_config), "algo_class", None)


def env_of(job: Job) -> SettingValue:
    """The env that the job's config names: an id, a class or None."""
    if not job.python_config:
        return None
    return _changed_values(job.python_config).get("env")


def configured_env(job: Job) -> EnvSource:
    """The source of the env that the job's config names. Raises EnvprobeError if it names none."""
    return dict_config.env_in({"env": env_of(job)}, job.python_config or "")


def overrides_from(job: Job) -> list[Override]:
    """An override for each key that the job's config changes, with the line that changes it."""
    if job.python_config is None:
        return []
    changed = _changed_values(job.python_config)
    table = {key: value for key, value in changed.items() if key not in _NOT_OVERRIDES}
    return dict_config.overrides_from(table, job.python_config)


def _configs_in(module: ModuleType) -> dict[str, AlgorithmConfig]:
    from ray.rllib.algorithms.algorithm_config import AlgorithmConfig

    return {name: each for name, each in vars(module).items() if isinstance(each, AlgorithmConfig)}


def _only_one(configs: dict[str, AlgorithmConfig]) -> AlgorithmConfig | None:
    """The config, if all of these names stand for the same one."""
    distinct = list({id(config): config for config in configs.values()}.values())
    return distinct[0] if len(distinct) == 1 else None


def _changed_values(path: str) -> dict[str, SettingValue]:
    config = load(path)
    if isinstance(config, dict):
        return config
    defaults = settings.default_values(config)
    return {
        key: value
        for key, value in settings.public_values(config).items()
        if key not in defaults or plain(value) != plain(defaults[key])
    }
