"""The rule steps-not-reported."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from envprobe import frameworks
from envprobe.frameworks import rllib
from envprobe.model.words import plural
from envprobe.rules.rule import Fault, Rule, case
from envprobe.rules.support import trainer_use

if TYPE_CHECKING:
    from envprobe.analysis.analyser import Analysis

_GENERAL_FIX = "Look for failed runners."


class StepsNotReported(Rule):
    """Compares the recorded steps with the trainer's own count, where its law expects a match."""

    name = "steps-not-reported"
    severity = "warning"
    title = "The envs made steps that the framework never reported"
    detection = (
        "RLlib's own step count is below the recorded one, and an iteration outlasted "
        "`sample_timeout_s`. A difference with no such cause is a blind spot, and no finding."
    )
    effect = "The steps were paid for and not learnt from, and an iteration may have had no data."
    fix = rllib.FRAMEWORK.advice[name].fix  # for the manual; a finding has its own trainer's

    def on_trace(self, analysis: Analysis) -> Iterator[Fault]:
        run, law = analysis.run, analysis.check.law
        steps = analysis.compare_steps()
        if law is None or steps is None or steps.cause is None:
            return
        if steps.cause == law.why_steps_were_lost(run):
            trainer = run.trainer.framework
            title = frameworks.title_in_sentence(trainer)
            fault = self.fewer_reported(steps.recorded_count, title, steps.trainer_count)
            yield trainer_use.with_advice(fault, run, frameworks.named(trainer), _GENERAL_FIX)

    @case
    def fewer_reported(self, made: int, trainer: str, reported: float) -> str:
        return f"The envs made {plural(made, 'step')}, and {trainer} reported {reported}."
