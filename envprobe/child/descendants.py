"""Keeps hold of every process that a run starts, and kills them all at its end."""

from __future__ import annotations

import contextlib
import os
import signal
import sys
import time
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import psutil

_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
_ROUNDS = 20  # a process may start another while it is being killed
_FIRST_PAUSE_SECONDS = 0.005


def adopt_orphans() -> None:
    """On Linux, make a daemon that a run detaches stay a descendant of this process."""
    _set_process_option(_PR_SET_CHILD_SUBREAPER, 1)


def exit_with_parent() -> None:
    """On Linux, have this process killed when its parent dies."""
    _set_process_option(_PR_SET_PDEATHSIG, signal.SIGKILL)


def _set_process_option(option: int, value: int) -> None:
    if sys.platform == "linux":
        import ctypes

        with contextlib.suppress(OSError, AttributeError):
            ctypes.CDLL(None).prctl(option, value, 0, 0, 0)


def kill_all() -> None:
    """Kill every descendant of this process."""
    import psutil

    for attempt in range(_ROUNDS):
        alive = list(filter(_is_alive, psutil.Process().children(recursive=True)))
        if not alive:
            return
        is_patient = attempt <= _ROUNDS // 2
        for process in alive:
            with contextlib.suppress(psutil.Error):
                if not (is_patient and _is_resource_tracker(process)):
                    process.kill()
        time.sleep(_FIRST_PAUSE_SECONDS * (attempt + 1))


def kill_group(leader: int) -> None:
    """Kill the process group that a run leads, on a system that has such groups."""
    if hasattr(os, "killpg"):
        with contextlib.suppress(OSError):
            os.killpg(leader, signal.SIGKILL)


def _is_resource_tracker(process: psutil.Process) -> bool:
    """Given a moment, it removes the semaphores and shared memory of the dead, and exits."""
    return "resource_tracker" in str(process.cmdline())


def _is_alive(process: psutil.Process) -> bool:
    import psutil

    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
