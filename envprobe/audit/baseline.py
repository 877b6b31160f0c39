"""Makes the first reruns, which show what kind of learner this is and whether it is truncated."""

from __future__ import annotations

import dataclasses
import statistics
from typing import TypeVar

from envprobe.audit.learner import Learner, Rerun
from envprobe.audit.network_learner import NetworkLearner
from envprobe.audit.table_learner import TableLearner
from envprobe.model.audit import CannotCheck, Trial

LearnerT = TypeVar("LearnerT", bound=Learner)

_ENOUGH_ENDINGS = 4
_SHORTEST_LIMIT, _USUAL_LIMIT = 5, 12
_MOST_TABLES = 3


class NothingLearns(CannotCheck):
    """The script changes no network, and no array in place."""


def find_learner(rerun: Rerun, uses_torch: bool) -> Learner:
    """Raises CannotCheck if the experiment can see into none."""
    if uses_torch:
        learner = _with_baseline(NetworkLearner, Trial(), rerun)
        if learner.baseline.has_memory:
            raise CannotCheck(
                "The network is recurrent or has attention, so each step depends on others."
            )
        if learner.baseline.updates:
            if all(call.gradients is None for call in learner.baseline.calls):
                raise CannotCheck(
                    "The optimizer's weights are not in the layers of a torch module."
                )
            return _with_truncations(learner, Trial(), rerun)
    search = rerun(Trial(looks_for_table=True))
    for name in search.tables[:_MOST_TABLES]:
        table = _with_baseline(TableLearner, Trial(table=name), rerun)
        if table.bootstraps().is_usual:  # unlike a count of visits, or a log of rewards
            return _with_truncations(table, Trial(table=name), rerun)
    steps = sum(1 for result in (learner.baseline if uses_torch else search).results if result.step)
    problem = CannotCheck if search.changes_in_place or uses_torch else NothingLearns
    raise problem(
        f"In {steps} steps, no torch optimizer made an update, and no table got one new value a "
        "step from its other values. The audit can see into no other learner."
    )


def _with_baseline(kind: type[LearnerT], setup: Trial, rerun: Rerun) -> LearnerT:
    baseline = rerun(setup)
    shared = {"time_limit": setup.time_limit, "table": setup.table, "replay": baseline.replay}
    return kind(baseline, lambda trial: rerun(dataclasses.replace(trial, **shared)))  # type: ignore[arg-type]


def _with_truncations(learner: LearnerT, setup: Trial, rerun: Rerun) -> LearnerT:
    """The same learner with a time limit that some episodes reach, if too few reach its own."""
    steps, own_limit = learner.steps, learner.baseline.time_limit
    if len(steps.last("truncation")) >= _ENOUGH_ENDINGS:
        return learner
    lengths = [steps.results[last].step + 1 for last in steps.last("termination")]
    limit = _USUAL_LIMIT
    if len(lengths) >= _ENOUGH_ENDINGS:  # keep about half of them
        limit = max(int(statistics.median(lengths)) + 1, _SHORTEST_LIMIT)
    if own_limit is None or own_limit <= limit:
        if own_limit is None:
            learner.no_truncation_reason = (
                "No episode was truncated, and the env has no TimeLimit that could be lowered."
            )
        return learner
    try:
        limited = _with_baseline(type(learner), dataclasses.replace(setup, time_limit=limit), rerun)
    except CannotCheck as problem:
        learner.no_truncation_reason = f"The time limit was lowered to {limit} steps. {problem}"
        return learner
    limited.lowered_limit = limit
    return limited
