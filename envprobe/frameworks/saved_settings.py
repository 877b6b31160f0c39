"""Turns a trainer's live settings into the small, plain values that a trace saves."""

from __future__ import annotations

import dataclasses
import enum
import math
import numbers
from collections.abc import Mapping

from envprobe.model.job import Override
from envprobe.model.paths import Site
from envprobe.model.trace import Setting, SettingValue

_LONGEST_TEXT = 200
_MOST_ITEMS = 50
_DEEPEST = 4


def plain(value: object, depth: int = 0) -> SettingValue:
    """A small JSON value that shows `value` to a person."""
    if isinstance(value, enum.Enum):
        return plain(value.value, depth)
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Real) and math.isfinite(value):
        return float(value)
    if isinstance(value, Mapping) and depth < _DEEPEST:
        return {str(key): plain(value[key], depth + 1) for key in list(value)[:_MOST_ITEMS]}
    if isinstance(value, (list, tuple)) and depth < _DEEPEST:
        return [plain(item, depth + 1) for item in value[:_MOST_ITEMS]]
    if isinstance(value, (str, float)):  # JSON has no infinity and no NaN
        return str(value)[:_LONGEST_TEXT]
    # Not repr: it holds addresses, which differ between runs, and may hold anything else.
    return f"<{getattr(value, '__name__', type(value).__name__)}>"


def from_override(override: Override, value: object, default: object) -> Setting:
    """A setting that got this value from outside the script."""
    return Setting(plain(value), plain(default), override.source, override.file, override.line)


def from_script(value: object, default: object, site: Site | None = None) -> Setting:
    """A setting that got this value from the script, at `site` if that is known."""
    setting = Setting(plain(value), plain(default), "script")
    if site is None:
        return setting
    return dataclasses.replace(setting, file=site.file, line=site.line)


def of_env_config(
    config: Mapping[str, object], given: list[Override], site: Site | None = None
) -> dict[str, Setting]:
    """One setting for each key of the env config. `site` is where the script gave that config."""
    settings = {}
    for key, value in list(config.items())[:_MOST_ITEMS]:
        setting = from_script(value, None, site)
        for override in given:
            if _sets_env_config_key(override, key):
                setting = from_override(override, value, None)
        settings[f"env_config.{key}"] = setting
    return settings


def _sets_env_config_key(override: Override, key: str) -> bool:
    if override.path == ["env_config"]:
        return key in override.value
    return override.path[:2] == ["env_config", key]
