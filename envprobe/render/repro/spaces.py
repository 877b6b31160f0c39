"""Writes a space, and a value in it, as Python source.

A trace may be a stranger's, so only numbers, known names and quoted text reach the source.
"""

from __future__ import annotations

import math
import re

import numpy as np

from envprobe.model import repro
from envprobe.model.env_facts import SpaceData

_DTYPE = re.compile(r"(u?int|float)(8|16|32|64)|bool")


def space_source(space: SpaceData) -> str:
    """An expression that makes the space."""
    match space.kind:
        case "Tuple":
            return f"spaces.Tuple([{', '.join(map(space_source, space.parts))}])"
        case "Dict":
            # From a list, since Gymnasium sorts the keys of a dict.
            pairs = (
                f"({name!a}, {space_source(part)})"
                for name, part in zip(space.names, space.parts, strict=True)
            )
            return f"spaces.Dict([{', '.join(pairs)}])"
        case "Box":
            low = _array(space, [-math.inf if each is None else each for each in space.low])
            high = _array(space, [math.inf if each is None else each for each in space.high])
            return f"spaces.Box({low}, {high}, {tuple(space.shape)}, {_dtype(space)})"
        case "MultiBinary":
            return f"spaces.MultiBinary({space.shape[0] if len(space.shape) == 1 else space.shape})"
        case "Discrete" | "MultiDiscrete":
            starts = [each or 0 for each in space.low]
            sizes = [
                (high or 0) - start + 1 for start, high in zip(starts, space.high, strict=True)
            ]
            start = f", start={_whole_array(space, starts)}" if any(starts) else ""
            return f"spaces.{space.kind}({_whole_array(space, sizes)}{start})"
    raise repro.refusal("the env has a space of an unknown kind")


def value_source(space: SpaceData) -> str:
    """An expression for the value in the space that is nearest to zero."""
    if space.kind == "Tuple":
        return f"({''.join(f'{value_source(part)}, ' for part in space.parts)})"
    if space.kind == "Dict":
        pairs = (
            f"{name!a}: {value_source(part)}"
            for name, part in zip(space.names, space.parts, strict=True)
        )
        return f"{{{', '.join(pairs)}}}"
    count = max(len(space.low), len(space.high))
    lows, highs = (each if len(each) == count else each * count for each in (space.low, space.high))
    values = [
        min(max(low or 0, 0), math.inf if high is None else high)
        for low, high in zip(lows, highs, strict=True)
    ]
    if space.kind == "Discrete":
        return _number(values[0])
    if len(set(values)) <= 1:
        return (
            f"np.full({tuple(space.shape)}, {_number(values[0] if values else 0)}, {_dtype(space)})"
        )
    return _array(space, values)


def _dtype(space: SpaceData) -> str:
    if not _DTYPE.fullmatch(space.dtype or ""):
        raise repro.refusal("the env has a space of an unknown dtype")
    return "np.bool_" if space.dtype == "bool" else f"np.{space.dtype}"


def _number(value: float) -> str:
    if math.isinf(value):
        return "np.inf" if value > 0 else "-np.inf"
    return str(int(value)) if float(value).is_integer() and abs(value) <= 2**53 else repr(value)


def _array(space: SpaceData, values: list[float]) -> str:
    """One number stands for all elements."""
    if len(values) == 1:
        return _number(values[0])
    if space.dtype == "float32":  # with no more digits than it has
        with np.errstate(over="ignore"):
            values = [float(str(np.float32(each))) for each in values]
    source = f"np.array([{', '.join(map(_number, values))}], {_dtype(space)})"
    return source if len(space.shape) == 1 else f"{source}.reshape({tuple(space.shape)})"


def _whole_array(space: SpaceData, values: list[float]) -> str:
    return f"[{_number(values[0])}]" if space.shape == [1] else _array(space, values)
