"""Lets a vector env see whether its lanes are env objects that record themselves."""

from __future__ import annotations

import os
import sys
import threading
from typing import NamedTuple

from envprobe.recording import session
from envprobe.runfolder import layout


class Snapshot(NamedTuple):
    """Counters that change when an env records a call."""

    thread_calls: int  # in the current thread
    process_calls: int  # in any thread
    worker_instances: int  # first calls in the worker processes


class _ThreadCounter(threading.local):
    calls = 0


_calls = 0
_thread = _ThreadCounter()


def count_call() -> None:
    """Note that an env in this process has recorded a call."""
    global _calls
    _calls += 1
    _thread.calls += 1


def count_new_instance() -> None:
    """The same for an instance's first call, which the parent process is told of too."""
    count_call()
    multiprocessing = sys.modules.get("multiprocessing")
    parent = multiprocessing and multiprocessing.parent_process()
    if parent:
        control, slot = session.require().control, _slot(parent.pid)
        control[slot] = (control[slot] + 1) % 2**32


def snapshot() -> Snapshot:
    """Return the current counters."""
    return Snapshot(_thread.calls, _calls, of_workers())


def of_workers() -> int:
    """A value that changes when a new env in a worker of this process records a call."""
    return session.require().control[_slot(os.getpid())]


def _slot(pid: int) -> int:
    return layout.WORKER_ACTIVITY + pid % layout.PROCESS_SLOTS
