"""Asks the law which changed setting accounts for which changed count, one setting at a time."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import NamedTuple

from envprobe.analysis.lawcheck import LawCheck, Turn
from envprobe.analysis.prediction import WatchedValues, predict
from envprobe.model.diff import Change, ComparedCount, CountChange, RunPart
from envprobe.model.law import Episodes, Unpredictable, Values
from envprobe.model.trace import COUNT_NAMES, Counts


@dataclass(frozen=True)
class SettingEffect:
    """What the law gives for one count, if a setting is changed apart from the others."""

    change: CountChange  # says which count, in which iteration
    amount: int
    is_changed_alone: bool  # else all settings but this one are changed
    is_exact: bool  # else the amount depends on episode lengths


class CountKey(NamedTuple):
    """Names one count of one part of a run."""

    name: ComparedCount
    part: RunPart
    iteration: int | None = None


_Predicted = dict[CountKey, int]  # empty where the law has no prediction


def attribute(
    old: Turn, new: Turn, counts: list[CountChange], settings: list[Change]
) -> dict[str, SettingEffect]:
    """Fill in `keys` and `by_lengths` of the counts that both trainers made.

    Returns the effect of each key so named.
    """
    # Each law numbers its own trainer's iterations from 1.
    pairs = enumerate(zip(old.iterations, new.iterations, strict=False), 1)
    own_numbers = {before: own for own, (before, after) in pairs if before == after}
    shared = [change for change in counts if change.iteration in own_numbers]
    renumbered = [
        dataclasses.replace(change, iteration=own_numbers[change.iteration or 0])
        for change in shared
    ]
    effects = _attribute(old.check, new.check, renumbered, settings)
    for change, attributed in zip(shared, renumbered, strict=True):
        change.keys, change.by_lengths = attributed.keys, attributed.by_lengths
    return {
        key: dataclasses.replace(effect, change=shared[renumbered.index(effect.change)])
        for key, effect in effects.items()
    }


def _attribute(
    old: LawCheck, new: LawCheck, counts: list[CountChange], settings: list[Change]
) -> dict[str, SettingEffect]:
    iterations = max((change.iteration or 0 for change in counts), default=0)
    if not (iterations and _share_a_law(old, new) and _law_holds(old) and _law_holds(new)):
        return {}
    swaps = _Swaps(_RunLaw(old, iterations), _RunLaw(new, iterations), settings)
    lengths_may_differ = not _have_one_length(old, new)
    for change in counts:
        if swaps.gives_both_counts(change):
            change.keys = swaps.keys_behind(change)
            change.by_lengths = lengths_may_differ and swaps.lengths_matter(change)
    effects = {}
    for setting in settings:
        blamed = [change for change in counts if setting.key in change.keys]
        if blamed:
            shown = next((change for change in blamed if change.count == "steps"), blamed[0])
            effects[setting.key] = swaps.effect(setting.key, shown)
    return effects


def _share_a_law(old: LawCheck, new: LawCheck) -> bool:
    if old.law is None or new.law is None:
        return False
    same_framework = old.run.trainer.framework == new.run.trainer.framework
    return same_framework and old.law.is_same_law(new.law)


def _law_holds(law_check: LawCheck) -> bool:
    """True if the law gave this run's steps, or there was no run to compare it with."""
    if law_check.run.status == "predicted":
        return law_check.prediction is not None and not law_check.prediction.clock
    return law_check.state == "agrees" or (
        law_check.state == "clock" and not law_check.clock_decided
    )


def _have_one_length(old: LawCheck, new: LawCheck) -> bool:
    """True if all training episodes of both runs had the same length."""
    old_lengths, new_lengths = set(old.timeline.length_counts), set(new.timeline.length_counts)
    return old.timeline.lengths_are_whole and len(old_lengths) == 1 and old_lengths == new_lengths


def _key_of(change: CountChange) -> CountKey:
    return CountKey(change.count, change.part, change.iteration)


class _RunLaw:
    """One run's law, applied to that run's settings and episodes."""

    def __init__(self, law_check: LawCheck, iterations: int) -> None:
        assert law_check.law is not None
        self._law = law_check.law
        self._iterations = iterations
        self.episode_model = law_check.episode_model
        self.keys_read: set[str] = set()
        self.as_traced = self._predict({}, self.episode_model.seen())
        # Changes are compared on typical episodes. The episode that was running at the end has no
        # length, so the ones that were seen cannot serve for a longer run.
        self._unchanged = self.with_settings({})

    def with_settings(self, changes: Values) -> _Predicted:
        return self._predict(changes, self.episode_model.typical())

    def differs(self, predicted: _Predicted, key: CountKey) -> bool:
        """True if that prediction gives another count than this run's own settings do."""
        both_have_it = key in predicted and key in self._unchanged
        return both_have_it and predicted[key] != self._unchanged[key]

    def _predict(self, changes: Values, episodes: Episodes) -> _Predicted:
        values = WatchedValues({**self._law.values, **changes}, self.keys_read)
        try:
            prediction = predict(self._law, values, episodes, self._iterations)
        except Unpredictable:
            return {}
        no_evaluation = [Counts()] * len(prediction.iterations)
        return {
            **_by_key("iteration", prediction.iterations),
            **_by_key("evaluation", no_evaluation),
            **_by_key("evaluation", prediction.evaluation or []),
        }


def _by_key(part: RunPart, rows: list[Counts]) -> _Predicted:
    return {
        CountKey(name, part, number): getattr(row, name)
        for number, row in enumerate(rows, 1)
        for name in COUNT_NAMES
    }


class _Swaps:
    """What the law predicts when each run takes over settings from the other."""

    def __init__(self, old: _RunLaw, new: _RunLaw, settings: list[Change]) -> None:
        self._old = old
        self._new = new
        keys_read = old.keys_read | new.keys_read
        read = [each for each in settings if each.key in keys_read]
        # By key: the old run with only that change, and the new run without only that change.
        self._applied = {each.key: old.with_settings({each.key: each.new}) for each in read}
        self._undone = {each.key: new.with_settings({each.key: each.old}) for each in read}
        # The old settings on the new run's episodes.
        self._all_undone = new.with_settings({each.key: each.old for each in read})

    def gives_both_counts(self, change: CountChange) -> bool:
        key = _key_of(change)
        gives_old = self._old.as_traced.get(key) == change.old
        return gives_old and self._new.as_traced.get(key) == change.new

    def keys_behind(self, change: CountChange) -> list[str]:
        """The keys without which the count would not be what it is; else those that suffice."""
        count = _key_of(change)
        if self._all_undone and not self._new.differs(self._all_undone, count):
            # A limit on the episodes' length cannot be undone on the episodes that it has cut.
            return [key for key, applied in self._applied.items() if self._gives(applied, change)]
        needed = [key for key, undone in self._undone.items() if self._new.differs(undone, count)]
        return needed or [
            key for key, applied in self._applied.items() if self._old.differs(applied, count)
        ]

    def _gives(self, applied: _Predicted, change: CountChange) -> bool:
        count = _key_of(change)
        return self._old.differs(applied, count) and applied[count] == change.new

    def lengths_matter(self, change: CountChange) -> bool:
        count = _key_of(change)
        if count in self._all_undone and not self._new.differs(self._all_undone, count):
            return True  # the settings change nothing, so the lengths are all that is left
        # Where lengths vary, two typical sets of episodes would differ by chance alone.
        are_fixed = self._old.episode_model.is_fixed and self._new.episode_model.is_fixed
        return are_fixed and self._old.differs(self._all_undone, count)

    def effect(self, key: str, change: CountChange) -> SettingEffect:
        count = _key_of(change)
        is_changed_alone = self._old.differs(self._applied[key], count)
        predicted = self._applied[key] if is_changed_alone else self._undone[key]
        is_exact = self._old.episode_model.is_fixed
        return SettingEffect(change, predicted[count], is_changed_alone, is_exact)
