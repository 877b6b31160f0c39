"""The episode lengths that a law is given: as they were seen, or as they may be in another run."""

from __future__ import annotations

import itertools
import random
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

from envprobe.analysis.sequences import InstanceUse
from envprobe.analysis.timeline import Timeline
from envprobe.model.law import ENDLESS, Episodes

_RESAMPLES = 40
_MOST_POOLED = 5000


class _Slot(NamedTuple):
    """How a law names an env. Runners and their slots are both numbered from 0."""

    runner: int
    slot: int
    evaluation: bool


class EpisodeModel:
    """Answers a law's questions about episodes, from those of one run."""

    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self._uses = _uses_by_slot(timeline)
        self._finished: dict[InstanceUse, list[int]] = {
            use: lengths[lengths != ENDLESS][:_MOST_POOLED].tolist()
            for use, lengths in timeline.lengths.items()
        }
        every_length = itertools.chain.from_iterable(self._finished.values())
        self._pool = list(itertools.islice(every_length, _MOST_POOLED))
        self.knows_lengths = bool(self._pool)
        # All episodes had one length, or each instance had a length of its own, more than once.
        self.is_fixed = len(set(self._pool)) <= 1 or all(
            len(lengths) > 1 and len(set(lengths)) == 1 for lengths in self._finished.values()
        )

    def seen(self) -> Episodes:
        """Each slot's own episodes, in order, and then its usual ones."""
        if self._timeline.run.status == "predicted":  # no trainer played them in any order
            return self.typical()

        def lengths(slot: _Slot) -> Iterator[int]:
            use = self._uses.get(slot)
            own = self._timeline.lengths[use].tolist() if use else []
            return itertools.chain(own, itertools.cycle(self._usual_lengths(slot)))

        return self._episodes(lengths)

    def typical(self, seed: int = 0) -> Episodes:
        """Lengths that are drawn from those of the episodes that ended."""

        def lengths(slot: _Slot) -> Iterator[int]:
            usual = self._usual_lengths(slot)
            if self.is_fixed:
                return itertools.repeat(usual[0])
            generator = random.Random(hash((seed, slot.runner, slot.slot)))
            return (generator.choice(usual) for _ in itertools.count())

        return self._episodes(lengths)

    def possible_runs(self) -> list[Episodes]:
        """Enough different sets of episodes to bound the counts of another run."""
        if self.is_fixed:
            return [self.typical()]
        extremes = [self._all_of_length(min(self._pool)), self._all_of_length(max(self._pool))]
        return [*extremes, *(self.typical(seed) for seed in range(_RESAMPLES))]

    def _all_of_length(self, length: int) -> Episodes:
        return self._episodes(lambda slot: itertools.repeat(length))

    def _usual_lengths(self, slot: _Slot) -> list[int]:
        use = self._uses.get(slot)
        if use is not None:
            own = self._finished[use]
            if own and self.is_fixed:
                return own
            open_steps = self._timeline.open.steps[use.instance]
            if not own and open_steps >= max(self._pool, default=0):  # it outlasted all others
                return [ENDLESS]
        return self._pool or [ENDLESS]

    def _agents(self, runner: int, slot: int, evaluation: bool) -> Iterator[int]:
        seen = self._timeline.agents
        use = self._uses.get(_Slot(runner, slot, evaluation))
        if use is None or use not in seen:  # a slot that this run did not have is like its first
            use = next(iter(seen))
        return itertools.cycle(seen[use].tolist())

    def _episodes(self, lengths: Callable[[_Slot], Iterator[int]]) -> Episodes:
        return Episodes(
            lengths=lambda runner, slot, evaluation: lengths(_Slot(runner, slot, evaluation)),
            agents=self._agents if self._timeline.agents else None,
        )


def _uses_by_slot(timeline: Timeline) -> dict[_Slot, InstanceUse]:
    """Number the instances that played episodes, apart for training and for evaluation."""
    uses = {}
    for evaluation in (False, True):
        slots_by_runner: Counter[int | None] = Counter()
        for use in timeline.lengths:
            if use.evaluation == evaluation:
                runner = timeline.run.instances[use.instance].runner
                slot = slots_by_runner[runner]
                slots_by_runner[runner] += 1
                # A runner's instances are neighbours, so this is the latest runner to appear.
                uses[_Slot(len(slots_by_runner) - 1, slot, evaluation)] = use
    return uses
