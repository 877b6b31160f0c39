"""What rsl-rl does with an observation tensor that the env goes on to overwrite."""

from __future__ import annotations

from envprobe.model.framework import ReuseEffect
from envprobe.model.trace import Trainer


def effect(trainer: Trainer) -> ReuseEffect:
    """It copies an observation only after the next step, unless it trains on another device."""
    return ReuseEffect(
        is_harmed=False,
        text="rsl-rl stores an observation only after the next step. If the env and the learner "
        "share a device, it then stores the later state in place of the earlier one.",
    )
