"""Finds the sudden changes in a run's episodes. What learning changes bit by bit is none."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from envprobe.analysis.timeline import Timeline
from envprobe.model.course import Change, Course

_WINDOW = 10  # parts on each side of a change, of those in which an episode ended
_FEWEST_PARTS = 3  # near the start or the end of the run
_FEWEST_EPISODES = 8
_LEAST_FACTOR = 2  # between the nearest values on the two sides
_TIMES_LONGEST_EPISODE = 3  # with no end for so long, episodes have stopped ending


class _Windows(NamedTuple):
    """For each place where a change may be, the values on one side of it."""

    low: np.ndarray
    high: np.ndarray
    is_enough: np.ndarray


def find(course: Course, timeline: Timeline) -> list[Change]:
    """The largest change in length, or else in return, and the end of all ends."""
    parts = np.flatnonzero(course.episodes)
    if not len(parts):
        return []
    episodes = course.episodes[parts]
    lengths, returns = (
        course.summed_length[parts] / episodes,
        course.summed_return[parts] / episodes,
    )
    change = _largest("length", lengths, parts, course, timeline, _jump_in_length)
    if change is None and np.isfinite(returns).all():
        change = _largest("return", returns, parts, course, timeline, _jump_in_return)
    found = [change] if change else []
    steps_of_each = course.steps[parts[-1] + 1 :].sum() / max(len(timeline.training_instances), 1)
    is_overdue = steps_of_each > _TIMES_LONGEST_EPISODE * course.longest.max()
    if is_overdue and episodes.sum() >= _FEWEST_EPISODES:
        found.append(Change("no_more_ends", int(parts[-1]) + 1, lasts=True))
    return found


def _jump_in_length(before: _Windows, after: _Windows) -> np.ndarray:
    """How large each is, or 0. A rise must also be more than the spread, as learning's is not."""
    drop, rise = before.low / after.high, after.low / before.high
    spread = np.maximum(before.high / before.low, after.high / after.low)
    jump = np.maximum(drop, np.where(rise > spread, rise, 0))
    return np.where(jump >= _LEAST_FACTOR, jump, 0)


def _jump_in_return(before: _Windows, after: _Windows) -> np.ndarray:
    """The same. Returns may have either sign, so these are differences."""
    jump = np.maximum(before.low - after.high, after.low - before.high)
    spread = np.maximum(before.high - before.low, after.high - after.low)
    size = np.abs([before.low, before.high, after.low, after.high]).max(axis=0)
    return np.where((jump > spread) & (jump >= size / _LEAST_FACTOR), jump, 0)


def _largest(
    kind: Literal["length", "return"],
    values: np.ndarray,
    parts: np.ndarray,
    course: Course,
    timeline: Timeline,
    jump_between: Callable[[_Windows, _Windows], np.ndarray],
) -> Change | None:
    """Each part is tried as the one between the two sides, since it may hold some of both."""
    episodes = course.episodes[parts]
    before = _windows_before(values, episodes)
    after = _Windows(*(each[::-1] for each in _windows_before(values[::-1], episodes[::-1])))
    jumps = np.where(before.is_enough & after.is_enough, jump_between(before, after), 0)
    at = int(jumps.argmax())
    earlier, later = slice(max(at - _WINDOW, 0), at), slice(at + 1, at + 1 + _WINDOW)
    if not jumps[at] or _has_other_trainers(parts[earlier.start : later.stop], course, timeline):
        return None
    old, new = float(np.median(values[earlier])), float(np.median(values[later]))
    is_beyond = values < before.low[at] if new < old else values > before.high[at]
    is_nearer_new = abs(values[at] - new) < abs(values[at] - old)
    breaks_constant = before.low[at] == before.high[at] != values[at]
    first = at if is_nearer_new or breaks_constant else at + 1
    return Change(kind, int(parts[first]), old, new, lasts=bool(is_beyond[first:].all()))


def _windows_before(values: np.ndarray, episodes: np.ndarray) -> _Windows:
    def windows(array: np.ndarray, fill: float) -> np.ndarray:
        return sliding_window_view(np.append(np.full(_WINDOW, fill), array[:-1]), _WINDOW)

    has_parts = np.arange(len(values)) >= _FEWEST_PARTS
    is_enough = has_parts & (windows(episodes, 0).sum(axis=1) >= _FEWEST_EPISODES)
    filled = windows(values, values[0])
    return _Windows(filled.min(axis=1), filled.max(axis=1), is_enough)


def _has_other_trainers(parts: np.ndarray, course: Course, timeline: Timeline) -> bool:
    """Another trial, or other settings, may well give other episodes."""
    run = timeline.run
    if course.unit != "iteration":
        return bool(run.later_trainers)
    indexes = {run.iterations[part].trainer for part in parts.tolist()}
    trainers = [run.trainers[index] for index in indexes if index is not None]
    return any(each.values != trainers[0].values for each in trainers)
