"""Writes the event of a call that took the slow path."""

from __future__ import annotations

import math

from envprobe.model import flags
from envprobe.recording.calls import Call
from envprobe.recording.log import LOG


def write_reset(call: Call, number: int, bits: int, origin: int) -> None:
    """Write a reset of instance `number`, with these further flags."""
    seed = call.seed
    if seed is not None:
        bits |= flags.SEEDED
    if call.error is not None:
        bits |= flags.RAISED
    LOG.write(number, flags.RESET | bits, seed or 0, origin)


def write_step(call: Call, number: int, bits: int, detail: int) -> None:
    """Write a step of instance `number`, with these further flags."""
    if call.error is not None:
        LOG.write(number, flags.STEP | flags.RAISED | bits, 0.0, detail)
    else:
        reward = call.outcome.total_reward if call.outcome else math.nan
        LOG.write(number, flags.STEP | bits, reward, detail)
