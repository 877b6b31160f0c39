"""Builds dataclasses from JSON, checking every type, since a trace may come from a stranger.

The user's processes decode their Job with this, so it cannot rest on a validation library.
"""

from __future__ import annotations

import dataclasses
import functools
import types
import typing
from typing import Any, Literal, TypeVar

T = TypeVar("T")
_LARGEST_INTEGER = 2**63


class ShapeError(ValueError):
    """The data does not have the shape of the dataclass."""


def decode(kind: type[T], data: object) -> T:
    """Build a `kind` from parsed JSON, or raise ShapeError.

    Fields that `kind` lacks are ignored, so that a format can grow within one version.
    """
    return typing.cast(T, _decode(kind, data, kind.__name__))


def _decode(kind: Any, data: object, where: str) -> object:
    if type(data) is int and kind in (int, float):
        if abs(data) < _LARGEST_INTEGER:
            return data
    elif kind is Any or type(data) is kind:
        return data
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin is Literal:  # only the type is checked, since a later release may add a choice
        return _decode(type(arguments[0]), data, where)
    if origin in (types.UnionType, typing.Union):  # always written as `X | None`
        return None if data is None else _decode(arguments[0], data, where)
    if origin in (list, tuple) and isinstance(data, list):
        return origin(_decode(arguments[0], item, where) for item in data)
    if origin is dict and isinstance(data, dict):
        return {key: _decode(arguments[1], item, where) for key, item in data.items()}
    if isinstance(kind, type) and dataclasses.is_dataclass(kind) and isinstance(data, dict):
        return _decode_dataclass(kind, data, where)
    raise ShapeError(f"{where} has the wrong type")


def _decode_dataclass(kind: type, data: dict[str, object], where: str) -> object:
    fields = {
        name: _decode(field_type, data[name], f"{where}.{name}")
        for name, field_type in _field_types(kind).items()
        if name in data
    }
    try:
        return kind(**fields)
    except TypeError:
        raise ShapeError(f"{where} lacks a field") from None


@functools.cache
def _field_types(kind: type) -> dict[str, object]:
    return typing.get_type_hints(kind)
