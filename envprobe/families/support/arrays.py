"""Handles NumPy arrays and torch tensors alike, and never waits for a GPU."""

from __future__ import annotations

from collections.abc import Mapping

from envprobe.families.support.results import Value


def is_on_device(values: Value) -> bool:
    """True for a tensor that is not in the CPU's memory, so that reading it means waiting."""
    return getattr(values, "is_cpu", True) is False


def as_array(values: Value) -> Value:
    """A NumPy array of the values, unless they are a tensor on a device, which stays there."""
    import numpy as np

    if type(values) is np.ndarray:
        return values
    if not hasattr(values, "detach"):
        return np.asarray(values)
    if values.requires_grad:
        values = values.detach()
    if not values.is_cpu:
        return values
    try:
        return values.numpy()
    except TypeError:  # NumPy has no bfloat16
        return values.float().numpy()


def first_array(values: Value) -> Value:
    """The first part of dicts, lists and tuples that may be nested."""
    while isinstance(values, (Mapping, list, tuple)) and len(values):
        values = next(iter(values.values() if isinstance(values, Mapping) else values))
    return values


def shape_of(values: Value) -> tuple[int, ...]:
    """The shape of an array, or the length of a list. Anything else has none."""
    if isinstance(values, (list, tuple)):
        return (len(values),)
    return tuple(getattr(values, "shape", None) or ())


def type_name(values: Value) -> str:
    """The name of the type of an array's or a list's values, such as "torch.bool" or "float"."""
    if isinstance(values, (list, tuple)) and values:
        return type_name(values[0])
    return str(getattr(values, "dtype", type(values).__name__))
