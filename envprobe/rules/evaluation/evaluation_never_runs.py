"""The rule evaluation-never-runs."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from envprobe.model.words import plural
from envprobe.rules.rule import Fault, Rule, case
from envprobe.rules.support import sites

if TYPE_CHECKING:
    from envprobe.analysis.analyser import Analysis


class EvaluationNeverRuns(Rule):
    """Compares the iteration of the first evaluation with the last of training."""

    name = "evaluation-never-runs"
    severity = "warning"
    title = "The first evaluation lies beyond the training budget"
    detection = (
        "SB3's `eval_freq`, which counts vector steps, is not reached within the `total_timesteps` "
        "of the callback's only `learn`. Or RLlib's `evaluation_interval` is beyond Tune's "
        "`training_iteration`, or beyond the `range` of the loop around the only `train()`."
    )
    effect = "Nothing is evaluated, and no best model is saved."
    fix = "Lower that setting, or train for longer."

    def on_trace(self, analysis: Analysis) -> Iterator[Fault]:
        schedule = analysis.evaluation_schedule
        if (
            schedule is None
            or schedule.key is None
            or analysis.timeline.has_evaluation_in_iterations
        ):
            return
        first, last = schedule.first_iteration, schedule.last_iteration
        if first is not None and last is not None and first > last:
            steps = last * (schedule.steps_per_iteration or 0)
            fault = self.beyond_budget(schedule.key, schedule.when, last, steps)
            yield fault.at(sites.of_setting(analysis.run, schedule.key))

    @case
    def beyond_budget(self, key: str, when: str, iterations: int, steps: int) -> str:
        budget = plural(steps, "step") if steps else plural(iterations, "iteration")
        return f"By {key}, evaluation would run {when}, but training ends after {budget}."
