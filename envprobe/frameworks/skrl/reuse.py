"""What skrl does with an observation array that the env goes on to overwrite."""

from __future__ import annotations

from envprobe.frameworks.skrl.facts import SkrlFacts
from envprobe.model.framework import ReuseEffect
from envprobe.model.law import read_facts
from envprobe.model.trace import Trainer


def effect(trainer: Trainer) -> ReuseEffect:
    """Its torch wrappers for envs of NumPy arrays make a new tensor of each."""
    facts = read_facts(SkrlFacts, trainer)
    if facts is None or not facts.copies_observations:
        return ReuseEffect(is_harmed=False)
    return ReuseEffect(
        is_harmed=False,
        text="skrl's wrapper copies each array into a tensor at once, so this run is not harmed. "
        "A trainer that makes no copy stores later states in place of earlier ones.",
    )
