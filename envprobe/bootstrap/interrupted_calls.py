"""Retries a file call that a signal has interrupted while it waited for the supervisor.

Such a call fails with EINTR before it has any effect. Python retries `open` by itself, but not the
calls below, which no signal interrupts on a local disk.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable

from envprobe.recording import imports, stand_ins

_FUNCTION_NAMES = (
    "chmod",
    "execv",
    "execve",
    "fchmod",
    "link",
    "mkdir",
    "remove",
    "rename",
    "replace",
    "rmdir",
    "symlink",
    "truncate",
    "unlink",
    "utime",
)


class _RetryingProxy(stand_ins.StandIn):
    __slots__ = ()

    def __call__(self, /, *args: object, **kwargs: object) -> object:
        while True:
            try:
                return self._envprobe_target(*args, **kwargs)
            except InterruptedError:
                continue


def install() -> None:
    """Proxy the functions of `os`, but only once the program sets a signal handler."""
    imports.replace(sys.modules["_signal"], "signal", _set_handler)


def _set_handler(original: Callable[..., object], number: int, handler: object) -> object:
    if callable(handler):
        for name in _FUNCTION_NAMES:
            if not stand_ins.is_stand_in(function := getattr(os, name)):
                setattr(os, name, _RetryingProxy(function))
    return original(number, handler)
