"""The seed that `check` gives a trainer, so that its verdict repeats."""

from __future__ import annotations

import dataclasses

from envprobe.model.job import CHECK_SEED, Job, Override


def with_seed(job: Job) -> Job:
    """The job with seed 0, unless it may have a seed already."""
    if job.python_config or any(each.key.lower() == "seed" for each in job.overrides):
        return job
    return dataclasses.replace(job, overrides=(*job.overrides, Override(["seed"], 0, CHECK_SEED)))
