"""Passes the run's variables to a subprocess that is given an environment of its own.

This reaches an interpreter in which envprobe, and so its site hook, is not installed.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any

from envprobe.recording import imports
from envprobe.runfolder import environment

_ENV_INDEX = 7  # among the arguments of Popen._execute_child, which start with self


def install() -> None:
    """Hook `subprocess` once it is imported."""
    imports.after_import("subprocess", _hook_popen)


def _hook_popen(module: ModuleType) -> None:
    imports.replace(module.Popen, "_execute_child", _execute_child)


def _execute_child(original: Callable[..., object], /, *args: Any, **kwargs: object) -> object:
    variables = os.environ if args[_ENV_INDEX] is None else args[_ENV_INDEX]
    if isinstance(variables, Mapping):
        decoded = {os.fsdecode(name): value for name, value in variables.items()}
        if missing := environment.get_missing_variables(decoded):
            args = (*args[:_ENV_INDEX], decoded | missing, *args[_ENV_INDEX + 1 :])
    return original(*args, **kwargs)
