"""Has each process of a run close its envs before the supervisor kills it.

recording/env_closing.py is the other side.
"""

from __future__ import annotations

import contextlib
import os
import time

import psutil

from envprobe.runfolder import layout

CLOSE_TIMEOUT_SECONDS = 5
_POLL_SECONDS = 0.002


def close_envs(run_directory: str) -> bool:
    """Signal the processes that hold envs, and return whether all closed them in time."""
    marker_paths = {
        process: os.path.join(run_directory, f"{process.pid}{layout.OPEN_ENVS_SUFFIX}")
        for process in psutil.Process().children(recursive=True)
    }
    closing = [process for process, path in marker_paths.items() if os.path.exists(path)]
    if not closing or layout.CLOSE_SIGNAL is None:
        return True
    ancestors = {process: _list_ancestors(process) for process in closing}
    closing.sort(key=lambda process: len(ancestors[process]))
    try:
        open(os.path.join(run_directory, layout.CLOSE_REQUEST_FILE), "wb").close()
    except OSError:
        return False
    for process in closing:
        with contextlib.suppress(psutil.Error):
            process.send_signal(layout.CLOSE_SIGNAL)
    deadline = time.monotonic() + CLOSE_TIMEOUT_SECONDS
    while closing and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
        for process in list(closing):
            if not (os.path.exists(marker_paths[process]) and _is_running(process)):
                closing.remove(process)
                # The `close` of a vector env or a proxy in an ancestor waits for this process.
                if any(ancestor in closing for ancestor in ancestors[process]):
                    with contextlib.suppress(psutil.Error):
                        process.kill()
    return not closing


def _list_ancestors(process: psutil.Process) -> list[psutil.Process]:
    try:
        return process.parents()
    except psutil.Error:
        return []


def _is_running(process: psutil.Process) -> bool:
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
