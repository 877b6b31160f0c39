"""Hands one end of a pipe to a new process, beside its three standard streams."""

from __future__ import annotations

import os
import subprocess
import sys
from typing import Any

_STDERR = 2


def make() -> tuple[int, int]:
    """A pipe whose ends are no standard streams, even where the user has closed one of those."""
    while (filler := os.open(os.devnull, os.O_RDWR)) <= _STDERR:
        pass
    os.close(filler)
    return os.pipe()


def hand_over(descriptor: int) -> tuple[str, dict[str, Any]]:
    """The word to give the process for `take`, and the options that Popen needs."""
    if sys.platform == "win32":
        import msvcrt

        handle = msvcrt.get_osfhandle(descriptor)
        os.set_handle_inheritable(handle, True)
        startup = subprocess.STARTUPINFO(lpAttributeList={"handle_list": [handle]})
        return str(handle), {"startupinfo": startup}
    return str(descriptor), {"pass_fds": [descriptor]}


def take(word: str) -> int:
    """The descriptor of the reading end, in the new process. Its own children do not get it."""
    descriptor = int(word)
    if sys.platform == "win32":
        import msvcrt

        descriptor = msvcrt.open_osfhandle(descriptor, os.O_RDONLY)
    os.set_inheritable(descriptor, False)
    return descriptor
