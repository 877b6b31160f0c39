"""Decides why each reset happened, from who called it and what came before."""

from __future__ import annotations

import typing
from dataclasses import dataclass

import numpy as np

from envprobe.analysis import boundaries, periods
from envprobe.analysis.arrays import has_any
from envprobe.analysis.boundaries import Boundaries
from envprobe.model.summary import Cause
from envprobe.model.trace import EventChunk, Origin, OriginKind

CAUSES: tuple[Cause, ...] = typing.get_args(Cause)


@dataclass(frozen=True)
class ResetCauses:
    """Two columns, with a row for each reset among a chunk's boundaries."""

    cause: np.ndarray  # an index into CAUSES
    origin: np.ndarray  # an index into Run.origins


def of_resets(found: Boundaries, chunk: EventChunk, origins: list[Origin]) -> ResetCauses:
    """Give each reset among the boundaries its cause."""
    rows = found.resets
    origin = chunk["detail"].take(found.position.take(rows))
    period, previous = found.period.take(rows), found.previous.take(rows)

    def comes_from(kind: OriginKind) -> np.ndarray:
        return np.array([each.kind == kind for each in origins], bool).take(origin)

    had_no_step = found.steps.take(rows) == 0
    was_never_called = had_no_step & (previous == boundaries.NONE)
    was_last_called_in_setup = found.last_period.take(rows) < periods.FIRST_AFTER_SETUP
    is_first_after_setup = was_last_called_in_setup & (period >= periods.FIRST_AFTER_SETUP)
    # Where several causes fit, the first one listed is taken.
    fits: dict[Cause, np.ndarray] = {
        "pre_check": comes_from("pre-check"),
        "evaluation": has_any(period, periods.EVALUATION),
        "user": comes_from("user"),
        "episode_ended": had_no_step & (previous == boundaries.DONE),
        "first_use": was_never_called | is_first_after_setup,
        "new_round": comes_from("round"),
    }
    cause = np.select(list(fits.values()), [_index(name) for name in fits], _index("trainer"))
    return ResetCauses(cause, origin)


def _index(cause: Cause) -> np.uint8:
    return np.uint8(CAUSES.index(cause))
