"""The rule non-finite-value."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

from envprobe.model.words import plural
from envprobe.rules.rule import Fault, Rule, case
from envprobe.rules.support import blind_spots, call_tree, contents, sites

if TYPE_CHECKING:
    from envprobe.analysis.analyser import Analysis
    from envprobe.child.inspector.facts import CallFacts
    from envprobe.families.support.results import Value
    from envprobe.recording.calls import Call


class NonFiniteValue(Rule):
    """Looks at the inspected results, and then at every recorded reward."""

    name = "non-finite-value"
    severity = "error"
    title = "An observation or reward is NaN or infinite"
    detection = (
        "Observations are looked at within the inspection budget, and rewards in the whole run."
    )
    effect = "One such value turns the loss, and then every weight, into NaN."
    fix = "Guard the division, root or logarithm behind it, or end the episode before that state."
    probes = ("long rollouts", "held actions")
    judges_batches = judges_lone_results = True
    # The recorder also writes NaN for a reward that is not a number at all.
    superseded_by = ("non-finite-value", "malformed-result")

    def on_call(self, call: Call, facts: CallFacts) -> Iterator[Fault]:
        if facts.has_reward and (element := _non_finite_reward(facts.reward)):
            yield self.in_result(element).at(sites.of_origin(call, _has_non_finite_reward))
        for observed in facts.doubtful_observations:
            if observed.non_finite is not None:
                yield self.in_result(observed.non_finite).at(
                    sites.of_origin(call, _observes_non_finite)
                )

    def on_trace(self, analysis: Analysis) -> Iterator[Fault]:
        run, history = analysis.run, analysis.history
        if history.bad_reward is None:
            return
        index, reward, row = history.bad_reward
        # A step that no family could read is written with a reward of NaN.
        if not (math.isnan(reward) and blind_spots.covers(run, index)):
            fault = self.in_recorded_rewards(history.bad_rewards, reward)
            if row > 1:
                fault = self.in_later_rewards(
                    history.bad_rewards, reward, run.first_iteration_in(row)
                )
            yield fault.at(sites.of_instance(run, index)).during(index)

    @case
    def in_result(self, element: str) -> str:
        return f"{element}."

    @case
    def in_recorded_rewards(self, steps: int, reward: float) -> str:
        return f"{plural(steps, 'step')} gave a reward such as {reward}."

    @case
    def in_later_rewards(self, steps: int, reward: float, iteration: int) -> str:
        return (
            f"{plural(steps, 'step')} gave a reward such as {reward}, from iteration {iteration}."
        )


def _has_non_finite_reward(call: Call) -> bool:
    return call.outcome is not None and _non_finite_reward(call.outcome.reward) is not None


def _observes_non_finite(call: Call) -> bool:
    return contents.first_non_finite(call_tree.observation_of(call), "obs") is not None


def _non_finite_reward(reward: Value) -> str | None:
    if type(reward) in (float, int) and math.isfinite(reward):
        return None
    return contents.first_non_finite(reward, "reward")
