"""Synchronization for free-threaded builds, in which `x.count += 1` is not atomic.

The build is tested at import time, so that a build with a GIL executes none of this.
"""

from __future__ import annotations

import sys

IS_FREE_THREADED = "free-threading" in sys.version


class AtomicCounter(list[None]):
    """Supports `+= 1`, `-= 1` and truth tests from any thread, since list methods are atomic."""

    __slots__ = ()

    def __iadd__(self, one: object) -> AtomicCounter:  # type: ignore[misc,override]
        self.append(None)
        return self

    def __isub__(self, one: object) -> AtomicCounter:
        self.pop()
        return self

    def increment_if_zero(self) -> bool:
        """Increment the counter and return True if it is zero. Two racing threads may both fail."""
        self.append(None)
        if len(self) == 1:
            return True
        self.pop()
        return False
