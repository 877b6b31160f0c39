"""Compares a trainer's law with what was measured, and finds the keys that mattered."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from envprobe import frameworks
from envprobe.analysis.episode_model import EpisodeModel
from envprobe.analysis.prediction import OddSetting, WatchedValues, predict, predict_with
from envprobe.analysis.sequences import STEPS_FOR_LAW_OF_WATCHED_RUN
from envprobe.analysis.timeline import Timeline
from envprobe.model.law import Law, Prediction, Term, Unpredictable, Values
from envprobe.model.summary import LawState
from envprobe.model.trace import Counts, Run

_ITERATIONS_TO_COMPARE = 3


@dataclass(frozen=True)
class Obstacle:
    """Why a law gave no prediction."""

    kind: Literal["too_many_episodes", "odd_setting", "not_covered"]
    detail: str = ""  # the error for an odd setting, or the law's own clause


@dataclass(frozen=True)
class Turn:
    """The iterations that one of several trainers ran, and how its law fared on them alone."""

    iterations: list[int]  # their numbers in the whole run
    check: LawCheck


@dataclass
class LawCheck:
    """How a law fared on a run. Only where `state` is agrees, clock or unchecked are there keys."""

    timeline: Timeline
    law: Law | None
    episode_model: EpisodeModel
    finished: list[Counts]  # as measured, for each iteration that finished
    state: LawState = "none"
    prediction: Prediction | None = None
    obstacle: Obstacle | None = None
    clock_decided: bool = False  # the run went on past the steps that the law requires
    drivers: list[Term] = field(default_factory=list)
    # The other keys that the user set, by whether their default would give the same counts.
    inert_keys: list[str] = field(default_factory=list)
    keys_whose_default_matters: list[str] = field(default_factory=list)
    # If the run has several trainers. The law, its prediction and the keys are then the first's.
    turns: list[Turn] = field(default_factory=list)

    @property
    def run(self) -> Run:
        """The run that was checked."""
        return self.timeline.run

    @property
    def because(self) -> str:
        """The law's clause on what decided the counts. There must be a prediction."""
        assert self.prediction is not None
        if self.prediction.clock and not self.clock_decided:
            return self.prediction.floor_because
        return self.prediction.because

    @property
    def drivers_in_code(self) -> list[str]:
        """The drivers that no rerun can change, since it takes an edit of the user's code."""
        return [term.key for term in self.drivers if self.law and not self.law.can_change(term.key)]

    def predicted_counts(self) -> dict[int, Counts]:
        """By iteration, what the law of its own trainer gives, unless the clock has a say."""
        if self.turns:
            return {
                turn.iterations[own_number - 1]: counts
                for turn in self.turns
                for own_number, counts in turn.check.predicted_counts().items()
                if own_number <= len(turn.iterations)
            }
        if self.prediction is None or self.prediction.clock:
            return {}
        return dict(enumerate(self.prediction.iterations, 1))


def check_law(timeline: Timeline) -> LawCheck:
    """Apply the trainer's law, if it has one, to the episodes that were seen."""
    run = timeline.run
    finished = timeline.finished_counts()
    law = frameworks.law_for(run.trainer)
    law_check = LawCheck(timeline, law, EpisodeModel(timeline), finished)
    if law is None:
        return law_check
    iterations = run.iterations_asked if run.status == "predicted" else len(finished)
    affordable = _affordable_iterations(finished) if run.is_watched else 0
    if run.is_watched:
        iterations = min(max(affordable, 1), iterations)
    if not timeline.lengths_are_whole and not affordable:
        law_check.obstacle = Obstacle("too_many_episodes")
        return law_check

    values = WatchedValues(law.values, set())
    try:
        prediction = predict(law, values, law_check.episode_model.seen(), max(iterations, 1))
    except OddSetting as error:
        law_check.obstacle = Obstacle("odd_setting", str(error))
        return law_check
    except Unpredictable as error:
        law_check.obstacle = Obstacle("not_covered", str(error))
        return law_check

    _compare_steps(law_check, law, prediction)
    if law_check.clock_decided:
        law_check.drivers = prediction.terms[:1]
    elif law_check.state in ("agrees", "clock") or run.status == "predicted":
        keys = _KeyTester(law_check, law, min(iterations, _ITERATIONS_TO_COMPARE))
        _find_drivers(law_check, law, prediction, keys)
        _sort_other_keys(law_check, law, keys, values.keys_read)
    return law_check


def _affordable_iterations(finished: list[Counts]) -> int:
    """How many of a long run's first iterations to work through. Their lengths have been kept."""
    steps = itertools.accumulate(counts.steps for counts in finished)
    return sum(total <= STEPS_FOR_LAW_OF_WATCHED_RUN for total in steps)


def _compare_steps(law_check: LawCheck, law: Law, prediction: Prediction) -> None:
    """Set the check's state, and keep the prediction if it is worth showing."""
    pairs = list(zip(prediction.iterations, law_check.finished, strict=False))
    agrees = all(predicted.steps == measured.steps for predicted, measured in pairs)
    if prediction.clock:
        law_check.state = "clock"
        law_check.clock_decided = not (pairs and agrees)
    elif not pairs:
        law_check.state = "unchecked"
    elif agrees:
        law_check.state = "agrees"
    elif law.inferred:  # the inference was wrong, which says nothing about the user's loop
        return
    else:
        law_check.state = "disagrees"
    law_check.prediction = prediction


class _Predicted(NamedTuple):
    counts: list[Counts]
    clock: str | None


class _KeyTester:
    """Asks the law whether another value of a key would change the counts."""

    def __init__(self, law_check: LawCheck, law: Law, iterations: int) -> None:
        self._law = law
        self._episodes = law_check.episode_model.typical()
        self._iterations = iterations
        self._as_traced = self._predict({})

    def matters(self, key: str, other_value: object) -> bool:
        return self._predict({key: other_value}) != self._as_traced

    def _predict(self, changes: Values) -> _Predicted | None:
        prediction = predict_with(self._law, changes, self._episodes, self._iterations)
        return _Predicted(prediction.iterations, prediction.clock) if prediction else None


def _find_drivers(law_check: LawCheck, law: Law, prediction: Prediction, keys: _KeyTester) -> None:
    terms = prediction.terms
    if prediction.clock:
        # The time was over before the required steps were made, so the clock's term goes last.
        terms = terms[1:] + terms[:1]
    for term in terms:
        if any(term.key == driver.key for driver in law_check.drivers):
            continue
        if term.evaluation:
            is_driver = _explains_evaluation(law_check, prediction)
        elif term is terms[0] or term.always:
            is_driver = True
        else:
            is_neutral = law.values[term.key] == term.neutral
            is_driver = not is_neutral and keys.matters(term.key, term.neutral)
        if is_driver:
            law_check.drivers.append(term)


def _explains_evaluation(law_check: LawCheck, prediction: Prediction) -> bool:
    """True if the law predicts some evaluation, and gives its steps as they were measured."""
    rows = prediction.evaluation or []
    return any(row.steps for row in rows) and all(
        row.steps == law_check.timeline.counts(number, evaluation=True).steps
        for number, row in enumerate(rows[: len(law_check.finished)], 1)
    )


def _sort_other_keys(law_check: LawCheck, law: Law, keys: _KeyTester, keys_read: set[str]) -> None:
    driver_keys = {driver.key for driver in law_check.drivers}
    for key, setting in law.trainer.settings.items():
        if not setting.by_user or setting.unknown or key in driver_keys:
            continue
        if not law.may_be_inert(key):
            continue
        if key in keys_read and keys.matters(key, setting.default):
            law_check.keys_whose_default_matters.append(key)
        else:
            law_check.inert_keys.append(key)
