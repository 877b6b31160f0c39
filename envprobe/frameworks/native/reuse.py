"""How an observation array that the env goes on to overwrite is judged under the native trainer."""

from __future__ import annotations

from envprobe.model.framework import ReuseEffect
from envprobe.model.trace import Trainer


def effect(trainer: Trainer) -> ReuseEffect:
    """It stands in for any trainer that the env may meet, and some of those make no copy."""
    return ReuseEffect(is_harmed=True)
