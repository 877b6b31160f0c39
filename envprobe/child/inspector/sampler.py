"""Judges a sample of a long run's calls, as often as a small share of its time allows."""

from __future__ import annotations

import random
import time
import weakref

from envprobe.child.inspector.batch_inspector import BatchInspector
from envprobe.child.inspector.inspector import Budget, Inspector
from envprobe.recording.calls import Call
from envprobe.recording.instances import TrackedEnv

_SHARE_OF_TIME = 0.003  # for single calls. Whole inspections take about as much again.
_LONGEST_GAP = 1000  # calls between two samples, on average
_SAMPLES_PER_INSPECTION = 100
_CALLS_PER_INSPECTION = 30


class _Pace:
    """Works out how many calls to leave between samples."""

    def __init__(self) -> None:
        self._random = random.Random(0)  # so that no fixed episode length hides a step from it
        self._gap = 1
        self._last_end = time.perf_counter()
        self._cost: float | None = None

    def next_gap(self, started: float) -> int:
        """The sample that began at this time has just ended."""
        now = time.perf_counter()
        # One sample may have waited for the CPU, or imported a module.
        self._cost = min(now - started, 2 * self._cost) if self._cost else now - started
        seconds_per_call = max(started - self._last_end, 1e-9) / self._gap
        affordable = int(self._cost / _SHARE_OF_TIME / seconds_per_call)
        self._gap = self._random.randint(1, 2 * min(affordable, _LONGEST_GAP) + 1)
        self._last_end = now
        return self._gap


class Sampler:
    """See recording.listeners.Sampler."""

    def __init__(self) -> None:
        self._pace = _Pace()
        self._samples = 0
        self._reported: set[tuple[str, str]] = set()  # once a process is enough
        self._inspectors: weakref.WeakKeyDictionary[TrackedEnv, Inspector]
        self._inspectors = weakref.WeakKeyDictionary()
        self._batches: weakref.WeakKeyDictionary[TrackedEnv, tuple[BatchInspector, _Pace]]
        self._batches = weakref.WeakKeyDictionary()

    def look_at(self, call: Call) -> int:
        """Offer its result to the rules that need no more than that."""
        started, instance = time.perf_counter(), call.instance
        if instance not in self._inspectors:
            self._inspectors[instance] = Inspector(instance.number, Budget(), self._reported)
        if not instance.adapter_classes:  # the rules judge the env inside an adapter
            call.read_result()
            self._inspectors[instance].look_at_result(call)
        self._samples += 1
        if self._samples % _SAMPLES_PER_INSPECTION == 0:
            instance.wants_inspector = True
        return self._pace.next_gap(started)

    def inspector_for(self, instance: TrackedEnv) -> Inspector:
        """One with a short budget of its own."""
        return Inspector(instance.number, Budget(_CALLS_PER_INSPECTION), self._reported)

    def look_at_batch(self, call: Call) -> int:
        """Offer its observations to the rules that hold for batches."""
        started, instance = time.perf_counter(), call.instance
        if instance not in self._batches:
            inspector = BatchInspector(instance.number, Budget(), is_sampling=True)
            self._batches[instance] = inspector, _Pace()
        inspector, pace = self._batches[instance]
        inspector.after(call)
        return pace.next_gap(started)
