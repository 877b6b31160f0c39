"""Decides which of the keys that leave the law's counts alone can change nothing else."""

from __future__ import annotations

from dataclasses import dataclass, field

from envprobe.analysis.lawcheck import LawCheck
from envprobe.model.law import ENDLESS

_FEWEST_EPISODES = 2  # to call a length fixed


@dataclass(frozen=True)
class OtherKeys:
    """The user's keys that played no part in the steps, by what else they may change."""

    inert: list[str] = field(default_factory=list)
    may_change_evaluation: list[str] = field(default_factory=list)
    may_change_episodes: list[str] = field(default_factory=list)  # through the actions


def sort_other_keys(law_check: LawCheck) -> OtherKeys:
    """Sort the keys whose defaults would give the same training counts on the same episodes."""
    keys, law = OtherKeys(), law_check.law
    if law is None or not law_check.inert_keys:
        return keys
    evaluates = _evaluates(law_check)
    actions_matter = not _lengths_are_fixed(law_check)
    for key in law_check.inert_keys:
        if evaluates and law.may_change_evaluation(key):
            keys.may_change_evaluation.append(key)
        elif actions_matter and law.may_change_actions(key):
            keys.may_change_episodes.append(key)
        else:
            keys.inert.append(key)
    return keys


def _evaluates(law_check: LawCheck) -> bool:
    """True if the run evaluated, or by the law will."""
    prediction = law_check.prediction
    is_predicted = prediction is not None and prediction.evaluation is not None
    return is_predicted or bool(law_check.timeline.evaluation_steps.any())


def _lengths_are_fixed(law_check: LawCheck) -> bool:
    """True if episodes were seen to repeat one length, and no running one has outlasted it."""
    timeline = law_check.timeline
    ended = {use: lengths[lengths != ENDLESS] for use, lengths in timeline.lengths.items()}
    if sum(map(len, ended.values())) < _FEWEST_EPISODES or not law_check.episode_model.is_fixed:
        return False
    longest = max(lengths.max(initial=0) for lengths in ended.values())
    return all(timeline.open.steps[use.instance] < longest for use in ended)
