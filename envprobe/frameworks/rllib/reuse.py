"""What RLlib does with an observation array that the env goes on to overwrite."""

from __future__ import annotations

from envprobe.frameworks.rllib import keys
from envprobe.model.framework import ReuseEffect
from envprobe.model.trace import Trainer


def effect(trainer: Trainer) -> ReuseEffect:
    """Only the default sampler of the new API stack copies observations."""
    values = trainer.values
    vectorize_mode = str(values.get("gym_env_vectorize_mode")).lower()
    if values.get(keys.NEW_STACK) is False or vectorize_mode == "vector_entry_point":
        return ReuseEffect(
            is_harmed=True,
            text="It harms this run: RLlib keeps these observations without a copy, so it stores "
            "later states in place of earlier ones.",
        )
    return ReuseEffect(
        is_harmed=False,
        text="RLlib's default sampler copies first, so this run is not harmed. The old API stack "
        "and vector_entry_point store later states in place of earlier ones.",
    )
