"""Reads a trainer's config that is a dataclass, and finds the lines that set its keys."""

from __future__ import annotations

import dataclasses
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any, TypeAlias

from envprobe.frameworks import hooking, script_lines
from envprobe.frameworks.hooking import Original
from envprobe.frameworks.saved_settings import plain
from envprobe.model import paths
from envprobe.model.trace import Setting, SettingValue
from envprobe.recording import imports

Config: TypeAlias = Any  # an object of a dataclass
OnLibraryCall: TypeAlias = Callable[[dict[str, object], FrameType], None]


def watch_assignments(
    framework: str, config_class: type, on_library_call: OnLibraryCall | None = None
) -> None:
    """Find the lines that set keys on the class's objects, by keyword or by assignment.

    Where other code than the user's makes such an object, `on_library_call` gets the keywords
    and the calling frame.
    """

    # Each subclass gets an __init__ of its own from `dataclass`, so only __new__ sees them all.
    def new(cls: type, /, *args: object, **kwargs: object) -> object:
        caller = sys._getframe(1)
        if paths.is_user_file(caller.f_code.co_filename):
            script_lines.announce(framework, kwargs, caller)
        elif on_library_call is not None:
            on_library_call(kwargs, caller)
        return object.__new__(cls)

    def on_assignment(assign: Original, config: object, key: str, value: object) -> None:
        assign(config, key, value)
        caller = hooking.caller_of_hook()
        if paths.is_user_file(caller.f_code.co_filename):
            script_lines.announce(framework, {key: value}, caller)

    new.__wrapped__ = config_class.__init__  # type: ignore[attr-defined, misc]  # for its signature
    config_class.__new__ = staticmethod(new)  # type: ignore[assignment]
    imports.replace(config_class, "__setattr__", on_assignment)


def keys_of(config: Config) -> list[str]:
    """The names of its fields."""
    return [field.name for field in dataclasses.fields(config)]


def default_of(config: Config, key: str) -> SettingValue:
    """The field's default. None if it has none."""
    (field,) = (each for each in dataclasses.fields(config) if each.name == key)
    if field.default_factory is not dataclasses.MISSING:
        return field.default_factory()
    return None if field.default is dataclasses.MISSING else field.default


def describe(config: Config, key: str) -> Setting:
    """The key's setting. It gets its line later, from what `watch_assignments` has found."""
    setting = Setting(plain(getattr(config, key)), plain(default_of(config, key)))
    if setting.value != setting.default:
        setting.source = "script"
    return setting
