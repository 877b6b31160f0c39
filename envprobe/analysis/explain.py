"""Gathers the facts that a report's explanation states."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from envprobe import frameworks
from envprobe.analysis import experiments, rerun_verdicts
from envprobe.analysis.forecast import forecast
from envprobe.analysis.inert_keys import OtherKeys, sort_other_keys
from envprobe.analysis.lawcheck import LawCheck
from envprobe.analysis.trainer_counts import CountComparison, compare_count
from envprobe.model.law import Term
from envprobe.model.trace import CountName, Experiment, Rerun, Setting


@dataclass(frozen=True)
class DriverFacts:
    """A key that decided a count, and the experiment on it."""

    key: str
    setting: Setting
    term: Term | None  # None for a key that sets the episode length, which no law knows
    experiment: Experiment | None
    changed_count: CountName = "steps"  # the count that best shows the experiment's effect


@dataclass(frozen=True)
class Mismatch:
    """The first iteration in which a count is not the one that the law gives."""

    iteration: int
    predicted: int
    measured: int


@dataclass(frozen=True)
class ExplanationFacts:
    """What an explanation says beyond the LawCheck. None stands for nothing to say."""

    drivers: list[DriverFacts]
    other_keys: OtherKeys
    step_mismatch: Mismatch | None
    reset_mismatch: Mismatch | None  # where the law gives the steps all the same
    step_range: Rerun | None  # under --predict, where the steps depend on episode lengths
    trainer_counts: list[CountComparison]  # the steps, then the episodes, where it has them
    untested_length_key: str | None  # a key that may set the episode length


def explain(law_check: LawCheck) -> ExplanationFacts:
    """Work out the facts of the explanation."""
    # An inferred law knows nothing of the other resets in the user's code.
    knows_resets = (
        law_check.state == "agrees" and law_check.law is not None and not law_check.law.inferred
    )
    return ExplanationFacts(
        drivers=list(_drivers(law_check)),
        other_keys=sort_other_keys(law_check),
        step_mismatch=_first_mismatch(law_check, "steps")
        if law_check.state == "disagrees"
        else None,
        reset_mismatch=_first_mismatch(law_check, "resets") if knows_resets else None,
        step_range=_step_range(law_check),
        trainer_counts=_compare_trainer_counts(law_check),
        untested_length_key=_untested_length_key(law_check),
    )


def _drivers(law_check: LawCheck) -> Iterator[DriverFacts]:
    for term in law_check.drivers:
        yield _driver(law_check, term.key, term)
    for experiment in law_check.run.experiments:
        tests_length = experiment.treatment.expected_longest is not None
        is_known = experiment.key in law_check.run.trainer.settings
        if tests_length and is_known and experiment.verdict == "confirmed":
            yield _driver(law_check, experiment.key, None)


def _driver(law_check: LawCheck, key: str, term: Term | None) -> DriverFacts:
    setting = law_check.run.trainer.settings[key]
    experiment = next((each for each in law_check.run.experiments if each.key == key), None)
    if experiment is None or not experiment.treatment.measured:
        return DriverFacts(key, setting, term, experiment)
    before, after = rerun_verdicts.baseline(experiment, law_check), experiment.treatment.measured[0]
    return DriverFacts(key, setting, term, experiment, rerun_verdicts.changed_count(before, after))


def _first_mismatch(law_check: LawCheck, name: CountName) -> Mismatch | None:
    for iteration, predicted in sorted(law_check.predicted_counts().items()):
        measured = law_check.timeline.counts(iteration)
        is_finished = law_check.run.iterations[iteration - 1].seconds is not None
        if is_finished and getattr(predicted, name) != getattr(measured, name):
            return Mismatch(iteration, getattr(predicted, name), getattr(measured, name))
    return None


def _step_range(law_check: LawCheck) -> Rerun | None:
    if law_check.run.status != "predicted" or law_check.episode_model.is_fixed:
        return None
    if law_check.prediction is None or law_check.prediction.clock:
        return None
    bounds = forecast(law_check, {})
    if bounds and bounds.low and bounds.high and bounds.low.steps < bounds.high.steps:
        return bounds
    return None


def _compare_trainer_counts(law_check: LawCheck) -> list[CountComparison]:
    framework = frameworks.named(law_check.run.trainer.framework)
    if framework is None or not framework.reports_counts:
        return []
    comparisons = compare_count(law_check, "steps"), compare_count(law_check, "episodes")
    return [comparison for comparison in comparisons if comparison is not None]


def _untested_length_key(law_check: LawCheck) -> str | None:
    if law_check.run.experiments or not law_check.drivers or law_check.run.status != "complete":
        return None
    return next(iter(experiments.length_keys(law_check)), None)
