"""Packs a batched call into the body of a block: see runfolder/layout.py."""

from __future__ import annotations

import struct
from typing import TYPE_CHECKING

from envprobe.families.support.arrays import as_array
from envprobe.families.support.results import Value
from envprobe.runfolder import layout

if TYPE_CHECKING:
    import numpy as np

# What these functions raise for values that do not have a row for each lane.
WRONG_SHAPE = (TypeError, ValueError, LookupError, RuntimeError, struct.error)


def step_body(rows: int, reward: Value, terminated: Value, truncated: Value) -> bytes:
    """The rewards and the two done flags of so many lanes."""
    return b"".join((_rewards(reward, rows), _flags(terminated, rows), _flags(truncated, rows)))


def some_lanes_body(
    lanes: Value, reward: Value, terminated: Value, truncated: Value, restarts: Value
) -> bytes:
    """The same for the lanes with these indexes, and whether each row began an episode."""
    rows = len(lanes)
    indexes: bytes = as_array(lanes).reshape(rows).astype("<u4").tobytes()
    return indexes + step_body(rows, reward, terminated, truncated) + _flags(restarts, rows)


def reset_body(lanes: int, seed: Value, chosen: Value = None, returned: Value = None) -> bytes:
    """The seed of each lane, and whether it was reset.

    `chosen` is a mask or indexes, and None for all. `returned` holds the indexes of the lanes whose
    first observation the reset gave, and is None if it gave them all.
    """
    import numpy as np

    states = np.zeros(lanes, np.uint8)
    states[_as_index(chosen)] = layout.LANE_RESET
    if returned is not None:
        is_awaited = states != 0
        is_awaited[_as_index(returned)] = False
        states[is_awaited] = layout.LANE_RESET_AND_AWAITED
    return _seeds(seed, lanes) + states.tobytes()


def _as_index(chosen: Value) -> np.ndarray | slice:
    if chosen is None or isinstance(chosen, slice):
        return chosen or slice(None)
    array: np.ndarray = as_array(chosen).reshape(-1)
    return array if array.dtype == bool else array.astype(int)


def _seeds(seed: Value, lanes: int) -> bytes:
    """What is no whole number, or no list with one for each lane, is recorded as no seed."""
    seeds = seed.tolist() if hasattr(seed, "tolist") else seed
    if isinstance(seeds, (list, tuple)) and len(seeds) == lanes:
        return b"".join(map(_seed, seeds))
    return _seed(seeds) * lanes


def _seed(seed: Value) -> bytes:
    return struct.pack("<q", int(seed) % 2**63 if hasattr(seed, "__index__") else -1)


def _flags(values: Value, rows: int) -> bytes:
    """A lane that has several flags, one for each agent, is done if all are set."""
    array: np.ndarray = as_array(values)
    if not array.ndim:
        return bytes([bool(array)]) * rows
    if array.size != rows:
        array = as_array(array.reshape(rows, -1).all(1))
    return array.astype("?", copy=False).tobytes()


def _rewards(values: Value, rows: int) -> bytes:
    """As for a single env, a vector of rewards is summed, and what is no number is NaN."""
    import numpy as np

    try:
        array: np.ndarray = as_array(values)
        if array.size == rows and array.dtype == "<f4":
            return array.tobytes()
        with np.errstate(all="ignore"):  # the user's setting may be to warn or to raise
            array = array.reshape(rows, -1).sum(1) if array.ndim else np.full(rows, array)
            return array.astype("<f4").tobytes()
    except (TypeError, ValueError):
        return np.full(rows, np.nan, "<f4").tobytes()
