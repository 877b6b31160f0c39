"""Says what a run did outside its own processes, and what of that could not be observed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from envprobe.model.job import Job
from envprobe.model.words import listed
from envprobe.side_effects.result import SideEffects

_MAX_NAMED_COUNT = 3

PROBES = "the probes"
EXTERNAL_RUN = "The run is external."
NOT_VERIFIED = "It was not verified by a rerun, since the run is external."


def format_external(addresses: Sequence[str], skipped: Sequence[str], job: Job) -> str:
    """Return the note on an external run. `skipped` names what was requested and not done."""
    note = (
        f"The run is external: it connects to {_join_some(addresses)}, which envprobe cannot undo."
    )
    if job.allow_external:
        return note
    consequence = f"skipped {listed(skipped)}" if skipped else "made no rerun"
    return f"{note} So it {consequence}; if repeating is harmless, add --allow-external."


def list_limitations(side_effects: SideEffects) -> Iterator[str]:
    """Yield a note on each part of the run that was out of envprobe's reach."""
    if pythons := side_effects.unrecorded_pythons:
        yield (
            f"envprobe could not record {_join_some(pythons)}, so any env calls there are not "
            "counted. It needs Python 3.10 or later, without -S, with the run's PYTHONPATH or "
            "with envprobe installed."
        )
    if programs := side_effects.uninspected_programs:
        yield f"envprobe could not inspect {_join_some(programs)}, so its file changes stay."
    if side_effects.has_unclosed_envs:
        yield "An env's close() did not finish in time, so its process was killed."


def _join_some(names: Sequence[str]) -> str:
    if len(names) > _MAX_NAMED_COUNT:
        return listed([*names[:_MAX_NAMED_COUNT], f"{len(names) - _MAX_NAMED_COUNT} more"])
    return listed(names)
