"""Recognises the standard spaces without importing them."""

from __future__ import annotations

import functools

from envprobe.families.support import objects


def kind_of(space: object) -> str | None:
    """The name of the Gymnasium or Gym class whose `contains` the space uses, such as "Box".

    None for anything else, including a space that the user has given its own `contains`.
    """
    cls: type = type(space)
    return _kind_of_class(cls)


@functools.lru_cache(maxsize=256)
def _kind_of_class(cls: type) -> str | None:
    if not hasattr(cls, "contains"):
        return None
    owner = next(base for base in cls.__mro__ if "contains" in vars(base))
    package, name = objects.class_name(owner)
    return name if package in ("gymnasium", "gym") else None
