"""Small NumPy operations that the passes over the events share."""

from __future__ import annotations

import numpy as np


def has_any(bits: np.ndarray, mask: int) -> np.ndarray:
    """True where at least one of the mask's bits is set."""
    return np.asarray((bits & mask) != 0)


def group_starts(values: np.ndarray) -> np.ndarray:
    """The index at which each group of equal neighbours begins: [0, 2] for [7, 7, 3]."""
    is_start = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=is_start[1:])
    return np.flatnonzero(is_start)


def group_stops(starts: np.ndarray, length: int) -> np.ndarray:
    """The index just past each group, given the groups' starts in an array of this length."""
    return np.append(starts, length)[1:]


def grown(array: np.ndarray, rows: int, fill: float = 0) -> np.ndarray:
    """The array, with rows of `fill` added if it has fewer than `rows`."""
    if len(array) >= rows:
        return array
    larger = np.full((rows, *array.shape[1:]), fill, array.dtype)
    larger[: len(array)] = array
    return larger


def count_into(counts: np.ndarray, indexes: np.ndarray) -> None:
    """Add 1 to `counts` at each index, as often as the index occurs."""
    occurrences = np.bincount(indexes)
    counts[: len(occurrences)] += occurrences


def count_into_cells(table: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> None:
    """Add 1 to the table at each pair of a row and a column."""
    count_into(table.ravel(), rows * table.shape[1] + columns)


def count_values(values: np.ndarray) -> dict[int, int]:
    """How often each value occurs. The values are whole numbers, and none is negative."""
    if values.max(initial=0) < len(values):  # for small values, counting is faster than sorting
        counts = np.bincount(values)
        distinct = np.flatnonzero(counts)
        counts = counts[distinct]
    else:
        distinct, counts = np.unique(values, return_counts=True)
    return dict(zip(distinct.tolist(), counts.tolist(), strict=True))
