"""Tells whether the running code works for the script's training, a worker or an evaluation."""

from __future__ import annotations

import contextlib
import os
import sys
import threading
from collections.abc import Iterator

from envprobe.recording import callers, session

# The workers that an evaluation's collector starts inherit this.
_EVALUATION_VARIABLE = "ENVPROBE_TORCHRL_EVALUATION"


class _Thread(threading.local):
    evaluates = False


_thread = _Thread()
_worker_index: int | None = None


def current_runner() -> tuple[int, bool] | None:
    """The runner of an env that is called for the first time, and whether it only evaluates."""
    if _worker_index is not None:
        return _worker_index + 1, _EVALUATION_VARIABLE in os.environ
    return (0, True) if _thread.evaluates else None


def is_worker() -> bool:
    """True if another process holds the run's trainer."""
    current = session.require()
    return current.has_trainer and not current.holds_trainer


def become_worker(index: object) -> None:
    """Note the `worker_idx` of the collector that this process runs for its parent."""
    global _worker_index
    if isinstance(index, int):
        _worker_index = index


def is_called_by_evaluator() -> bool:
    """True inside a method of TorchRL's Evaluator, or in the thread that it evaluates in."""
    evaluator = getattr(sys.modules.get("torchrl.collectors"), "Evaluator", None)
    modules = (frame.f_globals.get("__name__") for frame in callers.frames_from(sys._getframe()))
    return evaluator is not None and evaluator.__module__ in modules


@contextlib.contextmanager
def new_envs_evaluate() -> Iterator[None]:
    """Count all calls on the envs that this thread first calls in the block as evaluation."""
    before, _thread.evaluates = _thread.evaluates, True
    try:
        yield
    finally:
        _thread.evaluates = before


@contextlib.contextmanager
def new_workers_evaluate() -> Iterator[None]:
    """Count all calls in the workers that are started in the block as evaluation."""
    os.environ[_EVALUATION_VARIABLE] = "1"
    try:
        yield
    finally:
        os.environ.pop(_EVALUATION_VARIABLE, None)
