"""Cuts a run's training into parts, for the plots and for finding what changed during it."""

from __future__ import annotations

import numpy as np

from envprobe.analysis import changes, periods
from envprobe.analysis.boundaries import Boundaries
from envprobe.analysis.count_table import CountTable
from envprobe.analysis.timeline import Timeline
from envprobe.model import flags
from envprobe.model.course import Course
from envprobe.model.trace import EventChunk, Run

_FEWEST_PARTS = 8
_MOST_PARTS_BY_STEPS = 2048
_NOT_TRAINING = flags.UNCOUNTED | flags.EVALUATION | flags.BETWEEN


class CourseBuilder:
    """Counts by steps for as long as the run has too few iterations to count by those.

    Only under `run` do the events of several processes come in the order of time.
    """

    def __init__(self) -> None:
        self._table = CountTable()
        self._table.grow(_MOST_PARTS_BY_STEPS)
        self._steps = 0
        self._steps_per_part = 1

    def add(self, run: Run, chunk: EventChunk, found: Boundaries) -> None:
        """Count a chunk, whose boundaries are `found`."""
        if not run.is_watched or len(run.iterations) >= _FEWEST_PARTS:
            return
        is_training = (chunk["flags"] & _NOT_TRAINING == 0) & (chunk["iteration"] > 0)
        steps_so_far = np.cumsum(is_training & (chunk["flags"] & flags.STEP != 0), dtype=np.int32)
        before, self._steps = self._steps, self._steps + int(steps_so_far[-1])
        while self._steps > self._steps_per_part * _MOST_PARTS_BY_STEPS:
            self._table.halve()
            self._steps_per_part *= 2
        rows = np.flatnonzero(is_training.take(found.position))
        step_indexes = steps_so_far.take(found.position.take(rows)).astype(np.int64) + before - 1
        parts = np.maximum(step_indexes, 0) // self._steps_per_part
        is_reset = found.is_reset.take(rows)
        self._table.add_calls(parts[is_reset], np.full(is_reset.sum(), flags.RESET))
        self._table.add_episodes(parts[~is_reset], found.steps.take(rows[~is_reset]))
        self._table.add_returns(parts[~is_reset], found.reward.take(rows[~is_reset]))

    def finish(self, timeline: Timeline) -> Course | None:
        """None if the run is too short to have a course."""
        run = timeline.run
        if len(run.iterations) >= _FEWEST_PARTS:
            size = np.array([record.merged for record in run.iterations])
            own = {
                name: column[: len(size)]
                for name, column in timeline.by_period.columns(periods.TRAINING).items()
            }
            course = Course("iteration", np.cumsum(size) - size + 1, size, **own)  # type: ignore[arg-type]
        elif self._steps >= _FEWEST_PARTS:
            start = np.arange(0, self._steps, self._steps_per_part)
            size = np.diff(start, append=self._steps)
            own = self._table.columns(slice(len(start))) | {"steps": size}
            course = Course("step", start + 1, size, **own)  # type: ignore[arg-type]
        else:
            return None
        course.changes = changes.find(course, timeline)
        return course
