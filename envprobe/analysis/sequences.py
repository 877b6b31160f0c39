"""Keeps values, such as episode lengths, in the order in which each instance had them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from envprobe.analysis import periods
from envprobe.analysis.arrays import group_starts, group_stops
from envprobe.model.trace import Run

# So that the report on a long run comes soon, its law is checked on its first iterations.
STEPS_FOR_LAW_OF_WATCHED_RUN = 200_000
_MOST_VALUES = 2_000_000
_KEYS_PER_INSTANCE = 2  # training, and evaluation


class InstanceUse(NamedTuple):
    """An instance in training, or in evaluation. Each use has a sequence of its own."""

    instance: int
    evaluation: bool


class Sequences:
    """Collects values up to a limit, and then groups them."""

    def __init__(self) -> None:
        self._keys: list[np.ndarray] = []  # an InstanceUse as one number, which can be sorted
        self._values: list[np.ndarray] = []
        self._count = 0
        self.is_whole = True  # false once values have been dropped for the limit

    def add(self, run: Run, instance: np.ndarray, period: np.ndarray, values: np.ndarray) -> None:
        """Append each value to the sequence of its instance."""
        if self._count >= (2 * STEPS_FOR_LAW_OF_WATCHED_RUN if run.is_watched else _MOST_VALUES):
            self.is_whole = self.is_whole and not len(values)
        elif len(values):
            self._count += len(values)
            evaluation = period & periods.EVALUATION
            self._keys.append(instance.astype(np.int64) * _KEYS_PER_INSTANCE + evaluation)
            self._values.append(values)

    def grouped(self) -> dict[InstanceUse, np.ndarray]:
        """The sequences, sorted by instance."""
        if not self._values:
            return {}
        keys = np.concatenate(self._keys)
        order = np.argsort(keys, kind="stable")
        keys = keys[order]
        values = np.concatenate(self._values)[order]
        starts = group_starts(keys)
        sequences = {}
        for start, stop in zip(starts, group_stops(starts, len(keys)), strict=True):
            instance, evaluation = divmod(int(keys[start]), _KEYS_PER_INSTANCE)
            sequences[InstanceUse(instance, bool(evaluation))] = values[start:stop]
        return sequences
