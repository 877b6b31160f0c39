"""Decides which iterations share a row of the report, so that a run of any length has few rows.

An off-policy trainer may have an iteration for each step. Events are stamped with their row.
"""

from __future__ import annotations

import time

from envprobe.model import messages
from envprobe.model.trace import ROWS_OF_ONE_ITERATION

_ROWS_OF_EACH_SIZE = 250


def capacity(number: int) -> int:
    """How many iterations the row of this number may hold. Past the first rows, ever more."""
    if number <= ROWS_OF_ONE_ITERATION:
        return 1
    return 2 << min((number - ROWS_OF_ONE_ITERATION - 1) // _ROWS_OF_EACH_SIZE, 62)


class Row:
    """The row that this process's trainer is in."""

    def __init__(self, number: int, capacity: int = 1) -> None:
        self.number, self._capacity = number, capacity
        self._started = time.monotonic()
        self.iterations = 1  # that have begun
        self.unsent: messages.IterationEnded | None = None  # while the row has room

    @property
    def has_room(self) -> bool:
        """True if the next iteration may join it."""
        return self.iterations < self._capacity

    def end(self, number: int, in_trainer: bool, reported: dict[str, float]) -> None:
        """Prepare the message that says that the row's latest iteration has ended."""
        seconds = time.monotonic() - self._started
        if self.iterations > 1:  # what the trainer reported is of the last one alone
            reported = {}
        self.unsent = messages.IterationEnded(
            number, in_trainer, seconds, reported, self.iterations
        )
