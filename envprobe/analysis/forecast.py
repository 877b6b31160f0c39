"""Predicts the first iteration of a rerun, as a range where episode lengths vary."""

from __future__ import annotations

from envprobe.analysis.lawcheck import LawCheck
from envprobe.analysis.prediction import predict_with, with_required_overrides
from envprobe.model.law import Episodes, Values
from envprobe.model.trace import COUNT_NAMES, Counts, Rerun


def forecast(law_check: LawCheck, changes: Values, evaluation: bool = False) -> Rerun | None:
    """A rerun with these changes, with the lowest and highest counts that it may make.

    Returns None if the law has no prediction. Where the clock decides, the rerun has no counts.
    """
    return _forecast(law_check, changes, law_check.episode_model.possible_runs(), evaluation)


def estimate(law_check: LawCheck, changes: Values) -> Rerun | None:
    """Like `forecast`, but quick: it predicts from one typical set of episodes."""
    return _forecast(law_check, changes, [law_check.episode_model.typical()], evaluation=False)


def _forecast(
    law_check: LawCheck, changes: Values, possible_runs: list[Episodes], evaluation: bool
) -> Rerun | None:
    assert law_check.law is not None
    rerun = Rerun(with_required_overrides(law_check.law, changes), evaluation)
    rows: list[Counts] = []
    for episodes in possible_runs:
        prediction = predict_with(law_check.law, rerun.changes, episodes, iterations=1)
        if prediction is None:
            return None
        if prediction.clock:
            return rerun
        if evaluation:
            rows += prediction.evaluation or [Counts()]
        else:
            rows += prediction.iterations
    columns = {name: [getattr(row, name) for row in rows] for name in COUNT_NAMES}
    rerun.low = Counts(**{name: min(column) for name, column in columns.items()})
    rerun.high = Counts(**{name: max(column) for name, column in columns.items()})
    return rerun
