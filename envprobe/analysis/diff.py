"""Compares two runs: their counts, their settings and their findings."""

from __future__ import annotations

import dataclasses
import re
import typing
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from envprobe.analysis import attribution, turns
from envprobe.analysis.attribution import CountKey, SettingEffect
from envprobe.analysis.lawcheck import LawCheck
from envprobe.model.diff import Change, CountChange, EndedBy, RunPart
from envprobe.model.summary import Finding, Measured, Summary
from envprobe.model.trace import COUNT_NAMES, Trainer

ENDED_BY: tuple[EndedBy, ...] = typing.get_args(EndedBy)
_MOST_TELLING_PART_FIRST: tuple[RunPart, ...] = ("iteration", "evaluation", "run", "setup")


@dataclass(frozen=True)
class ComparedRun:
    """One of the two runs."""

    summary: Summary
    law_check: LawCheck


@dataclass(frozen=True)
class Comparison:
    """What differs between two runs, and what the law says about it."""

    old: ComparedRun
    new: ComparedRun
    counts: list[CountChange]
    settings: list[Change]
    effects: dict[str, SettingEffect]  # of the settings that account for a count
    new_findings: list[Finding]
    gone_findings: list[Finding]

    @property
    def status_differs(self) -> bool:
        """True if the runs did not end in the same way."""
        return self.old.summary.status != self.new.summary.status

    @property
    def trainer_differs(self) -> bool:
        """True if the framework or the algorithm is another."""
        return self.old.summary.framework != self.new.summary.framework

    @property
    def differs(self) -> bool:
        """True if a count, a finding or the status differs."""
        return bool(self.counts or self.new_findings or self.gone_findings or self.status_differs)

    def main_changes(self) -> list[CountChange]:
        """The changed counts of the one part of the run that tells the most."""
        counts = [each for each in self.counts if each.count not in ENDED_BY]
        if not counts:
            return []
        first = min(counts, key=lambda each: _MOST_TELLING_PART_FIRST.index(each.part))
        changes = [
            each for each in counts if each.part == first.part and each.iteration == first.iteration
        ]
        # Episodes mostly go with the resets, so they are named only where nothing else changed.
        return [each for each in changes if each.count != "episodes"] or changes

    @property
    def ends_differently(self) -> bool:
        """True if episodes end by other flags, beyond their number having changed."""
        return any(each.count in ENDED_BY for each in self.counts)

    def default_differs(self, key: str) -> bool:
        """For a changed setting: True if the user set it in neither run."""
        old, new = (
            [each.settings[key] for each in run.law_check.run.trainers if key in each.settings]
            for run in (self.old, self.new)
        )
        return bool(old and new) and not any(setting.by_user for setting in old + new)

    def keys_that_may_set_lengths(self) -> list[str]:
        """Changed settings with no known effect, which can reach the counts past the law."""
        law = self.new.law_check.law
        return [
            each.key
            for each in self.settings
            if law is not None
            and not law.may_be_inert(each.key)
            and each.key not in self.effects
            and not self.default_differs(each.key)
        ]

    def confirmed_keys(self) -> set[str]:
        """The drivers that a rerun confirmed, in either run."""
        drivers = [*self.old.summary.explanation.drivers, *self.new.summary.explanation.drivers]
        return {driver.key for driver in drivers if driver.verdict == "confirmed"}


def compare(
    old: ComparedRun, new: ComparedRun, rules_told_apart_by_message: Collection[str]
) -> Comparison:
    """Compare two runs.

    A finding is the same one if its rule and severity are. For the rules given, so must its
    message be, since each of their findings is about something else.
    """
    counts = _count_changes(old.summary, new.summary)
    # Where a key changed for several trainers, the first of them is shown.
    settings: dict[str, Change] = {}
    effects: dict[str, SettingEffect] = {}
    for before, after in turns.matching_turns(old.law_check, new.law_check):
        changed = list(_setting_changes(before.check.run.trainer, after.check.run.trainer))
        own_effects = attribution.attribute(before, after, counts, changed)
        effects |= {key: each for key, each in own_effects.items() if key not in settings}
        settings |= {each.key: each for each in changed if each.key not in settings}
    unmatched = _unmatched_findings(
        _Findings(old.summary.findings, new.summary.findings), rules_told_apart_by_message
    )
    return Comparison(
        old, new, counts, list(settings.values()), effects, unmatched.new, unmatched.old
    )


def changes(old: Mapping[str, object], new: Mapping[str, object]) -> list[Change]:
    """The keys whose values differ. A missing value counts as None."""
    return [
        Change(key, old.get(key), new.get(key))
        for key in {**old, **new}
        if old.get(key) != new.get(key)
    ]


def _count_changes(old: Summary, new: Summary) -> list[CountChange]:
    old_counts, new_counts = _counts(old), _counts(new)
    if _ending_kinds(old) == _ending_kinds(new) and len(_ending_kinds(old)) == 1:
        # Then they would only repeat the change in the number of episodes.
        old_counts = {key: count for key, count in old_counts.items() if key.name not in ENDED_BY}
    return [
        CountChange(key.name, key.part, key.iteration, old_count, new_count)
        for key, old_count in old_counts.items()
        if old_count is not None
        and (new_count := new_counts.get(key)) is not None
        and old_count != new_count
    ]


def _ending_kinds(summary: Summary) -> set[str]:
    endings = [vars(each.ended_by) for each in summary.iterations if each.ended_by]
    return {name for each in endings for name, episodes in each.items() if episodes}


def _counts(summary: Summary) -> dict[CountKey, int | None]:
    """Every count of a report. One that was not measured is None."""
    counts: dict[CountKey, int | None] = {}

    def add(measured: Measured, part: RunPart, iteration: int | None = None) -> None:
        for name in COUNT_NAMES:
            counts[CountKey(name, part, iteration)] = getattr(measured, name)

    is_predicted = summary.status == "predicted"
    add(summary.setup, "setup")
    for number, iteration in enumerate(summary.iterations, 1):
        add(iteration, "iteration", number)
        add(iteration.evaluation, "evaluation", number)
        if ended_by := iteration.ended_by:
            for name, episodes in zip(ENDED_BY, dataclasses.astuple(ended_by), strict=True):
                counts[CountKey(name, "iteration", number)] = episodes
        if is_predicted:
            counts[CountKey("steps", "iteration", number)] = iteration.predicted_steps
    add(summary.evaluation or (Measured() if is_predicted else Measured(0, 0, 0)), "evaluation")
    add(summary.totals, "run")
    counts[CountKey("iterations", "run")] = len(summary.iterations)
    counts[CountKey("instances", "run")] = None if is_predicted else len(summary.instances)
    return counts


def _setting_changes(old: Trainer, new: Trainer) -> Iterator[Change]:
    old_settings, new_settings = old.settings, new.settings
    same_trainer = (old.framework, old.algorithm) == (new.framework, new.algorithm)
    for key in {**old_settings, **new_settings}:
        before, after = old_settings.get(key), new_settings.get(key)
        if before and after:
            change = Change(key, before.value, after.value)
        else:
            # A trace leaves out most of the keys that are at their default. Another trainer may
            # have no such key at all, so then only the user's own are listed.
            only = before or new_settings[key]
            if not same_trainer and not only.by_user:
                continue
            missing = only.default if same_trainer else None
            change = (
                Change(key, only.value, missing) if before else Change(key, missing, only.value)
            )
        # NaN equals nothing, not even itself.
        if change.old != change.new and repr(change.old) != repr(change.new):
            yield change


class _Findings(NamedTuple):
    old: list[Finding]
    new: list[Finding]


def _unmatched_findings(findings: _Findings, told_apart_by_message: Collection[str]) -> _Findings:
    """Those that only one run has. Findings with the same words are paired off first."""

    def identity(finding: Finding) -> Hashable:
        message = finding.message if finding.rule in told_apart_by_message else None
        return finding.rule, finding.severity, message

    def identity_and_words(finding: Finding) -> Hashable:
        without_numbers = re.sub(r"[\d.]+", "", finding.message)
        return identity(finding), without_numbers

    return _without_pairs(_without_pairs(findings, identity_and_words), identity)


def _without_pairs(findings: _Findings, key: Callable[[Finding], Hashable]) -> _Findings:
    """Drop each new finding that has the key of an old one, together with that one."""
    old_by_key: dict[Hashable, list[Finding]] = defaultdict(list)
    for finding in findings.old:
        old_by_key[key(finding)].append(finding)
    unpaired_new = []
    for finding in findings.new:
        if partners := old_by_key.get(key(finding)):
            partners.pop()
        else:
            unpaired_new.append(finding)
    unpaired_old = [finding for group in old_by_key.values() for finding in group]
    return _Findings(unpaired_old, unpaired_new)
