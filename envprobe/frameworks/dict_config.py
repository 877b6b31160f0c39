"""Reads a --config file written in Python that holds a dict of settings, for any trainer."""

from __future__ import annotations

import os
from collections.abc import Mapping
from types import ModuleType

from envprobe.model.config_form import ALGORITHM_KEYS, SettingsTable
from envprobe.model.errors import EnvprobeError
from envprobe.model.job import Override
from envprobe.model.trace import SettingValue
from envprobe.source_analysis import key_lines
from envprobe.targets.source import EnvSource

_TABLE_NAME = "config"


def find(module: ModuleType, path: str) -> SettingsTable:
    """The module's dict named `config`, or else its only dict. Raises EnvprobeError for neither."""
    tables = {
        name: value
        for name, value in vars(module).items()
        if isinstance(value, Mapping) and not name.startswith("_")
    }
    names = [name for name in tables if name.lower() == _TABLE_NAME] or list(tables)
    if len(names) == 1:
        return {str(key): value for key, value in tables[names[0]].items()}
    problem = f"has several dicts ({', '.join(names)})" if names else "has no config object or dict"
    raise EnvprobeError(f"{path} {problem}. Assign the one to use to a variable named config.")


def overrides_from(table: SettingsTable, path: str) -> list[Override]:
    """An override for each setting, with the line that gives it."""
    path = os.path.abspath(path)
    return [
        Override(
            key.split("."),
            value,
            "config file",
            path,
            key_lines.find_line_in_table(key, value, path, _TABLE_NAME),
        )
        for key, value in table.items()
        if key.lower() not in ("env", *ALGORITHM_KEYS)
    ]


def algorithm_in(table: SettingsTable) -> str | None:
    """The name of the algorithm, if the table gives it or its class."""
    algorithm = _value_of(table, *ALGORITHM_KEYS)
    return None if algorithm is None else getattr(algorithm, "__name__", str(algorithm))


def env_in(table: SettingsTable, path: str) -> EnvSource:
    """The source of the env that the table names. Raises EnvprobeError if it names none."""
    env = _value_of(table, "env")
    if env is None:
        raise EnvprobeError(f"{path} names no env. Give one as the target.")
    if isinstance(env, str):
        return EnvSource(env, path=os.path.abspath(path))
    return EnvSource(getattr(env, "__name__", type(env).__name__), maker=env)


def _value_of(table: SettingsTable, *keys: str) -> SettingValue:
    return next((value for key, value in table.items() if key.lower() in keys), None)
