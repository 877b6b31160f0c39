"""Puts the episodes of all instances into the order in which they ended."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, NamedTuple

from envprobe.model.trace import LOOP

if TYPE_CHECKING:
    from envprobe.analysis.analyser import Analysis


class Ended(NamedTuple):
    """A training episode. Tuples of these sort by when they ended."""

    iteration: int
    vector_step: int
    instance: int
    steps: int
    reward: float
    ending: int  # its done flags
    reward_before: float  # of the episodes right before it that a reset cut off


def in_each_order(analysis: Analysis) -> list[list[Ended]]:
    """The episodes, sorted for each autoreset mode: without a step for each reset, and with one.

    Events have no times. But a trainer's envs take their steps together, which gives the order.
    """
    if not analysis.history.whole:
        return []
    return [sorted(_ended(analysis, steps_for_reset)) for steps_for_reset in (0, 1)]


def are_of_one_vector_env(analysis: Analysis) -> bool:
    """False for a hand-written loop that also steps other envs, as to evaluate."""
    trainer, instances = analysis.run.trainer, len(analysis.timeline.training_instances)
    return instances > 1 and (trainer.framework != LOOP or trainer.facts.get("envs") == instances)


def by_vector_step(episodes: list[Ended]) -> list[list[Ended]]:
    """Those that ended together."""
    return [list(group) for _, group in itertools.groupby(episodes, key=lambda each: each[:2])]


def _ended(analysis: Analysis, steps_for_reset: int) -> list[Ended]:
    ended = []
    for instance, history in analysis.history.instances.items():
        clock, cut_off = 0, 0.0
        for played in history.played:
            if played.is_training:
                clock += played.steps + steps_for_reset
                if played.ending:
                    ended.append(
                        Ended(
                            played.iteration,
                            clock,
                            instance,
                            played.steps,
                            played.reward,
                            played.ending,
                            cut_off,
                        )
                    )
            cut_off = 0.0 if played.ending else cut_off + played.reward
    return ended
