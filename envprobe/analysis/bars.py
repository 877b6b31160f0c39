"""Collects the bars of the HTML timeline, and merges neighbours when there are too many."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from envprobe.model.lanes import BAR

_MOST_BARS = 400_000

# How each field of several bars becomes that of the one bar which replaces them.
_MERGE_BY: dict[str, np.ufunc] = {
    "lane": np.maximum,
    "end": np.maximum,
    "steps": np.add,
    "resets": np.add,
    "episodes": np.add,
    "longest": np.maximum,
    "endings": np.bitwise_or,
    "causes": np.bitwise_or,
}


class BarCollector:
    """Holds a bounded number of bars, by doubling `calls_per_bar` whenever there are more."""

    def __init__(self) -> None:
        self.calls_per_bar = 1
        self._merged = np.zeros(0, BAR)
        self._recent: list[np.ndarray] = []

    def add(self, columns: Mapping[str, np.ndarray]) -> None:
        """Add bars, given as a column for each field of BAR, sorted by lane."""
        self._recent.append(_merge_sorted(columns, self.calls_per_bar))
        if sum(len(part) for part in self._recent) > _MOST_BARS // 2:
            self._merge_recent()

    def finish(self) -> np.ndarray:
        """All bars, by lane and then in order."""
        self._merge_recent()
        return self._merged

    def _merge_recent(self) -> None:
        bars = merge(np.concatenate([self._merged, *self._recent]), self.calls_per_bar)
        while len(bars) > _MOST_BARS:
            self.calls_per_bar *= 2
            bars = merge(bars, self.calls_per_bar)
        self._merged = bars
        self._recent = []


def merge(bars: np.ndarray, calls_per_bar: int) -> np.ndarray:
    """Cut each lane into blocks of so many calls, and merge the bars that end in one block."""
    order = np.argsort(bars["lane"], kind="stable")
    return _merge_sorted({name: bars[name].take(order) for name in _MERGE_BY}, calls_per_bar)


def _merge_sorted(columns: Mapping[str, np.ndarray], calls_per_bar: int) -> np.ndarray:
    lane = columns["lane"]
    begins_a_bar = np.ones(len(lane), bool)
    if calls_per_bar > 1:
        block = (columns["end"] - 1) // calls_per_bar
        begins_a_bar[1:] = (lane[1:] != lane[:-1]) | (block[1:] != block[:-1])
    starts = np.flatnonzero(begins_a_bar)
    bars = np.zeros(len(starts), BAR)
    for name, merge_by in _MERGE_BY.items():
        bars[name] = merge_by.reduceat(columns[name], starts)
    return bars
