"""The files that hold the phase of one trainer each: see recording/phases.py."""

from __future__ import annotations

import mmap
import os
import time

from envprobe.runfolder import layout

_BYTES = 8  # the words PHASE and STEPPED_PHASE


def find(folder: str, leader: str) -> memoryview | None:
    """The words of this leader's file. None if it has none."""
    try:
        with open(_path(folder, leader), "r+b") as file:
            return memoryview(mmap.mmap(file.fileno(), _BYTES)).cast("I")
    except (OSError, ValueError):  # the latter while it is being made
        return None


def make(folder: str, control: memoryview, leader: str, phase: int) -> memoryview | None:
    """Give the leader a file with this phase, and tell all processes. None on a full disk."""
    try:
        with open(_path(folder, leader), "ab") as file:
            file.write(bytes(_BYTES))
    except OSError:
        return None
    if words := find(folder, leader):
        words[layout.PHASE] = phase
        control[layout.LEADERS] = time.time_ns() % 2**32  # a sum could miss one of two at once
    return words


def _path(folder: str, leader: str) -> str:
    return os.path.join(folder, f"of-{leader}.phase")
