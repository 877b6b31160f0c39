"""Tells which instances could not be read for certain."""

from __future__ import annotations

from envprobe.model.trace import Run


def covers(run: Run, index: int) -> bool:
    """True if some layer of that instance is a blind spot."""
    layers = run.env_types[run.instances[index].env_type].layers
    return any(blind_spot.object in layers for blind_spot in run.blind_spots or ())
