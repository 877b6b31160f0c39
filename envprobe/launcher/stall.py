"""Tells a run that has stopped making progress from one that is only slow."""

from __future__ import annotations

import contextlib
import sys
import time
from collections.abc import Callable

import psutil

_SAMPLE_SECONDS = 1.0
_LONGEST_SAMPLE_SECONDS = 5.0  # a longer one means that envprobe itself was suspended
_LEAST_SHARE = 0.1  # of the time counts, so that a wait for a dead disk ends too
_BUSY_SHARE = 0.5
_TIMES_LONGEST_PAUSE = 3
_MOST_EXTENSIONS = 7
# Only Linux tells a process that wants the CPU or the disk from one that sleeps.
_READY_STATES = (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP) if sys.platform == "linux" else ()


class StallClock:
    """Counts the time since the last progress, without what the run lost to a busy machine.

    `allowed` is the length of a stall, in seconds. When a run computes for that long,
    `is_slow_work` is asked whether that is work that ends by itself.
    """

    def __init__(self, root_pid: int, allowed: float, is_slow_work: Callable[[], bool]) -> None:
        self._root_pid, self._allowed, self._is_slow_work = root_pid, allowed, is_slow_work
        self._progress: object = None
        self._cpu_seconds: dict[int, float] = {}  # by process id, at the latest sample
        self._progressed = self._sampled = time.monotonic()
        self._counted = self._computed = 0.0
        self._extensions = 0

    @property
    def waited(self) -> float:
        """The seconds since the last progress, by the wall clock."""
        return time.monotonic() - self._progressed

    def has_stalled(self, progress: object) -> bool:
        """Call this often, with a value that changes whenever the run makes progress."""
        if progress != self._progress:
            if not self._extensions:  # a run that came back from a long pause will pause again
                self._allowed = max(self._allowed, _TIMES_LONGEST_PAUSE * self._counted)
            self._progress = progress
            self.restart()
        if time.monotonic() - self._sampled >= _SAMPLE_SECONDS:
            self._sample()
        if self._counted < self._allowed:
            return False
        is_busy = self._computed >= _BUSY_SHARE * self._counted
        if is_busy and self._extensions < _MOST_EXTENSIONS and self._is_slow_work():
            self._extensions += 1
            self._counted = self._computed = 0.0
            return False
        return True

    def restart(self) -> None:
        """Count from now."""
        self._progressed = self._sampled = time.monotonic()
        self._counted = self._computed = 0.0
        self._extensions = 0
        self._cpu_seconds = {}

    def _sample(self) -> None:
        now, before = time.monotonic(), self._cpu_seconds
        elapsed, self._sampled = min(now - self._sampled, _LONGEST_SAMPLE_SECONDS), now
        self._cpu_seconds, is_ready = _observe(self._root_pid)
        used = [seconds - before.get(pid, seconds) for pid, seconds in self._cpu_seconds.items()]
        computed = min(max(used, default=0.0), elapsed)
        self._computed += computed
        self._counted += max(computed, _LEAST_SHARE * elapsed) if is_ready else elapsed


def _observe(root_pid: int) -> tuple[dict[int, float], bool]:
    """The CPU seconds of each process of the run, and whether any of them is ready to work."""
    cpu_seconds, is_ready = {}, False
    processes = []
    with contextlib.suppress(psutil.Error):
        root = psutil.Process(root_pid)
        processes = [root, *root.children(recursive=True)]
    for process in processes:
        with contextlib.suppress(psutil.Error), process.oneshot():
            times = process.cpu_times()
            cpu_seconds[process.pid] = times.user + times.system
            is_ready = is_ready or process.status() in _READY_STATES
    return cpu_seconds, is_ready
