"""Searches a law for the smallest change of settings that gives the wanted counts."""

from __future__ import annotations

import bisect
import itertools
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from envprobe.analysis.forecast import forecast
from envprobe.analysis.lawcheck import LawCheck
from envprobe.analysis.prediction import predict_with, with_required_overrides
from envprobe.model.law import Changes, Law, Prediction, Unpredictable, Values
from envprobe.model.trace import Counts

_MOST_NEUTRALISED_KEYS = 4
_STEADY_ITERATIONS = 3
_LARGEST_VALUE = 2**26
_SEARCH_SECONDS = 20


def distance(rows: Iterable[Counts], wanted: dict[str, int]) -> int:
    """How far these iterations are from the wanted counts, in sum. 0 if all have them."""
    return sum(abs(getattr(row, name) - count) for row in rows for name, count in wanted.items())


class _Rank(NamedTuple):
    """Orders candidates: the lower is the better, and an earlier field weighs more."""

    distance: int
    is_uncertain: bool
    changes: int
    is_unsteady: bool


@dataclass
class Candidate:
    """A change of settings, and what the law predicts for it."""

    changes: Changes
    prediction: Prediction
    distance: int  # from the wanted counts, over the iterations asked for
    is_certain: bool = False  # it gives the counts whatever the episodes' lengths
    is_steady: bool = False  # it gives them in later iterations too


def _rank(candidate: Candidate) -> _Rank:
    return _Rank(
        distance=candidate.distance,
        is_uncertain=not candidate.is_certain,
        changes=len(candidate.changes),
        is_unsteady=not candidate.is_steady,
    )


class Search:
    """Sets ever more keys to their neutral values, and for each such set adjusts one more key."""

    def __init__(self, law_check: LawCheck, law: Law, wanted: dict[str, int]) -> None:
        self._law_check = law_check
        self._law = law
        self._wanted = wanted
        self._iterations = law_check.run.iterations_asked
        self._deadline = time.monotonic() + _SEARCH_SECONDS

    def best(self) -> Candidate | None:
        """The best change that is found in time. None if the clock decides under every one."""
        best = None
        neutral_values = self._neutral_values()
        for size in range(_MOST_NEUTRALISED_KEYS + 1):
            # No candidate of this size can beat `perfect`. Once the best is `good_enough`,
            # larger sizes are not tried.
            perfect = _Rank(0, is_uncertain=False, changes=max(size, 1), is_unsteady=False)
            good_enough = _Rank(0, is_uncertain=False, changes=size + 1, is_unsteady=True)
            for neutralised in itertools.combinations(neutral_values.items(), size):
                for candidate in self._candidates(dict(neutralised)):
                    if best is None or _rank(candidate) < _rank(best):
                        best = candidate
                    if _rank(best) <= perfect:
                        return best
                if self._is_out_of_time():
                    return best
            if best is not None and _rank(best) <= good_enough:
                break
        return best

    def _is_out_of_time(self) -> bool:
        return time.monotonic() > self._deadline

    def _neutral_values(self) -> Changes:
        """Those that a rerun can set, and that differ from the traced ones. None counts as 0."""
        law = self._law
        return {
            key: value
            for key, value in law.neutral_values(law.values).items()
            if key in law.values and law.can_change(key) and (law.values[key] or 0) != (value or 0)
        }

    def _candidates(self, neutralised: Changes) -> Iterator[Candidate]:
        for changes in self._changes_to_try(neutralised):
            if candidate := self._assess(changes):
                yield candidate

    def _changes_to_try(self, neutralised: Changes) -> Iterator[Changes]:
        yield neutralised
        for changes in self._law.joint_changes({**self._law.values, **neutralised}, self._steps()):
            yield {**neutralised, **changes}
        for key in self._law.adjustable_keys({**self._law.values, **neutralised}):
            if key not in neutralised and self._law.can_change(key):
                for value in self._values_to_try(neutralised, key):
                    yield {**neutralised, key: value}

    def _values_to_try(self, neutralised: Changes, key: str) -> Iterator[int]:
        name, target = next(iter(self._wanted.items()))
        # The plain guess comes first: the key counts steps, and so many are needed.
        yield self._steps()
        # Counts grow with the key, so the values that give the target are a range. Try its two
        # ends, and the value below it, which is the nearest if the range is empty.
        lowest = self._lowest_reaching(neutralised, key, name, target)
        if lowest is None:
            return
        too_high = self._lowest_reaching(neutralised, key, name, target + 1)
        highest = lowest if too_high is None else too_high - 1
        yield from dict.fromkeys(max(value, 1) for value in (highest, lowest, lowest - 1))

    def _steps(self) -> int:
        """About how many steps it takes to get the first of the wanted counts."""
        name, target = next(iter(self._wanted.items()))
        mean_length = self._law_check.timeline.training_lengths.mean or 1
        return max(target if name == "steps" else round(target * mean_length), 1)

    def _lowest_reaching(
        self, neutralised: Changes, key: str, name: str, target: int
    ) -> int | None:
        """The lowest value of the key at which the count of this name is `target` or more."""

        def reaches(value: int) -> bool:
            prediction = self._predict({**neutralised, key: value}, iterations=1)
            # A trainer may refuse a size of 1 and still take larger ones.
            if self._is_out_of_time() or (prediction is None and value > 1):
                raise Unpredictable
            return prediction is not None and getattr(prediction.iterations[0], name) >= target

        try:
            high = 1
            while not reaches(high):
                high *= 2
                if high > _LARGEST_VALUE:
                    return None
            untried = range(high // 2 + 1, high)
            return untried.start + bisect.bisect_left(untried, True, key=reaches)
        except Unpredictable:
            return None

    def _predict(self, changes: Values, iterations: int) -> Prediction | None:
        """None where the law gives no exact counts."""
        changes = with_required_overrides(self._law, changes)
        episodes = self._law_check.episode_model.typical()
        prediction = predict_with(self._law, changes, episodes, iterations)
        return None if prediction is None or prediction.clock else prediction

    def _assess(self, changes: Values) -> Candidate | None:
        prediction = self._predict(changes, max(self._iterations, _STEADY_ITERATIONS))
        if prediction is None:
            return None
        real_changes = {
            key: value
            for key, value in with_required_overrides(self._law, changes).items()
            if self._law.values.get(key) != value
        }
        asked_for = prediction.iterations[: self._iterations]
        candidate = Candidate(real_changes, prediction, distance(asked_for, self._wanted))
        if candidate.distance == 0:
            candidate.is_certain = self._is_certain(changes)
            candidate.is_steady = distance(prediction.iterations, self._wanted) == 0
        return candidate

    def _is_certain(self, changes: Values) -> bool:
        rerun = forecast(self._law_check, changes)
        if rerun is None:
            return False
        bounds = [counts for counts in (rerun.low, rerun.high) if counts is not None]
        return distance(bounds, self._wanted) == 0
