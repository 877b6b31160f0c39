"""What SB3 does with an observation array that the env goes on to overwrite."""

from __future__ import annotations

from envprobe.model.framework import ReuseEffect
from envprobe.model.trace import Trainer


def effect(trainer: Trainer) -> ReuseEffect:
    """Its vector envs copy every observation except the last of an episode."""
    uses_replay = "train_freq" in trainer.settings
    damaged = "last next_obs" if uses_replay else "value at a timeout"
    return ReuseEffect(
        is_harmed=False,
        text=f"SB3 copies each observation but an episode's last, so {trainer.algorithm} is harmed "
        f"only if reset overwrites the array too: its {damaged} is then the next episode's.",
    )
