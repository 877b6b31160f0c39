"""The rule long-episodes-starved."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from envprobe.frameworks import rllib
from envprobe.rules.rule import Fault, Rule, case
from envprobe.rules.support import trainer_use

if TYPE_CHECKING:
    from envprobe.analysis.analyser import Analysis

_FEWEST_CUTS = 3


class LongEpisodesStarved(Rule):
    """Looks for an instance whose every episode was cut off by a new sampling round."""

    name = "long-episodes-starved"
    severity = "warning"
    title = "Long episodes never finish under complete_episodes"
    detection = (
        "Each sampling round resets every env once enough episodes have ended, and some env was "
        "cut off three times or more and never reached an end."
    )
    effect = "The learner gets only the short episodes, so its data is biased."
    fix = rllib.FRAMEWORK.advice[name].fix  # for the manual; a finding has its own trainer's
    needs_complete_record = True

    def on_trace(self, analysis: Analysis) -> Iterator[Fault]:
        if not trainer_use.rounds_lose_steps(analysis):
            return
        for index, history in analysis.history.instances.items():
            cuts = history.cuts.total()
            if cuts >= _FEWEST_CUTS and not analysis.timeline.by_instance.episodes[index]:
                fault = self.never_finished(index, cuts).during(index)
                yield trainer_use.with_advice_on_cuts(fault, analysis.run)

    @case
    def never_finished(self, instance: int, cuts: int) -> str:
        return (
            f"Instance {instance} was reset in mid-episode {cuts} times and never finished one, "
            "since each round ends when the shorter episodes do."
        )
