"""Reads the contents of observations and other values, whatever they are made of."""

from __future__ import annotations

import dataclasses
import math
from collections import deque
from collections.abc import Hashable, Iterator, Mapping

import numpy as np

from envprobe.families.support.results import Value

SCALARS = (bool, int, str, bytes, type(None))
SEQUENCES = (list, tuple, deque)
NUMERIC_DTYPE_KINDS = "biuf"  # bool, signed, unsigned and float
_DEEPEST = 8


def freeze(value: Value, depth: int = 0) -> Hashable:
    """An immutable copy that compares by content, with NaN equal to itself."""
    if isinstance(value, (np.ndarray, np.generic)):
        if value.dtype.hasobject:
            return freeze(value.tolist(), depth + 1)
        if isinstance(value, np.generic):
            return freeze(value.item(), depth + 1) if depth < _DEEPEST else None
        return value.shape, value.tobytes()
    if isinstance(value, SCALARS):
        return value
    if isinstance(value, float):
        return "nan" if math.isnan(value) else value
    if depth < _DEEPEST:
        if isinstance(value, Mapping):
            return frozenset((key, freeze(item, depth + 1)) for key, item in value.items())
        if isinstance(value, SEQUENCES):
            return tuple([freeze(item, depth + 1) for item in value])
        if isinstance(value, (set, frozenset)):
            return frozenset(freeze(item, depth + 1) for item in value)
        if _is_array_like(value):
            return freeze(as_array(value), depth + 1)
        if dataclasses.is_dataclass(value):
            return freeze(getattr(value, "__dict__", None), depth + 1)
    return type(value).__name__


def as_array(value: Value) -> np.ndarray:
    """The value as a NumPy array, even if it is a tensor on a GPU."""
    if type(value) is not np.ndarray and hasattr(value, "detach"):
        value = value.detach().cpu().numpy()
    return np.asarray(value)


def leaves_in(value: Value, path: str, depth: int = 0) -> Iterator[tuple[str, Value]]:
    """What nested dicts and sequences hold, each with the expression that reaches it."""
    if _is_array_like(value) or not isinstance(value, (Mapping, *SEQUENCES)):
        yield path, value
    elif depth < _DEEPEST:
        items = value.items() if isinstance(value, Mapping) else enumerate(value)
        for key, item in items:
            yield from leaves_in(item, f"{path}[{key!r}]", depth + 1)


def arrays_in(value: Value, path: str = "obs") -> Iterator[tuple[str, np.ndarray]]:
    """The same for the numbers in a value, as arrays."""
    for inner_path, leaf in leaves_in(value, path):
        if isinstance(leaf, (bool, int, float)) or _is_array_like(leaf):
            array = as_array(leaf)
            if array.dtype.kind in NUMERIC_DTYPE_KINDS:
                yield inner_path, array


def numbers_in(value: Value) -> np.ndarray:
    """A copy of all numbers in a value, in one row."""
    return np.concatenate([[], *(array.ravel() for _, array in arrays_in(value))])


def distance(one: np.ndarray, other: np.ndarray) -> float:
    """The largest difference between two rows of numbers. Infinite if their lengths differ."""
    if one.shape != other.shape:
        return math.inf
    return float(np.abs(np.nan_to_num(one) / 2 - np.nan_to_num(other) / 2).max(initial=0)) * 2


def first_index(mask: np.ndarray) -> tuple[int, ...]:
    """The index of the first true element."""
    return tuple(map(int, np.unravel_index(int(mask.argmax()), mask.shape)))


def show_element(path: str, array: np.ndarray, index: tuple[int, ...], digits: int = 7) -> str:
    """Text such as `obs[2] = 1.5`."""
    subscript = f"[{', '.join(map(str, index))}]" if index else ""
    return f"{path}{subscript} = {array[index]:.{digits}g}"


def first_non_finite(value: Value, path: str) -> str | None:
    """Text such as `obs[2] = nan`, or None if every number in the value is finite."""
    for inner_path, array in arrays_in(value, path):
        if array.dtype.kind == "f":
            is_finite = np.isfinite(array)
            if not is_finite.all():
                return show_element(inner_path, array, first_index(~is_finite))
    return None


def _is_array_like(value: object) -> bool:
    return hasattr(type(value), "__array__")
