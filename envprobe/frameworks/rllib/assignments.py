"""Finds the lines of the user's code that set the keys of an AlgorithmConfig.

Watching the assignments also catches a key that is set to its default, which no comparison could.
"""

from __future__ import annotations

import threading
from types import FrameType, ModuleType

from envprobe.frameworks import hooking, script_lines
from envprobe.frameworks.by_identity import ByIdentity
from envprobe.frameworks.hooking import Original
from envprobe.frameworks.rllib import FRAMEWORK, keys
from envprobe.model import paths
from envprobe.model.messages import SettingAssigned
from envprobe.model.trace import Trainer
from envprobe.recording import callers, imports

# What these functions assign is RLlib's own doing, whoever called them.
_INTERNAL_FUNCTIONS = ("__init__", "validate", "copy")
_INTERNAL_PREFIXES = ("build", "get_")


_Lines = dict[str, SettingAssigned]  # the latest assignment of each key

# A script may have several configs, which give a key the same value on different lines.
_lines_of: ByIdentity[_Lines] = ByIdentity()


class _ThreadState(threading.local):
    building: object = None  # the config whose build_algo() runs, and hands on only a copy


_thread = _ThreadState()


def hook_config(module: ModuleType) -> None:
    """Watch every way of setting a key on an AlgorithmConfig, and RLlib's ways of copying one."""
    imports.replace(module.AlgorithmConfig, "__setattr__", _on_assignment)
    imports.replace(module.AlgorithmConfig, "__setitem__", _on_assignment)
    imports.replace(module.AlgorithmConfig, "environment", _on_environment)
    imports.replace(module.AlgorithmConfig, "copy", _on_copy)
    imports.replace(module.AlgorithmConfig, "build_algo", _on_build)


def add_lines(trainer: Trainer, given: object) -> None:
    """Cite the lines that set the keys of the very config that the algorithm was given."""
    config = given if _thread.building is None else _thread.building
    if config not in _lines_of:
        return
    for key, assigned in _lines_of[config].items():
        setting = trainer.settings.get(key)
        if setting and setting.value == assigned.value and setting.source in ("default", "script"):
            setting.source, setting.file, setting.line = "script", assigned.file, assigned.line


def _on_copy(copy: Original, config: object, *args: object, **kwargs: object) -> object:
    duplicate = copy(config, *args, **kwargs)
    if config in _lines_of:
        _lines_of[duplicate] = _lines_of[config]
    return duplicate


def _on_build(build: Original, config: object, *args: object, **kwargs: object) -> object:
    outer, _thread.building = _thread.building, config
    try:
        return build(config, *args, **kwargs)
    finally:
        _thread.building = outer


def _on_environment(
    environment: Original, config: object, *args: object, **kwargs: object
) -> object:
    """This method merges env_config in place, so there is no assignment to watch."""
    env_config = kwargs.get("env_config")
    caller = hooking.caller_of_hook()
    if isinstance(env_config, dict) and paths.is_user_file(caller.f_code.co_filename):
        _record(config, "env_config", env_config, caller)
    return environment(config, *args, **kwargs)


def _on_assignment(assign: Original, config: object, key: str, value: object) -> None:
    assign(config, key, value)
    if type(value) is int and value == keys.DEPRECATED_VALUE:
        return
    if frame := _user_frame_behind(hooking.caller_of_hook(), config):
        _record(config, keys.PUBLIC_NAMES.get(key, key), value, frame)


def _record(config: object, key: str, value: object, frame: FrameType) -> None:
    announced = script_lines.announce(FRAMEWORK.name, {key: value}, frame)
    earlier = _lines_of.get(config) or {}
    _lines_of[config] = earlier | {each.key: each for each in announced}


def _user_frame_behind(caller: FrameType, config: object) -> FrameType | None:
    """The user's frame that asked for an assignment, directly or through the config's setters."""
    for frame in callers.frames_from(caller):
        function = frame.f_code.co_name
        if paths.is_user_file(frame.f_code.co_filename):
            return frame
        is_internal = function in _INTERNAL_FUNCTIONS or function.startswith(_INTERNAL_PREFIXES)
        if is_internal or not _passes_value_on(frame, config):
            return None
    return None


def _passes_value_on(frame: FrameType, config: object) -> bool:
    """True for a method of the config, a class method, RLlib's decorators and envprobe's hooks."""
    code = frame.f_code
    return (
        frame.f_locals.get("self") is config
        or code.co_varnames[:1] == ("cls",)
        or "deprecation" in code.co_filename
        or code.co_filename.startswith(paths.OWN_FOLDER)
    )
