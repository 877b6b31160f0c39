"""Gives a wrapped env iterations of its own, though one counter serves the whole process."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from envprobe.model import flags
from envprobe.storage.collecting.raw_events import Columns


def iterations_before(processes: Iterable[Iterator[Columns]]) -> int:
    """How many iterations were over when the first of these processes' steps was made."""
    firsts = []
    for chunks in processes:
        for columns in chunks:
            if len(steps := _counted_steps(columns)):
                firsts.append(int(columns["iteration"][steps[0]]))
                break
    return max(min(firsts, default=0) - 1, 0)


def renumbered(chunks: Iterator[Columns], earlier: int) -> Iterator[Columns]:
    """One process's events: setup until its first step, and then without `earlier` iterations."""
    has_stepped = False
    for columns in chunks:
        iteration = columns["iteration"]
        iteration[:] = np.maximum(iteration, earlier) - earlier
        if not has_stepped:
            steps = _counted_steps(columns)
            has_stepped = len(steps) > 0
            iteration[: steps[0] if has_stepped else None] = 0
        yield columns


def _counted_steps(columns: Columns) -> np.ndarray:
    return np.flatnonzero(columns["flags"] & (flags.STEP | flags.NESTED) == flags.STEP)
