"""How `check` runs RLlib."""

from __future__ import annotations

from envprobe.frameworks import seeding
from envprobe.model.job import Job


def prepare(job: Job, affordable_steps: int | None) -> Job:
    """Add a seed, except under complete_episodes, where RLlib would pass it to every reset."""
    values = [each.value for each in job.overrides if each.path[0] != "env_config"]
    # Overrides are still as the user typed them, so the key and the value may have any spelling.
    if any("complete" in str(value).lower() for value in values):
        return job
    return seeding.with_seed(job)
