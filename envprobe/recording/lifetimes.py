"""Clears an object out of tables that are keyed by its id, since Python reuses ids.

No table keeps the object alive.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, MutableMapping
from typing import Any, TypeAlias

Table: TypeAlias = MutableMapping[int, Any]
# In place of a weak reference. What it gives is no env, and a call of it is quick.
NO_REFERENCE: Callable[[], object] = object


class _Reference(weakref.ref[object]):
    __slots__ = ("key", "tables")
    key: int
    tables: list[Table]


_references: dict[int, _Reference] = {}
# For objects whose __slots__ allow no reference: the class of each, and its tables.
_without_reference: dict[int, tuple[type, list[Table]]] = {}


def remove_when_gone(thing: object, table: Table) -> Callable[[], object]:
    """Delete `table[id(thing)]` once the object is gone.

    Returns a function that gives the object while it lives, if it can be weakly referenced.
    """
    key = id(thing)
    reference = _references.get(key)
    if reference is None:
        if not allows_reference(thing):
            _, tables = _without_reference.setdefault(key, (type(thing), []))
            tables.append(table)
            return NO_REFERENCE
        reference = _references[key] = _Reference(thing, _on_collected)
        reference.key, reference.tables = key, [_references]
    reference.tables.append(table)
    return reference


def allows_reference(thing: object) -> bool:
    """True if Python can say when the object is gone. Else someone has to call `forget`."""
    return bool(type(thing).__weakrefoffset__)


def forget(thing: object) -> None:
    """Remove the entries under the id of an object that allows no weak reference."""
    _, tables = _without_reference.pop(id(thing), (None, []))
    for table in tables:
        if id(thing) in table:
            del table[id(thing)]


def forget_predecessor(thing: object) -> None:
    """The same, if the object that had this id before was of another class."""
    if id(thing) in _without_reference:
        cls, _ = _without_reference[id(thing)]
        if cls is not type(thing):
            forget(thing)


def _on_collected(reference: _Reference) -> None:
    # It uses no global name, since those may be gone when Python exits.
    for table in reference.tables:
        if reference.key in table:
            del table[reference.key]
