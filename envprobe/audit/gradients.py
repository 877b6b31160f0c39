"""Compares the gradient of each row in a rerun with the baseline's."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from envprobe.audit.learner import Effect
from envprobe.audit.naming import UNKNOWN, Names
from envprobe.model.audit import LayerCall, Recording

# Of a row's gradient. Terms that cancel, as in GAE with lambda 1, leave a hundredth of this.
_LEAST_CHANGE = 2e-5


class TrainedRows:
    """The rows that have got a gradient in the baseline. Each attribute is an array by row."""

    def __init__(self, baseline: Recording, names: Names) -> None:
        self._calls = _trained_calls(baseline)
        pairs = zip(baseline.calls, names, strict=True)
        sizes = [len(call.inputs) for call in self._calls]
        self.name = np.concatenate([rows for call, rows in pairs if call.gradients is not None])
        self.layer = np.repeat([call.layer for call in self._calls], sizes)
        self.update = np.repeat([call.update for call in self._calls], sizes)
        self._gradients = _gradients_of(self._calls)
        size = np.linalg.norm(self._gradients, axis=1)
        self.is_named = self.name != UNKNOWN
        self.is_masked = ~(size > 0)  # or not a number
        self._scale = size.copy()
        for layer in np.unique(self.layer[~self.is_masked]):
            rows = self.layer == layer
            self._scale[rows] += np.median(size[rows & ~self.is_masked])

    def differences(self, rerun: Recording) -> np.ndarray:
        """By row, the rerun's gradient minus the baseline's. NaN where it had another input."""
        found = np.full_like(self._gradients, np.nan)
        start = 0
        for call, other in zip(self._calls, _trained_calls(rerun), strict=False):
            if (call.layer, call.inputs.shape) != (other.layer, other.inputs.shape):
                break
            rows = slice(start, start + len(call.inputs))
            is_same = (call.inputs == other.inputs).all(1, keepdims=True)
            found[rows] = np.where(is_same, other.gradients - self._gradients[rows], np.nan)
            start = rows.stop
        return found

    def effect(self, differences: np.ndarray, rows: np.ndarray, steps: Iterable[int]) -> Effect:
        """Which of the steps have moved, judged by the rows of the mask `rows`."""
        size = np.linalg.norm(differences, axis=1)
        tested = rows & np.isin(self.name, list(steps)) & ~self.is_masked & ~np.isnan(size)
        moved = tested & (size > _LEAST_CHANGE * self._scale)
        return Effect(frozenset(self.name[tested].tolist()), frozenset(self.name[moved].tolist()))


def are_same(first: Recording, second: Recording) -> bool:
    """True if every layer got the same inputs and gradients in both, bit for bit."""
    if len(first.calls) != len(second.calls):
        return False
    return all(map(_is_same_call, first.calls, second.calls))


def _is_same_call(first: LayerCall, second: LayerCall) -> bool:
    pairs = [(first.inputs, second.inputs), (first.gradients, second.gradients)]
    return all(np.asarray(a).tobytes() == np.asarray(b).tobytes() for a, b in pairs)


def _trained_calls(recording: Recording) -> list[LayerCall]:
    return [call for call in recording.calls if call.gradients is not None]


def _gradients_of(calls: list[LayerCall]) -> np.ndarray:
    return np.concatenate([call.gradients for call in calls if call.gradients is not None])
