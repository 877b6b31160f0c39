"""Follows the episodes one by one, for the rules that need them in order.

That is slow, so it stops after the chunk that reaches a limit. Only rewards that are no numbers
and steps after a done flag are looked for to the end.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from envprobe.analysis import boundaries, periods
from envprobe.analysis.arrays import count_into, grown
from envprobe.analysis.boundaries import Boundaries, OpenEpisodes
from envprobe.model import flags
from envprobe.model.trace import EventChunk

_MOST_EVENTS = 5_000_000
_MOST_BOUNDARIES = 200_000


class SeededReset(NamedTuple):
    """A seed that was passed to reset, and from where."""

    seed: int
    origin: int  # an index into Run.origins


class Played(NamedTuple):
    """An episode that took a step."""

    steps: int
    reward: float
    ending: int  # its done flags; 0 if a reset cut it off, or if it was still running
    period: int  # of its last step

    @property
    def iteration(self) -> int:
        """In which, or after which, its last step was made."""
        return self.period // periods.PER_ITERATION

    @property
    def is_training(self) -> bool:
        """True if that step was one of an iteration's training."""
        return periods.is_training(self.period)

    @property
    def is_evaluation(self) -> bool:
        """True if it was one of any evaluation."""
        return bool(self.period & periods.EVALUATION)


class SkippedStart(NamedTuple):
    """Resets in a row, of which only the last was followed by a step."""

    skipped: int  # how many came before that one
    origin: int  # of that one: an index into Run.origins
    period: int

    @property
    def is_in_setup(self) -> bool:
        """True before the first iteration."""
        return self.period < periods.FIRST_AFTER_SETUP

    @property
    def is_evaluation(self) -> bool:
        """True during any evaluation."""
        return bool(self.period & periods.EVALUATION)

    @property
    def is_between_iterations(self) -> bool:
        """True after an iteration's end, and before the next."""
        return bool(self.period & periods.BETWEEN)


class BadReward(NamedTuple):
    """A reward that was NaN or infinite."""

    instance: int
    value: float
    row: int  # of Run.iterations, from 1


@dataclass
class InstanceHistory:
    """What happened to one instance."""

    lengths: list[int] = field(default_factory=list)  # of the episodes that ended, in order
    played: list[Played] = field(default_factory=list)
    skipped_starts: list[SkippedStart] = field(default_factory=list)
    started: int = 0  # training episodes that took a step
    seeds: Counter[SeededReset] = field(default_factory=Counter)  # of those episodes
    # Training episodes that a reset cut off, by the origin of that reset.
    cuts: Counter[int] = field(default_factory=Counter)
    cuts_between_iterations: int = 0  # training episodes that a reset cut off there
    after_done: int = 0  # steps after a done flag, with no reset between
    first_after_done: int | None = None  # the episode that the first of those followed
    resumed_after_evaluation: bool = False  # training stepped an episode that evaluation began


@dataclass
class History:
    """What happened to the instances, in the first `events` events."""

    instances: dict[int, InstanceHistory] = field(default_factory=dict)  # those that were called
    # Episodes that ended, by their length and their done flags.
    endings: Counter[tuple[int, int]] = field(default_factory=Counter)
    bad_reward: BadReward | None = None  # the first one
    bad_rewards: int = 0
    events: int = 0
    whole: bool = True  # else more events followed


class HistoryBuilder:
    """Builds a History from chunks of events."""

    def __init__(self) -> None:
        self._history = History()
        self._instances: dict[int, InstanceHistory] = defaultdict(InstanceHistory)
        self._boundaries = 0
        self._later_episodes = np.zeros(0, np.int64)  # of each instance, beyond the limit
        # About each instance's latest reset.
        self._latest_seed: dict[int, SeededReset | None] = {}
        self._was_reset_by_evaluation: dict[int, bool] = {}
        self._skipping: dict[int, SkippedStart] = {}

    def add(self, chunk: EventChunk, found: Boundaries) -> None:
        """Follow a chunk, whose boundaries are `found`."""
        self._add_bad_rewards(chunk)
        if self._boundaries > _MOST_BOUNDARIES or self._history.events >= _MOST_EVENTS:
            self._history.whole = False
            self._add_later_steps_after_done(found)
            return
        self._history.events += len(chunk)
        self._boundaries += len(found.position)
        self._add_boundaries(chunk, found)

    def finish(self, open_episodes: OpenEpisodes) -> History:
        """Return the History. Nothing may be added afterwards."""
        if self._history.whole:
            for instance in np.flatnonzero(open_episodes.steps).tolist():
                running = Played(
                    steps=int(open_episodes.steps[instance]),
                    reward=float(open_episodes.reward[instance]),
                    ending=0,
                    period=int(open_episodes.last_period[instance]),
                )
                self._add_steps(instance, running, int(open_episodes.previous[instance]))
        # Sorted, so that the order does not depend on how the events were cut into chunks.
        self._history.instances = dict(sorted(self._instances.items()))
        return self._history

    def _add_bad_rewards(self, chunk: EventChunk) -> None:
        if np.isfinite(chunk["reward"]).all():
            return
        is_counted_step = (chunk["flags"] & (flags.STEP | flags.UNCOUNTED)) == flags.STEP
        bad = np.flatnonzero(is_counted_step & ~np.isfinite(chunk["reward"]))
        self._history.bad_rewards += len(bad)
        if len(bad) and self._history.bad_reward is None:
            row = int(chunk["iteration"][bad[0]])
            instance, value = chunk["instance"][bad[0]], chunk["reward"][bad[0]]
            self._history.bad_reward = BadReward(int(instance), float(value), row)

    def _add_later_steps_after_done(self, found: Boundaries) -> None:
        """Of those beyond the limit, only how many there were and the first one's episode."""
        ended = found.instance[~found.is_reset & (found.previous != boundaries.DONE)]
        rows = np.flatnonzero((found.previous == boundaries.DONE) & (found.steps > 0))
        instances, firsts = np.unique(found.instance[rows], return_index=True)
        self._later_episodes = grown(self._later_episodes, int(found.instance.max(initial=0)) + 1)
        sums = np.add.reduceat(found.steps[rows], firsts)
        for instance, row, steps in zip(instances.tolist(), rows[firsts], sums, strict=True):
            history = self._instances[instance]
            history.after_done += int(steps)
            if not history.first_after_done:
                own = slice(np.searchsorted(found.instance, instance), row)
                in_chunk = np.count_nonzero(~found.is_reset[own])
                earlier = len(history.lengths) + self._later_episodes[instance]
                history.first_after_done = int(earlier + in_chunk)
        count_into(self._later_episodes, ended)

    def _add_boundaries(self, chunk: EventChunk, found: Boundaries) -> None:
        # Python reads lists much faster than it reads arrays.
        rows = zip(
            found.instance.tolist(),
            found.flags.tolist(),
            found.steps.tolist(),
            found.reward.tolist(),
            found.previous.tolist(),
            found.period.tolist(),
            found.last_period.tolist(),
            chunk["detail"].take(found.position).tolist(),
            chunk["seed"].take(found.position).tolist(),
            strict=True,
        )
        for instance, bits, steps, reward, previous, period, last_period, origin, seed in rows:
            history = self._instances[instance]
            if steps:
                ending = 0 if bits & flags.RESET else bits & flags.DONE
                self._add_steps(instance, Played(steps, reward, ending, last_period), previous)
            elif previous == boundaries.RESET:
                earlier = self._skipping.get(instance)
                skipped = earlier.skipped + 1 if earlier else 1
                self._skipping[instance] = SkippedStart(skipped, origin, period)
            if bits & flags.RESET:
                cuts_off = steps > 0 and previous == boundaries.RESET
                if cuts_off and periods.is_training(period) and periods.is_training(last_period):
                    history.cuts[origin] += 1
                elif cuts_off and period % periods.PER_ITERATION == periods.BETWEEN:
                    history.cuts_between_iterations += periods.is_training(last_period)
                self._was_reset_by_evaluation[instance] = (period & periods.EVALUATION) != 0
                seeded = SeededReset(seed, origin) if bits & flags.SEEDED else None
                self._latest_seed[instance] = seeded
            elif previous != boundaries.DONE:  # else the episode had ended already
                history.lengths.append(steps)
                self._history.endings[steps, bits & flags.DONE] += 1

    def _add_steps(self, instance: int, played: Played, previous: int) -> None:
        """Add the steps that followed a boundary of the kind `previous`."""
        history = self._instances[instance]
        if previous == boundaries.DONE:
            history.after_done += played.steps
            if not history.first_after_done:
                history.first_after_done = len(history.lengths)
            return
        history.played.append(played)
        if skipping := self._skipping.pop(instance, None):
            history.skipped_starts.append(skipping)
        if periods.is_training(played.period):
            history.started += 1
            if self._was_reset_by_evaluation.get(instance):
                history.resumed_after_evaluation = True
            if seed := self._latest_seed.get(instance):
                history.seeds[seed] += 1
