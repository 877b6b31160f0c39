"""The JSON report."""

from __future__ import annotations

import dataclasses
import io
import json
import math
from collections.abc import Sequence

from envprobe.model.summary import Summary
from envprobe.model.trace import Trace


def render(summary: Summary, trace: Trace) -> str:
    """One object."""
    return dumps(summary)


def render_all(reports: Sequence[tuple[Summary, Trace]]) -> str:
    """A list with an object for each target."""
    return dumps([summary for summary, _ in reports])


def dumps(value: object) -> str:
    """Write dataclasses, or lists of them, as JSON."""
    text = io.StringIO()
    json.dump(_plain(value), text, indent=2)  # json.dumps would hold millions of small strings
    # The escape reads back the same, and a CI runner no longer takes it for a command.
    return text.getvalue().replace("##", "#\\u0023") + "\n"


def as_dict(summary: Summary) -> dict[str, object]:
    """The JSON report as dicts and lists."""
    return {each.name: _plain(getattr(summary, each.name)) for each in dataclasses.fields(summary)}


def _plain(value: object) -> object:
    """The value in the types that JSON has. NaN and infinity, which it lacks, become text."""
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if isinstance(value, (str, int, float)) or value is None:
        return value
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if dataclasses.is_dataclass(value):
        return {each.name: _plain(getattr(value, each.name)) for each in dataclasses.fields(value)}
    assert isinstance(value, (list, tuple))
    return [_plain(item) for item in value]
