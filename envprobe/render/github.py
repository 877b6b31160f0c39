"""Workflow commands, which GitHub Actions shows as annotations beside the code."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from envprobe.model.summary import Finding, Summary
from envprobe.model.trace import Trace
from envprobe.render import escape
from envprobe.render.wording import counts, findings, notes, phrases, verdict

_Level = Literal["error", "warning", "notice"]

_MESSAGE_ESCAPES = str.maketrans({"%": "%25", "\n": "%0A"})
_PROPERTY_ESCAPES = str.maketrans({"%": "%25", "\n": "%0A", ":": "%3A", ",": "%2C"})
_LONGEST_MESSAGE = 4000  # GitHub cuts the rest off


def render(summary: Summary, trace: Trace) -> str:
    """An annotation for each finding and for a run that failed, and then a line for the log."""
    return "".join(f"{line}\n" for line in _lines(summary))


def render_all(reports: Sequence[tuple[Summary, Trace]]) -> str:
    """The lines of each target in turn."""
    return "".join(render(summary, trace) for summary, trace in reports)


def _lines(summary: Summary) -> Iterator[str]:
    target = phrases.target(summary)
    if verdict.ended_early(summary):
        text = "\n".join(phrases.present(summary.failure or summary.answer, summary.traceback))
        level: _Level = "warning" if summary.passed else "error"
        yield _annotation(level, f"{summary.status} ({target})", text)
    for worded in findings.worded(summary):
        finding = worded.finding
        title, text = f"{finding.rule} ({target})", "\n".join(worded.sentences)
        yield _annotation(_level(finding), title, text, finding.file, finding.line)
    if verdict.fails_unexplained(summary):
        yield _annotation("error", f"failed ({target})", summary.answer)
    sentences = phrases.present(
        verdict.of_target(summary),
        summary.answer,
        counts.last_episodes(summary),
        *notes.shown(summary),
    )
    yield escape.for_logs(escape.one_line(f"envprobe: {target}: {' '.join(sentences)}"))


def _level(finding: Finding) -> _Level:
    if finding.fails or finding.severity == "error":
        return "error"
    return "warning" if finding.severity == "warning" else "notice"


def _annotation(
    level: _Level, title: str, message: str, file: str | None = None, line: int | None = None
) -> str:
    properties = {}
    if file:
        properties["file"] = _from_workspace(file)
        if line:
            properties["line"] = str(line)
    properties["title"] = title
    written = ",".join(
        f"{name}={_safe(value).translate(_PROPERTY_ESCAPES)}" for name, value in properties.items()
    )
    return f"::{level} {written}::{_safe(message).translate(_MESSAGE_ESCAPES)}"


def _safe(text: str) -> str:
    return escape.for_logs(escape.clipped(escape.safe(text), _LONGEST_MESSAGE))


def _from_workspace(file: str) -> str:
    """GitHub reads paths from the repository's root, and a step may run in a folder below it."""
    workspace = os.environ.get("GITHUB_WORKSPACE")
    if workspace and os.path.isfile(file):
        root, path = Path(workspace).resolve(), Path(file).resolve()
        if path.is_relative_to(root):
            return path.relative_to(root).as_posix()
    return file.replace(os.sep, "/")
