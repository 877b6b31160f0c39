"""Checks each trainer's law apart, in a run whose iterations several trainers ran in turn.

Each gets the events of its own iterations, renumbered from 1, as if it had made a run of its own.
"""

from __future__ import annotations

import copy
import dataclasses
from dataclasses import dataclass, field

import numpy as np

from envprobe.analysis import boundaries, periods
from envprobe.analysis.episode_model import EpisodeModel
from envprobe.analysis.inert_keys import sort_other_keys
from envprobe.analysis.lawcheck import LawCheck, Turn, check_law
from envprobe.analysis.timeline import Timeline, TimelineBuilder
from envprobe.model.trace import EventChunk, Run

_NO_TRAINER = -1


@dataclass
class Tally:
    """The counts so far of all of a run's events, or of one trainer's."""

    open_episodes: boundaries.OpenEpisodes = field(default_factory=boundaries.OpenEpisodes)
    builder: TimelineBuilder = field(default_factory=TimelineBuilder)

    def add(self, run: Run, chunk: EventChunk) -> boundaries.Boundaries:
        """Count a chunk, and return its boundaries."""
        self.open_episodes.grow(len(run.instances))
        period = periods.of_events(chunk)
        found = boundaries.split(chunk, period, self.open_episodes)
        self.builder.add(run, chunk, period, found)
        return found

    def finish(self, run: Run) -> Timeline:
        """Return the counts. Nothing may be added afterwards."""
        self.open_episodes.grow(len(run.instances))
        return self.builder.finish(run, self.open_episodes)


class TurnTallies:
    """A Tally for each trainer. It does no work until the run has a second one."""

    def __init__(self) -> None:
        self._tallies: list[Tally] = []

    def add(self, run: Run, chunk: EventChunk, whole: Tally) -> None:
        """Count a chunk that `whole`, the tally of the whole run, has yet to get."""
        if not run.later_trainers:
            return
        self._grow(run, whole)
        owners = _owners(run)
        owner_of_event = owners.take(chunk["iteration"])
        for index in np.unique(owner_of_event[owner_of_event != _NO_TRAINER]).tolist():
            numbers = _iterations_of(owners, index)
            own_events = _Selection(chunk, np.flatnonzero(owner_of_event == index), numbers)
            self._tallies[index].add(_own_run(run, index, numbers), own_events)

    def finish(self, run: Run, whole: Tally) -> list[Turn]:
        """Check each trainer's law, before `whole` is finished. Empty if there is only one."""
        if not run.later_trainers:
            return []
        self._grow(run, whole)
        owners = _owners(run)
        turns = []
        for index, tally in enumerate(self._tallies):
            numbers = _iterations_of(owners, index)
            turns.append(Turn(numbers, check_law(tally.finish(_own_run(run, index, numbers)))))
        return turns

    def _grow(self, run: Run, whole: Tally) -> None:
        if not self._tallies:  # until now, all events were the first trainer's
            self._tallies.append(copy.deepcopy(whole))
        self._tallies += [Tally() for _ in run.trainers[len(self._tallies) :]]


def check_whole_run(timeline: Timeline, turns: list[Turn]) -> LawCheck:
    """The first trainer's law and keys, with the counts and the verdict of the whole run."""
    if not turns:
        return check_law(timeline)
    first = turns[0].check
    whole = dataclasses.replace(
        first, timeline=timeline, finished=timeline.finished_counts(), turns=turns
    )
    if first.prediction and any(turn.check.state == "disagrees" for turn in turns):
        whole.state, whole.clock_decided = "disagrees", False
        whole.drivers, whole.inert_keys, whole.keys_whose_default_matters = [], [], []
    return whole


def inert_for_all(whole: LawCheck) -> list[str]:
    """The keys that are inert for every trainer for which the user set them, and drive none."""
    # A turn may begin in mid-episode, so only the whole run shows whether lengths are fixed.
    all_episodes = EpisodeModel(whole.timeline)
    inert: dict[str, None] = {}
    may_matter: set[str] = set()
    for turn in whole.turns:
        check = dataclasses.replace(turn.check, timeline=whole.timeline, episode_model=all_episodes)
        own_inert = sort_other_keys(check).inert
        inert |= dict.fromkeys(own_inert)
        by_user = {key for key, each in turn.check.run.trainer.settings.items() if each.by_user}
        may_matter |= by_user.difference(own_inert) | {term.key for term in check.drivers}
    return [key for key in inert if key not in may_matter]


def matching_turns(old: LawCheck, new: LawCheck) -> list[tuple[Turn, Turn]]:
    """The first trainer of each run, and later ones of one algorithm that began together."""
    (old_first, *old_later), (new_first, *new_later) = _all_turns(old), _all_turns(new)
    return [(old_first, new_first)] + [
        (before, after)
        for before in old_later
        for after in new_later
        if before.iterations[:1] == after.iterations[:1]
        and before.check.run.trainer.algorithm == after.check.run.trainer.algorithm
    ]


def _all_turns(whole: LawCheck) -> list[Turn]:
    run = whole.run
    count = run.iterations_asked if run.status == "predicted" else len(run.iterations)
    return whole.turns or [Turn(list(range(1, count + 1)), whole)]


def _owners(run: Run) -> np.ndarray:
    """The index of each iteration's trainer. The setup, iteration 0, goes with the first."""
    indexes = (record.trainer for record in run.iterations)
    return np.array([0, *(_NO_TRAINER if index is None else index for index in indexes)])


def _iterations_of(owners: np.ndarray, index: int) -> list[int]:
    return [number for number in np.flatnonzero(owners == index).tolist() if number > 0]


def _own_run(run: Run, index: int, numbers: list[int]) -> Run:
    return dataclasses.replace(
        run,
        trainer=run.trainers[index],
        later_trainers=[],
        iterations=[dataclasses.replace(run.iterations[n - 1], trainer=0) for n in numbers],
        experiments=run.experiments if index == 0 else [],  # a rerun makes only iteration 1
    )


class _Selection:
    """Some of a chunk's events, whose iterations are renumbered by their place in `numbers`."""

    def __init__(self, chunk: EventChunk, rows: np.ndarray, numbers: list[int]) -> None:
        self._chunk, self._rows, self._numbers = chunk, rows, numbers

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, column: str) -> np.ndarray:
        values = self._chunk[column].take(self._rows)
        if column == "iteration":
            return np.asarray(np.searchsorted(self._numbers, values, side="right"))
        return values
