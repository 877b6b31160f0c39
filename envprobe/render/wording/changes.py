"""Says what changed in the course of a run."""

from __future__ import annotations

from collections.abc import Iterator

from envprobe.analysis.analyser import Analysis
from envprobe.model.course import Change, Course
from envprobe.model.summary import Finding
from envprobe.model.words import amount_of, number, plural

START = "Change: "  # of each such note


def notes(analysis: Analysis, findings: list[Finding]) -> Iterator[str]:
    """One for each change that no finding is about."""
    course = analysis.course
    if course is None:
        return
    has_collapsed = any(finding.rule == "episode-length-collapses" for finding in findings)
    for change in course.changes:
        if not (has_collapsed and change.kind == "length" and change.after < change.before):
            yield START + _sentence(change, course)


def _sentence(change: Change, course: Course) -> str:
    place = course.place_of(change.part)
    if change.kind == "no_more_ends":
        steps = plural(int(course.steps[change.part :].sum()), "step")
        return f"episodes stopped ending {place}. None ended in the last {steps}."
    moved = "fell" if change.after < change.before else "rose"
    write = number if change.kind == "length" else amount_of
    stayed = ", and did not come back" if change.lasts else ""
    values = f"from {write(change.before)} to {write(change.after)}"
    return f"the mean episode {change.kind} {moved} {values} {place}{stayed}."
