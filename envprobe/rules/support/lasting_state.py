"""Tells state that is meant to outlive an episode from a leftover, by how it behaves."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from envprobe.child.probes.leftover_causes import Cause, Course

_SMALL = 0.05  # a difference in an observation or a reward
_FADING = 4  # how many times less an episode weighs in statistics after a long life


def purpose_of(cause: Cause) -> str | None:
    """What the state seems to be for, in a few words. None for a leftover."""
    if cause.goes_on_with_inner_game:
        return "a game that goes on over several episodes"
    if cause.is_drawn_by_some_resets:  # a part of the map that only some resets make anew
        return None
    if cause.follows_from_resets:
        return None if _piles_up(cause) else "a rotation of levels, or a curriculum"
    courses = cause.courses
    if courses and all(_moves_between_episodes(each, cause) for each in courses):
        return "a curriculum"
    if _cuts_episodes_short(cause):  # a step counter that is never reset
        return None
    if courses and all(map(_drifts, courses)) and _is_slow(cause):
        return "a schedule"
    if not courses or any(each.changes_in_steps for each in courses):
        new, old = cause.weights_of_last_episode
        if 0 < old * _FADING < new < float("inf"):
            return "running normalisation"
    return None


def _piles_up(cause: Cause) -> bool:
    """True if each reset adds to a container, or to an engine whose numbers then move a little."""
    fresh, used = cause.fresh.starts[0].sizes, cause.used.starts[0].sizes
    if any(used.get(label, 0) > fresh.get(label, 0) for label in cause.at_fault):
        return True
    return not cause.at_fault and cause.size < _SMALL


def _moves_between_episodes(course: Course, cause: Cause) -> bool:
    """True for a level that follows how episodes ended, or for a record of those ends."""
    if course.changes_in_steps:
        return False
    if course.is_number:
        return _drifts(course) or cause.took_long_use
    return _drifts(course) and not course.changes_in_resets


def _drifts(course: Course) -> bool:
    """True if it moves bit by bit. What one episode sets by itself jumps over its whole range."""
    values = course.at_starts
    largest_move = max((abs(new - old) for old, new in itertools.pairwise(values)), default=0)
    return 0 < largest_move <= (max(values) - min(values)) / 2


def _cuts_episodes_short(cause: Cause) -> bool:
    if cause.fresh.difference(cause.used).part == "flags":
        return True
    (_, *fresh_steps), (_, *used_steps) = cause.fresh.episodes[0], cause.used.episodes[0]
    return len(used_steps) <= 1 < len(fresh_steps)


def _is_slow(cause: Cause) -> bool:
    """True if a few episodes change little, or if only a clock that has run for long does."""
    if cause.took_long_use:
        return all(each.changes_in_steps == each.steps for each in cause.courses)
    return cause.size < _SMALL
