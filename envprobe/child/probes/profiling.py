"""Shows the probes which functions an env's call runs."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterator
from types import FrameType


@contextlib.contextmanager
def calls_shown_to(on_event: Callable[[FrameType, str, object], None]) -> Iterator[None]:
    """In the block, `on_event` is Python's profile function."""
    sys.setprofile(on_event)
    try:
        yield
    finally:
        sys.setprofile(None)


def is_method_of(frame: FrameType, owner: object) -> bool:
    """True if the frame's first argument is this object."""
    code = frame.f_code
    return code.co_argcount > 0 and frame.f_locals.get(code.co_varnames[0]) is owner
