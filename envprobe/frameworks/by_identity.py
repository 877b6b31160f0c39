"""Keeps a value for each of the user's objects, without touching them or keeping them alive."""

from __future__ import annotations

import weakref
from typing import Generic, TypeVar

ValueT = TypeVar("ValueT")


class ByIdentity(Generic[ValueT]):
    """Like a WeakKeyDictionary, but it takes a subclass that has no hash, or its own equality."""

    def __init__(self) -> None:
        self._entries: dict[int, tuple[weakref.ref[object], ValueT]] = {}

    def __contains__(self, owner: object) -> bool:
        return id(owner) in self._entries

    def __getitem__(self, owner: object) -> ValueT:
        return self._entries[id(owner)][1]

    def __setitem__(self, owner: object, value: ValueT) -> None:
        entries, address = self._entries, id(owner)
        entries[address] = weakref.ref(owner, lambda _: entries.pop(address, None)), value

    def get(self, owner: object) -> ValueT | None:
        """The owner's value, if it has one."""
        entry = self._entries.get(id(owner))
        return entry[1] if entry else None

    def living(self) -> list[object]:
        """The objects that have a value, oldest first."""
        owners = (reference() for reference, _ in list(self._entries.values()))
        return [each for each in owners if each is not None]
