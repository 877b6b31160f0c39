"""How `check` runs Stable-Baselines3."""

from __future__ import annotations

from envprobe.frameworks import seeding
from envprobe.model.job import Job


def prepare(job: Job, affordable_steps: int | None) -> Job:
    """Add a seed, so that the verdict repeats."""
    return seeding.with_seed(job)
