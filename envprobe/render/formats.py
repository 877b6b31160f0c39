"""The output formats, by name and by file ending."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Protocol

from envprobe.model.errors import EnvprobeError
from envprobe.model.summary import Summary
from envprobe.model.trace import Trace
from envprobe.model.words import listed

DEFAULT = "text"
ENDINGS = {
    "text": (".txt",),
    "markdown": (".md", ".markdown"),
    "json": (".json",),
    "html": (".html", ".htm"),
    "github": (),
    "junit": (".xml",),
    "repro": (),
}


class _Format(Protocol):
    """What the module of each format has."""

    def render(self, summary: Summary, trace: Trace) -> str: ...

    def render_all(self, reports: Sequence[tuple[Summary, Trace]]) -> str: ...


def choose(name: str | None, output: str | None) -> str:
    """The format of this name, or else the one that goes with the output file's ending."""
    if name is None:
        ending = os.path.splitext(output or "")[1].lower()
        return next((format for format, endings in ENDINGS.items() if ending in endings), DEFAULT)
    if name.lower() not in ENDINGS:
        raise EnvprobeError(f"There is no format {name}. Use {listed(ENDINGS, 'or')}.")
    return name.lower()


def render(name: str, summary: Summary, trace: Trace) -> str:
    """The report of one target, in the format of this name."""
    return _load(name).render(summary, trace)


def render_all(name: str, reports: Sequence[tuple[Summary, Trace]]) -> str:
    """One document for several targets, in the format of this name."""
    return _load(name).render_all(reports)


def _load(name: str) -> _Format:
    """Only the format that is asked for is imported, to keep the command quick."""
    match choose(name, None):
        case "markdown":
            from envprobe.render import markdown

            return markdown
        case "json":
            from envprobe.render import json

            return json
        case "html":
            from envprobe.render import html

            return html
        case "github":
            from envprobe.render import github

            return github
        case "junit":
            from envprobe.render import junit

            return junit
        case "repro":
            from envprobe.render.repro import script

            return script
        case _:
            from envprobe.render import text

            return text
