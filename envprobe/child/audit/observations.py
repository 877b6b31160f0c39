"""Reads the numbers of an observation, and changes them so that a network's input shows it."""

from __future__ import annotations

import functools
import random
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from envprobe.families.support.results import Value

_MOST_COLUMNS = 512
_MARK_SIZE = 0.05  # of the range that a number has in the baseline


@dataclass
class Range:
    """The lowest and highest values of one part of the observations."""

    low: np.ndarray
    high: np.ndarray


@functools.cache
def some_columns(width: int) -> slice | list[int]:
    """All columns of a narrow row, and always the same ones of a wide row."""
    if width <= _MOST_COLUMNS:
        return slice(None)
    return sorted(random.Random(0).sample(range(width), _MOST_COLUMNS))


def parts_of(observation: Value, path: str = "") -> Iterator[tuple[str, np.ndarray]]:
    """Each array or number in the observation, with a name for its place."""
    if isinstance(observation, (dict, tuple)):
        items = observation.items() if isinstance(observation, dict) else enumerate(observation)
        for key, part in items:
            yield from parts_of(part, f"{path}/{key}")
        return
    is_tensor = hasattr(observation, "detach")
    array = np.asarray(observation.detach().cpu() if is_tensor else observation)
    if array.dtype.kind in "fiub":
        yield path, array


def flat(parts: list[tuple[str, np.ndarray]]) -> np.ndarray:
    """The numbers of those parts, as a network would get them."""
    rows = [array.ravel()[some_columns(array.size)] for _, array in parts]
    return np.concatenate(rows or [np.empty(0)], dtype=np.float32)


def widen(ranges: dict[str, Range], parts: list[tuple[str, np.ndarray]]) -> None:
    """Have the ranges include this observation."""
    for path, array in parts:
        known = ranges.get(path)
        if known is None or known.low.shape != array.shape:
            ranges[path] = Range(array.copy(), array.copy())
        else:
            np.minimum(known.low, array, out=known.low)
            np.maximum(known.high, array, out=known.high)


class Marker:
    """Hands out copies of the observations, some of them changed."""

    def __init__(self, ranges: dict[str, Range]) -> None:
        self._ranges = ranges
        self._copies: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def copy_of(self, observation: Value, mark: int | None, path: str = "") -> Value:
        """With a `mark`, the copy is changed, and alike for the same mark."""
        if isinstance(observation, dict):
            return {k: self.copy_of(part, mark, f"{path}/{k}") for k, part in observation.items()}
        if isinstance(observation, tuple):
            parts = enumerate(observation)
            return tuple(self.copy_of(part, mark, f"{path}/{k}") for k, part in parts)
        if path not in self._ranges or hasattr(observation, "detach"):
            return observation
        values = np.asarray(observation)
        if mark is not None:
            values = _changed(values, self._ranges[path], mark)
        if not isinstance(observation, np.ndarray):
            return type(observation)(values.tolist())
        # An env that reuses its array must seem to do so still. It is held, to keep its address.
        address = observation.__array_interface__["data"][0]
        _, copy = self._copies.setdefault(address, (observation, np.empty_like(observation)))
        copy[...] = values
        return copy


def _changed(values: np.ndarray, seen: Range, mark: int) -> np.ndarray:
    if values.dtype.kind == "f":
        # Small and with random signs, so that a running mean hardly moves.
        signs = np.random.default_rng(mark).choice([-1, 1], values.shape)
        size = _MARK_SIZE * np.where(seen.high > seen.low, seen.high - seen.low, 1)
        return np.asarray(values + signs * size, values.dtype)
    if values.dtype == np.uint8 and values.size > _MOST_COLUMNS:  # an image
        return np.asarray(values ^ 128)
    return np.where(values == seen.low, seen.high, seen.low)  # a value that is known to be valid
