"""How `check` runs the native trainer."""

from __future__ import annotations

import dataclasses

from envprobe.frameworks.native import keys
from envprobe.model.job import Job, Override


def prepare(job: Job, affordable_steps: int | None) -> Job:
    """Shorten a slow env's run, unless the job says how long an iteration is."""
    overrides = job.overrides
    has_length = any(each.key in keys.ITERATION_LENGTHS for each in overrides)
    is_slow = affordable_steps is not None and affordable_steps < keys.DEFAULTS["rollout_length"]
    if is_slow and not has_length:
        overrides = (*overrides, Override(["rollout_length"], affordable_steps, "the time budget"))
    return dataclasses.replace(job, overrides=overrides)
