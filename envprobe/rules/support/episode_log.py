"""Keeps the lengths, ends and observations of episodes, for the rules on how episodes end."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

import numpy as np

from envprobe.families.support.results import Value
from envprobe.rules.support import contents

_MOST_NUMBERS = 8_000_000
_LARGEST_ARRAY = 2048  # of a larger one, only sums are kept
_SUMS_PER_ARRAY = 64


class EpisodeLog:
    """The lengths and ends of whole episodes, with the observations of the first ones."""

    def __init__(self) -> None:
        self.lengths: list[int] = []
        self.endings: Counter[tuple[int, int]] = Counter()  # by length and done flags
        # For each episode, an array with a row for each observation that was acted on.
        self.observations: list[np.ndarray] = []
        self._rows: list[np.ndarray] = []  # of the episode in progress
        self._room = _MOST_NUMBERS

    def begin(self, observation: Value, by_agent: bool = False) -> None:
        """Start an episode, with its reset's observation."""
        self._rows = []
        self.add(observation, by_agent)

    def add(self, observation: Value, by_agent: bool = False) -> None:
        """Add a step's observation. Of a dict `by_agent`, the first agent's is kept."""
        if self._room <= 0:
            return
        if by_agent and isinstance(observation, Mapping):
            observation = next(iter(observation.values()), None)
        row = _as_row(observation)
        self._rows.append(row)
        self._room -= row.size + 1

    def end(self, length: int, ending: int) -> None:
        """End the episode with these done flags."""
        self.lengths.append(length)
        self.endings[length, ending] += 1
        rows, self._rows = self._rows[:length], []
        if len(rows) == length and len({row.size for row in rows}) == 1:
            self.observations.append(np.array(rows))


def _as_row(observation: Value) -> np.ndarray:
    is_array = type(observation) is np.ndarray
    if is_array and observation.dtype.kind in contents.NUMERIC_DTYPE_KINDS:  # the usual case
        return _shortened(observation.ravel()).astype(np.float32)
    parts = [_shortened(array.ravel()) for _, array in contents.arrays_in(observation)]
    return np.concatenate(parts, dtype=np.float32) if parts else np.zeros(0, np.float32)


def _shortened(numbers: np.ndarray) -> np.ndarray:
    if numbers.size <= _LARGEST_ARRAY:
        return numbers
    # Sums of blocks still show a progress bar, or a plane that holds the time.
    blocks = np.array_split(numbers, _SUMS_PER_ARRAY)
    return np.array([block.sum(dtype=float) for block in blocks])
