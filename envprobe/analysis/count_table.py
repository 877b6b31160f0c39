"""A table of counts, with a row for each instance or for each period."""

from __future__ import annotations

import math

import numpy as np

from envprobe.analysis.arrays import count_into_cells, group_starts, grown
from envprobe.model import flags
from envprobe.model.law import ENDLESS
from envprobe.model.summary import Lengths
from envprobe.model.trace import Counts, Returns

# The column of a call is its RESET or STEP flag, or this for a call that is not counted.
UNCOUNTED_COLUMN = 0
_CALL_COLUMNS = 3


class CountTable:
    """The resets, steps, episodes, episode lengths and returns of each row."""

    def __init__(self) -> None:
        self.episodes = np.zeros(0, np.int64)
        self._calls = np.zeros((0, _CALL_COLUMNS), np.int64)
        self._summed_length = np.zeros(0, np.int64)
        self._shortest = np.zeros(0, np.int64)
        self._longest = np.zeros(0, np.int64)
        self._summed_return = np.zeros(0)
        self._least_return = np.zeros(0)
        self._most_return = np.zeros(0)

    def grow(self, rows: int) -> None:
        """Make room for so many rows."""
        self.episodes = grown(self.episodes, rows)
        self._calls = grown(self._calls, rows)
        self._summed_length = grown(self._summed_length, rows)
        self._shortest = grown(self._shortest, rows, ENDLESS)
        self._longest = grown(self._longest, rows)
        self._summed_return = grown(self._summed_return, rows)
        self._least_return = grown(self._least_return, rows, np.inf)
        self._most_return = grown(self._most_return, rows, -np.inf)

    @property
    def steps(self) -> np.ndarray:
        """The steps of each row."""
        return self._calls[:, flags.STEP]

    def add_calls(self, rows: np.ndarray, columns: np.ndarray) -> None:
        """Count one call for each pair of a row and a column."""
        count_into_cells(self._calls, rows, columns)

    def add_episodes(self, rows: np.ndarray, lengths: np.ndarray) -> None:
        """Count one finished episode for each pair of a row and a length."""
        # `at` is slow for each entry, so neighbours that have the same row are combined first.
        starts = group_starts(rows)
        group_rows = rows[starts]
        np.add.at(self.episodes, group_rows, np.diff(starts, append=len(rows)))
        np.add.at(self._summed_length, group_rows, np.add.reduceat(lengths, starts))
        np.minimum.at(self._shortest, group_rows, np.minimum.reduceat(lengths, starts))
        np.maximum.at(self._longest, group_rows, np.maximum.reduceat(lengths, starts))

    def add_returns(self, rows: np.ndarray, returns: np.ndarray) -> None:
        """Add the returns of those episodes."""
        starts = group_starts(rows)
        group_rows = rows[starts]
        with np.errstate(invalid="ignore"):  # a reward may be NaN or infinite
            np.add.at(self._summed_return, group_rows, np.add.reduceat(returns, starts))
            np.minimum.at(self._least_return, group_rows, np.minimum.reduceat(returns, starts))
            np.maximum.at(self._most_return, group_rows, np.maximum.reduceat(returns, starts))

    def returns(self, rows: int | slice) -> Returns:
        """The returns of the episodes that ended in one row, or in several."""
        if isinstance(rows, int):  # as in `counts`
            episodes, total = self.episodes.item(rows), self._summed_return.item(rows)
            if not episodes or not math.isfinite(total):
                return Returns()
            return Returns.of(self._least_return[rows], total / episodes, self._most_return[rows])
        episodes, sums = self.counts(rows).episodes, self._summed_return[rows]
        if not episodes or not np.isfinite(sums).all():
            return Returns()
        least, most = self._least_return[rows].min(), self._most_return[rows].max()
        return Returns.of(least, sums.sum() / episodes, most)

    def columns(self, rows: slice) -> dict[str, np.ndarray]:
        """The values of these rows, by the names that a Course has for them."""
        return {
            "steps": self.steps[rows],
            "resets": self._calls[rows, flags.RESET],
            "episodes": self.episodes[rows],
            "summed_length": self._summed_length[rows],
            "summed_return": self._summed_return[rows],
            "shortest": self._shortest[rows],
            "longest": self._longest[rows],
        }

    def halve(self) -> None:
        """Merge each pair of rows, and leave the later half empty. There must be an even number."""
        for array, merge, fill in (
            (self.episodes, np.add, 0),
            (self._calls, np.add, 0),
            (self._summed_length, np.add, 0),
            (self._shortest, np.minimum, ENDLESS),
            (self._longest, np.maximum, 0),
            (self._summed_return, np.add, 0),
            (self._least_return, np.minimum, np.inf),
            (self._most_return, np.maximum, -np.inf),
        ):
            with np.errstate(invalid="ignore"):
                merged = merge(array[::2], array[1::2])
            array[: len(merged)], array[len(merged) :] = merged, fill

    def counts(self, rows: int | slice) -> Counts:
        """The counts of one row, or the sum over several."""
        if isinstance(rows, int):  # a tree search leaves a million rows, and `sum` is slow
            calls = self._calls[rows].tolist()
            return Counts(calls[flags.RESET], calls[flags.STEP], self.episodes.item(rows))
        return Counts(
            resets=int(self._calls[rows, flags.RESET].sum()),
            steps=int(self._calls[rows, flags.STEP].sum()),
            episodes=int(self.episodes[rows].sum()),
        )

    def lengths(self, rows: int | slice) -> Lengths:
        """The lengths of the episodes that ended in one row, or in several."""
        episodes = self.counts(rows).episodes
        if not episodes:
            return Lengths()
        if isinstance(rows, int):
            mean = self._summed_length.item(rows) / episodes
            return Lengths(self._shortest.item(rows), mean, self._longest.item(rows))
        return Lengths(
            min=int(self._shortest[rows].min()),
            mean=int(self._summed_length[rows].sum()) / episodes,
            max=int(self._longest[rows].max()),
        )
