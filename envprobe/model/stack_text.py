"""The text of the stacks that a run had at its timeout: how it is written, and read back."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

_TITLE = "Stack at the timeout (most recent call last):"
_FRAME = '  File "{file}", line {line}, in {function}'
# Made from the format, so that the two cannot disagree. Each field becomes a group of its name.
_FRAME_PATTERN = re.sub(r"\\{(\w+)\\}", r"(?P<\1>.+)", re.escape(_FRAME))


class Frame(NamedTuple):
    """One call in a stack."""

    file: str
    line: str
    function: str


def write(frames: Iterable[Frame]) -> str:
    """One stack, from its frames, outermost first. Several stacks are joined by newlines."""
    return "\n".join([_TITLE, *(_FRAME.format(**frame._asdict()) for frame in frames)])


def read_first(text: str) -> list[Frame]:
    """The frames of the first stack in the text, outermost first."""
    first_stack, _, _ = text.partition(f"\n{_TITLE}")
    frames = [Frame(**match.groupdict()) for match in re.finditer(_FRAME_PATTERN, first_stack)]
    return [frame for frame in frames if frame.line.isdecimal()]
