"""Simulates the env calls of Tianshou's Collector, given the episode lengths."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from envprobe.frameworks.slots import CallCounter, Slots
from envprobe.model.law import ENDLESS, Episodes, Unpredictable
from envprobe.model.trace import Counts

_MOST_RESETS_IN_A_ROW = 100


@dataclass(frozen=True)
class CollectSize:
    """How much one `collect` gathers from all envs together, and the key that says so."""

    key: str
    count: int
    unit: Literal["step", "episode"]


class SimulatedCollector:
    """A Collector and its vector env."""

    def __init__(self, episodes: Episodes, envs: int, evaluation: bool = False) -> None:
        self._counter = CallCounter()
        self._slots = Slots(
            self._counter, episodes, envs, resets_at_once=True, evaluation=evaluation
        )

    def take_counts(self) -> Counts:
        """The calls since the counts were last taken."""
        return self._counter.take_counts()

    def reset(self) -> None:
        """Reset every env."""
        self._counter.charge(len(self._slots))
        self._slots.reset_all()

    def collect(self, size: CollectSize) -> None:
        """Gather so many steps, or so many episodes."""
        if size.unit == "step":
            self._slots.run_vector_steps(math.ceil(size.count / len(self._slots)))
        else:
            self._collect_episodes(size.count)
            self.reset()

    def _collect_episodes(self, wanted: int) -> None:
        """An env drops out at its episode's end if the others suffice, so none is cut off."""
        slots, counts = self._slots, self._counter.counts
        playing = list(range(min(len(slots), wanted)))
        while playing:
            self._counter.charge(len(playing))
            length = min(self._steps_left(slot) for slot in playing)
            for slot in playing:
                slots.remaining[slot] -= length
            ended = [slot for slot in playing if slots.remaining[slot] == 0]
            for slot in ended:
                slots.reset(slot)
            counts.steps += length * len(playing)
            counts.episodes += len(ended)
            wanted -= len(ended)
            surplus = set(ended[: max(len(playing) - wanted, 0)])
            playing = [slot for slot in playing if slot not in surplus]

    def _steps_left(self, slot: int) -> int:
        """Passes over the episodes without an end, which a script's own resets have left."""
        for _ in range(_MOST_RESETS_IN_A_ROW):
            if self._slots.remaining[slot] < ENDLESS // 2:
                return self._slots.remaining[slot]
            self._slots.reset(slot)
            self._counter.counts.resets -= 1
        raise Unpredictable("it waits for an episode that was not seen to end")


def with_head_start(episodes: Episodes, head_start: Sequence[int]) -> Episodes:
    """The episodes, of which each training env has played so many steps already."""

    def lengths(runner: int, slot: int, evaluation: bool) -> Iterator[int]:
        whole = episodes.lengths(runner, slot, evaluation)
        if evaluation or slot >= len(head_start):
            return whole
        return itertools.chain([max(next(whole) - head_start[slot], 1)], whole)

    return Episodes(lengths)
