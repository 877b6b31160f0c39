"""Finds the real cause of a crash in what RLlib printed."""

from __future__ import annotations

import re

_CREATION_FAILED = "in its creation task"
# An exception's line in a traceback, unless the exception is one of Ray's own wrappers.
_ERROR_LINE = re.compile(r"(?<![\w.])(?!Ray|Actor)[A-Z]\w+Error: [^\n\x1b]{1,300}")


def find_cause(output: str) -> tuple[str, str] | None:
    """A lead-in and the error with which an actor failed to start, if one did.

    RLlib only logs why a runner could not start, and crashes later because the runner is missing.
    """
    _, _, after_failure = output.partition(_CREATION_FAILED)
    error = _ERROR_LINE.search(after_failure)
    return ("a Ray actor failed to start", error.group()) if error else None
