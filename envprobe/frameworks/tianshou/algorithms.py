"""Watches an algorithm as it is made: notes its arguments, and applies the overrides."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Mapping
from typing import Any, TypeAlias

from envprobe.frameworks import hooking, saved_settings
from envprobe.frameworks.by_identity import ByIdentity
from envprobe.frameworks.hooking import Original
from envprobe.frameworks.saved_settings import plain
from envprobe.frameworks.tianshou import settings
from envprobe.model import paths
from envprobe.model.trace import Setting
from envprobe.recording import callers, imports
from envprobe.source_analysis import key_lines

Algorithm: TypeAlias = Any

_settings_of: ByIdentity[dict[str, Setting]] = ByIdentity()


def watch_constructors(base: type) -> None:
    """Watch the constructors of Tianshou's own algorithms."""
    hooking.on_each_subclass(base, _hook_constructor)


def settings_of(algorithm: Algorithm) -> dict[str, Setting]:
    """The plain arguments that it was made with, and those of an algorithm that it wraps."""
    wrapped = getattr(algorithm, "wrapped_algorithm", None)
    inner = {} if wrapped is None else settings_of(wrapped)
    return inner | (_settings_of.get(algorithm) or {})


def owner_of(policy: object) -> Algorithm | None:
    """The latest algorithm that was made around this policy."""
    latest_first: list[Algorithm] = _settings_of.living()[::-1]
    return next((each for each in latest_first if getattr(each, "policy", None) is policy), None)


def _hook_constructor(cls: type) -> None:
    if cls.__module__.startswith("tianshou.") and "__init__" in vars(cls):
        imports.replace(cls, "__init__", _construct)


def _construct(init: Original, algorithm: Algorithm, /, *args: object, **kwargs: object) -> object:
    is_outermost = _settings_of.get(algorithm) is None
    call = hooking.bind(init, algorithm, *args, **kwargs) if is_outermost else None
    if call is None:
        return init(algorithm, *args, **kwargs)
    defaults = {
        key: None if each.default is each.empty else each.default
        for key, each in call.signature.parameters.items()
        if each.kind is inspect.Parameter.KEYWORD_ONLY or each.default is not each.empty
    }
    values = {key: call.arguments.get(key, default) for key, default in defaults.items()}
    found = {
        key: Setting(plain(value), plain(defaults[key]))
        for key, value in values.items()
        if settings.is_plain(value)
    }
    # The high-level API passes every argument, whether or not the user has chosen it.
    if paths.is_user_file(hooking.caller_of_hook().f_code.co_filename):
        found |= _from_script({key: found[key] for key in call.arguments if key in found})
    given = settings.overridden({key: defaults[key] for key in found})
    call.arguments.update({key: setting.value for key, setting in given.items()})
    _settings_of[algorithm] = found | given
    return init(*call.args, **call.kwargs)


def _from_script(passed: Mapping[str, Setting]) -> dict[str, Setting]:
    call = callers.user_site(sys._getframe())
    return {
        key: saved_settings.from_script(
            setting.value,
            setting.default,
            call._replace(line=key_lines.find_line_near_call(key, setting.value, call)),
        )
        for key, setting in passed.items()
    }
