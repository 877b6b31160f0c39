"""Keeps any fault in this package from reaching the user's program."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import ParamSpec

from envprobe.recording import session

Parameters = ParamSpec("Parameters")

_failed: set[str] = set()


def guarded(function: Callable[Parameters, None]) -> Callable[Parameters, None]:
    """After its first error, the function does nothing more, and the report says so."""

    @functools.wraps(function)
    def run(*args: Parameters.args, **kwargs: Parameters.kwargs) -> None:
        if function.__qualname__ in _failed:
            return
        try:
            function(*args, **kwargs)
        except Exception as error:
            _failed.add(function.__qualname__)
            session.require().add_note(
                f"Reading what the program logs and evaluates stopped at {error!r}."
            )

    return run
