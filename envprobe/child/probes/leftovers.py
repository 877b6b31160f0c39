"""Searches for an episode that a used copy plays otherwise than a new one."""

from __future__ import annotations

import dataclasses
import time
from collections import defaultdict
from collections.abc import Hashable

from envprobe.child.probes import attributes
from envprobe.child.probes.actions import RandomActions
from envprobe.child.probes.copies import CopyMaker, EnvCopy, EnvFailed
from envprobe.child.probes.leftover_causes import Cause
from envprobe.child.probes.playthrough import Playthrough
from envprobe.child.probes.probe_results import UsedCopyDiffers
from envprobe.child.probes.trials import Episode, History
from envprobe.families.support.results import Unreadable
from envprobe.rules.support import contents

_SURE_TRIALS = 4  # which are made however slow the env is
_FIRST_TRIALS = 12  # whose attributes are compared too
_MOST_TRIALS = 300  # where an attribute has differed, or cannot be read
_MASKED_TRIALS = 6
_SEEDS_ON_LONG_USED_COPY = 3
_SHORT, _MEDIUM, _LONG = 5, 30, 120  # steps
_LONG_TRIAL_EVERY = 16
_IDLE_RESETS = 4
_WALL_TIME_PER_CPU_TIME = 2


class Search:
    """No episode has more than `steps` steps. The first few trials may go beyond `seconds`."""

    def __init__(self, maker: CopyMaker, steps: int, seconds: float, is_seeded: bool) -> None:
        self._maker, self._steps = maker, steps
        # By the CPU's time where that can be, so that a busy machine gets the same trials.
        self._last_cpu_time = time.process_time() + seconds
        self._last_time = time.monotonic() + _WALL_TIME_PER_CPU_TIME * seconds
        self._is_seeded = is_seeded  # reset's seed sets all of the env's randomness
        self._leftovers: dict[str, set[Hashable]] = defaultdict(set)  # by the attribute's label
        self._has_lead = self._has_engine = False
        self.trials = 0

    @property
    def was_cut_short(self) -> bool:
        """True if there was no time for the trials that every env gets."""
        return self.trials < _FIRST_TRIALS

    def with_valid_moves(self, long_used: EnvCopy | None) -> UsedCopyDiffers | None:
        """`long_used` may hold what only rare events leave."""
        found = self._make_trials(_FIRST_TRIALS)
        if found is None and long_used is not None:
            found = self._on_long_used(long_used)
        if found is None and (self._has_lead or self._has_engine):
            found = self._make_trials(_MOST_TRIALS)
        return found

    def after_masked_moves(self) -> UsedCopyDiffers | None:
        """An agent that knows of no mask makes them, and many games answer with a forfeit."""
        with self._maker.fresh() as copy:
            actions = RandomActions(0)
            copy.reset(0)
            copy.step(actions)
        if not actions.has_seen_mask:
            return None
        steps = min(_MEDIUM, self._steps)
        for number in range(_MASKED_TRIALS):
            try:
                found = self._try(
                    Episode(number, steps), History(number, 2, steps, obeys_masks=False)
                )
            except (EnvFailed, Unreadable):  # the env refuses such a move, as it may
                return None
            if found is not None:
                return found
        return None

    def _make_trials(self, up_to: int) -> UsedCopyDiffers | None:
        while self.trials < up_to:
            is_late = (
                time.process_time() > self._last_cpu_time or time.monotonic() > self._last_time
            )
            if is_late and self.trials >= _SURE_TRIALS:
                break
            number, self.trials = self.trials, self.trials + 1
            if found := self._try(*self._plan(number), looks_inside=number < _FIRST_TRIALS):
                return found
        return None

    def _plan(self, number: int) -> tuple[Episode, History]:
        """Most trials are short, since a leftover mostly shows at once, if its seed lets it."""
        short, medium, long = (min(each, self._steps) for each in (_SHORT, _MEDIUM, _LONG))
        if self._has_engine and number >= _FIRST_TRIALS and number % 4 > 1:
            # What an engine keeps may show only at a collision, late in an episode.
            return Episode(number, self._steps), History(number, 1, self._steps)
        if number % 4 == 0:
            return Episode(number, short), History(number, 1, short)
        if number % 4 == 1:
            return Episode(number, short), History(number, _IDLE_RESETS, 0)
        if number % 4 == 2:
            return Episode(number, short), History(number, 2, medium, "sticky")
        if number < _FIRST_TRIALS:
            return Episode(number, self._steps // 2), History(number, 1, self._steps)
        steps = long if (number + 1) % _LONG_TRIAL_EVERY == 0 else medium
        return Episode(number, steps), History(number, 1, steps, "constant")

    def _try(
        self, episode: Episode, history: History, looks_inside: bool = False
    ) -> UsedCopyDiffers | None:
        with self._maker.fresh() as copy:
            if looks_inside:
                fresh, used, _ = _play_twice(copy, episode, history)
                self._look_for_leads(fresh, used)
                differs = fresh != used
            else:
                first = episode.results(copy)
                history.play(copy)
                differs = episode.results(copy) != first
        if not differs:
            return None
        # The later steps tell a stale observation from a stale state.
        longer = dataclasses.replace(
            episode, most_steps=max(episode.most_steps, min(_MEDIUM, self._steps))
        )
        return self._confirm(longer, history) or self._confirm(episode, history)

    def _look_for_leads(self, fresh: Playthrough, used: Playthrough) -> None:
        """A flag that only says that the env has been stepped is no lead."""
        self._has_engine = used.starts[0].has_engine
        starts, ends = used.starts[0].values, used.ends[0].values
        for label in attributes.differing(fresh.starts[0].values, starts):
            self._leftovers[label].add(starts.get(label))
            lasts = ends.get(label) != fresh.ends[0].values.get(label)
            self._has_lead = self._has_lead or lasts or len(self._leftovers[label]) > 1

    def _confirm(self, episode: Episode, history: History) -> UsedCopyDiffers | None:
        with self._maker.fresh() as copy:
            fresh, used, before = _play_twice(copy, episode, history)
        if fresh == used:
            return None
        cause = Cause(self._maker, episode, fresh, used, history, copy.resets - 1, self._steps)
        return UsedCopyDiffers(copy, fresh, used, before, not self._is_seeded, cause)

    def _on_long_used(self, copy: EnvCopy) -> UsedCopyDiffers | None:
        for seed in range(_SEEDS_ON_LONG_USED_COPY):
            episode = Episode(seed, min(_LONG, self._steps // 2))
            with self._maker.fresh() as new:
                fresh = episode.playthrough(new)
            before = contents.freeze(copy.observation)
            used = episode.playthrough(copy)
            self._look_for_leads(fresh, used)
            if used != fresh and self._new_copies_agree(episode, fresh):
                cause = Cause(self._maker, episode, fresh, used, copy, copy.resets - 1, self._steps)
                return UsedCopyDiffers(copy, fresh, used, before, not self._is_seeded, cause)
        return None

    def _new_copies_agree(self, episode: Episode, fresh: Playthrough) -> bool:
        """They may differ by design, as with an id for each copy."""
        with self._maker.fresh() as new:
            return episode.playthrough(new) == fresh


def _play_twice(
    copy: EnvCopy, episode: Episode, history: History
) -> tuple[Playthrough, Playthrough, Hashable]:
    """The episode before and after the history, and the history's last observation."""
    fresh = episode.playthrough(copy)
    history.play(copy)
    before = contents.freeze(copy.observation)
    return fresh, episode.playthrough(copy), before
