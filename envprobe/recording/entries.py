"""The objects that may take one method's fast path, and what that path needs for each."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from types import SimpleNamespace
from typing import TYPE_CHECKING, Final, Literal, TypeAlias, cast

from envprobe.families.support.shortcuts import Shortcut
from envprobe.recording import lifetimes
from envprobe.recording.calls import Method

if TYPE_CHECKING:
    from envprobe.recording.fast_calls import FastCalls

# In place of a shortcut, for an env inside another, whose calls its entry then holds. While one of
# those is active, the inner env's own are not recorded: the rules have seen enough of them.
INNER: Final = None
# In place of `shortcuts.two_flags`, which is written into the fast path.
TWO_FLAGS: Final = False
Reader: TypeAlias = Shortcut | Literal[False] | None


class Entry:
    """For one layer of an instance."""

    __slots__ = ("calls", "next", "original", "outer_calls", "reference", "shortcut")
    # What a retired entry holds. They are found here, since globals may be gone when Python exits.
    no_calls = cast("FastCalls", SimpleNamespace(active=False))
    end: Entry  # it stands for no object, and is never the latest

    def __init__(
        self,
        reference: Callable[[], object] = lifetimes.NO_REFERENCE,
        calls: FastCalls = no_calls,
        original: Method | None = None,
        shortcut: Reader = INNER,
        is_inner: bool = False,
    ) -> None:
        self.reference = reference  # gives the layer
        self.calls = calls
        # While one of these is active, a call on the layer is part of it. The outermost layer has
        # none, since a call that overlaps its own may come from another thread.
        self.outer_calls = calls if is_inner else self.no_calls
        self.original = original  # the method's own code; None if its closure may hold the env
        self.shortcut = shortcut
        # The entry that was used after this one. Envs mostly take their steps in a fixed order,
        # and following it is faster than a look-up by id.
        self.next = self

    def retire(self) -> None:
        """Let it match no object, and keep nothing alive, though it may stay the latest."""
        # First, since the fast path in another thread uses `calls` unless `shortcut` is None.
        self.original = self.shortcut = None
        self.next = end = self.end
        self.reference, self.calls = end.reference, end.calls
        self.outer_calls = end.calls


Entry.end = Entry()


class Entries(dict[int, Entry]):
    """By the id of each object."""

    def __init__(self) -> None:
        _ALL[id(self)] = self

    def __delitem__(self, key: int) -> None:
        self.pop(key).retire()


# Such a table outlives its watch while one of its objects lives.
_ALL: weakref.WeakValueDictionary[int, Entries] = weakref.WeakValueDictionary()


def retire_all() -> None:
    """Empty every table."""
    for entries in list(_ALL.values()):
        while entries:
            entries.popitem()[1].retire()


def retire_those_of(calls: FastCalls | None) -> None:
    """Send the layers that make these calls back to the slow path."""
    for entries in list(_ALL.values()):
        for key, entry in list(entries.items()):
            if entry.calls is calls:
                entries.pop(key, None)
                entry.retire()
