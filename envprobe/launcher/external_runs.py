"""Keeps a program with outside connections from being started again."""

from __future__ import annotations

from collections.abc import Sequence

from envprobe.model.job import Job
from envprobe.model.trace import Run
from envprobe.render.wording import side_effects as wording


class ConnectionBlocked(Exception):
    """A rerun or a probe was stopped before it opened its first external connection."""

    def __init__(self, addresses: Sequence[str]) -> None:
        self.addresses = addresses


def forbids_reruns(job: Job, run: Run) -> bool:
    """Return whether `run`, the traced run of `job`, must stay the program's only start."""
    return bool(run.external_connections) and not job.allow_external


def add_connections(run: Run, addresses: Sequence[str]) -> None:
    """Make `run` external by the `addresses` that another start of its program connects to."""
    run.external_connections = list(dict.fromkeys([*(run.external_connections or ()), *addresses]))


def add_note(job: Job, run: Run) -> None:
    """Have the report name the connections of `run`, and what was skipped for them."""
    if run.external_connections:
        note = wording.format_external(run.external_connections, run.skipped_as_external, job)
        run.notes.insert(0, note)
