"""What Tianshou does with an observation array that the env goes on to overwrite."""

from __future__ import annotations

from envprobe.model.framework import ReuseEffect
from envprobe.model.trace import Trainer


def effect(trainer: Trainer) -> ReuseEffect:
    """Its vector envs stack the observations, which copies an array but not a dict's contents."""
    return ReuseEffect(
        is_harmed=False,
        text="Tianshou copies an array at once, but not the arrays in a dict. With dict "
        "observations in a DummyVectorEnv, it stores the next state in place of the current one.",
    )
