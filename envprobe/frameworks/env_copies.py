"""Decides which copies of the user's env are trained on."""

from __future__ import annotations

from dataclasses import dataclass

from envprobe.model.errors import EnvprobeError
from envprobe.model.job import Job
from envprobe.recording import session


@dataclass(frozen=True)
class ChosenCopies:
    """The copies to train on, out of all that the env's factory is told of."""

    indices: list[int]
    total: int


def choose(job: Job, total: int) -> ChosenCopies:
    """All of the copies, or only the one that --env-idx names."""
    if job.env_idx is None:
        return ChosenCopies(list(range(total)), total)
    if job.env_idx >= total:
        raise EnvprobeError(
            f"--env-idx {job.env_idx} is not among {total} copies, which are numbered from 0. "
            f"Add --num-envs with the number of copies, at least {job.env_idx + 1}."
        )
    session.require().add_note(f"Only copy {job.env_idx} of {total} was traced.")
    return ChosenCopies([job.env_idx], total)
