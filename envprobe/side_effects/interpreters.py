"""Finds the Python processes of a run in which the recorder did not start."""

from __future__ import annotations

import contextlib
import os
import re

import psutil

_PYTHON_NAME = re.compile(rb"(^|[/ ])(python|pypy)[\d.]*[dmt]?(\s|$)")
_MAX_SHEBANG_BYTES = 256
_MAX_STARTUP_CPU_SECONDS = 0.5


class InterpreterRegistry:
    """Matches each start of a Python with the start of a recorder in that process."""

    def __init__(self) -> None:
        self._unrecorded: dict[int, str] = {}  # the executable, by pid

    def register_program(self, pid: int, path: str) -> None:
        """Note that the process `pid` is about to execute `path`."""
        if not (os.path.isfile(path) and os.access(path, os.X_OK)):
            return  # a search of PATH tries each directory
        with contextlib.suppress(OSError), open(path, "rb") as file:
            first_line = file.readline(_MAX_SHEBANG_BYTES)
            name = (
                first_line if first_line.startswith(b"#!") else os.fsencode(os.path.basename(path))
            )
            if _PYTHON_NAME.search(name):
                self._unrecorded[pid] = path
            else:
                self._unrecorded.pop(pid, None)

    def register_recorder(self, pid: int) -> None:
        """Note that the recorder has started in the process `pid`."""
        self._unrecorded.pop(pid, None)

    def list_unrecorded(self) -> list[str]:
        """Return the executables of the unrecorded Pythons. Call it before the run is killed."""
        paths = [path for pid, path in list(self._unrecorded.items()) if not _is_starting(pid)]
        return list(dict.fromkeys(paths))


def _is_starting(pid: int) -> bool:
    try:
        process = psutil.Process(pid)
        is_busy = process.status() in (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)
        return is_busy and sum(process.cpu_times()[:2]) < _MAX_STARTUP_CPU_SECONDS
    except psutil.Error:
        return False
