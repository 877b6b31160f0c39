"""Separates the NaN that marks an unknown final observation from a NaN that is a fault."""

from __future__ import annotations

import numpy as np

from envprobe.families.support import arrays
from envprobe.families.support.results import Value
from envprobe.recording.calls import Call
from envprobe.rules.support import contents


def is_marked_missing(call: Call, observation: Value) -> bool:
    """Return whether the last step of a single env has marked its `observation` as unknown."""
    if not (call.ending and call.instance.family.marks_missing_with_nan):
        return False
    parts = [array for _, array in contents.arrays_in(observation) if array.dtype.kind == "f"]
    return bool(parts) and all(np.isnan(array).all() for array in parts)


def clear_markers(call: Call, array: np.ndarray) -> np.ndarray:
    """Return a batch's `array` with zeros in the rows that are marked as unknown."""
    family, outcome = call.instance.family, call.outcome
    if outcome is None or not family.marks_missing_with_nan or array.dtype.kind != "f":
        return array
    is_done = np.zeros(family.lanes(call.env), bool)
    if array.size % len(is_done):
        return array
    stepped = slice(None) if outcome.lanes is None else arrays.as_array(outcome.lanes)
    is_done[stepped] = arrays.as_array(outcome.terminated | outcome.truncated).reshape(-1)
    rows = array.reshape(len(is_done), array.size // len(is_done))
    is_marked = is_done & np.isnan(rows).all(axis=1)
    return np.where(is_marked[:, None], 0, rows).reshape(array.shape)
