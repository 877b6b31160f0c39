"""Calls a function as a console script would."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Sequence

from envprobe.model.errors import EnvprobeError
from envprobe.targets import functional
from envprobe.targets.source import EnvSource, is_env


def call(source: EnvSource, target: str, arguments: Sequence[str]) -> object:
    """The function's result, with these arguments on the command line."""
    function = source.find_maker()
    if function is None or isinstance(function, type) or is_env(function):
        raise trains_nothing(target)
    sys.argv = [target, *arguments]
    return function()


def trains_nothing(target: str) -> EnvprobeError:
    """The error for an env or its factory, where a program is needed."""
    return EnvprobeError(f"{target} is an env, and trains nothing. Use `envprobe trace {target}`.")


def shows_factory(result: object) -> bool:
    """True for what an env's factory returns: an env, or a function that makes one."""
    return is_env(functional.with_state(result)) or inspect.isfunction(result)
