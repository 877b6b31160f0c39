"""Simulates one `sample()` on an env runner, on each of RLlib's two API stacks."""

from __future__ import annotations

import math
from collections import deque
from dataclasses import dataclass

from envprobe.frameworks.slots import Slots, Stretch
from envprobe.model.law import ENDLESS


@dataclass
class Sampled:
    """What one or more calls of `sample()` gave."""

    counted: int = 0  # env steps or agent steps, as count_steps_by says
    kept: int = 0  # steps that reach the learner
    chunks: int = 0  # the episodes, or pieces of episodes, that they come in

    def add(self, other: Sampled) -> None:
        """Add another call's amounts to these."""
        self.counted += other.counted
        self.kept += other.kept
        self.chunks += other.chunks


class NewStackRunner:
    """A runner of the new API stack, on which a reset takes the place of the slot's next step."""

    def __init__(self, slots: Slots, counts_agent_steps: bool) -> None:
        self._slots = slots
        self._counts_agent_steps = counts_agent_steps
        self._needs_reset = True

    def sample_round(self, fragment: int, complete_episodes: bool) -> Sampled:
        """Make this runner's part of a round."""
        if complete_episodes:
            return self.sample_episodes(len(self._slots))
        return self.sample_steps(fragment * len(self._slots))

    def sample_steps(self, wanted: int, force_reset: bool = False) -> Sampled:
        """Step all slots together until they have made at least this many steps."""
        slots = self._slots
        if self._needs_reset or force_reset:
            slots.reset_all()
            self._needs_reset = False
        sampled = Sampled()
        while sampled.counted < wanted:
            if self._counts_agent_steps:  # the number of agents may differ at each step
                stretch = slots.advance(1)
            else:
                stretch = slots.advance(math.ceil((wanted - sampled.counted) / len(slots)))
            sampled.counted += self._counted(stretch)
            sampled.chunks += len(stretch.ended_lengths)
        for remaining, elapsed in zip(slots.remaining, slots.elapsed, strict=True):
            if remaining and elapsed:  # an episode that goes on in the next round
                sampled.chunks += 1
        sampled.kept = sampled.counted
        return sampled

    def sample_episodes(self, wanted: int) -> Sampled:
        """Reset every slot, and step until so many episodes have ended. The others are dropped."""
        self._slots.reset_all()
        self._needs_reset = True
        sampled = Sampled()
        while sampled.chunks < wanted:
            stretch = self._slots.advance()
            kept_lengths = stretch.ended_lengths[: wanted - sampled.chunks]
            sampled.counted += self._counted(stretch)
            sampled.kept += sum(kept_lengths)
            sampled.chunks += len(kept_lengths)
        return sampled

    def _counted(self, stretch: Stretch) -> int:
        return stretch.agent_steps if self._counts_agent_steps else stretch.steps


class OldStackRunner:
    """A runner of the old API stack, which sends the next actions before it hands over a batch."""

    def __init__(self, slots: Slots, counts_agent_steps: bool) -> None:
        self._slots = slots
        self._counts_agent_steps = counts_agent_steps
        self._unbatched = [0] * len(slots)  # each slot's steps that are in no batch yet
        self._batches: deque[int] = deque()  # the sizes of those that wait to be handed over
        self._has_stepped = False

    def sample_round(self, fragment: int, complete_episodes: bool) -> Sampled:
        """Make this runner's part of a round."""
        batch_size = None if complete_episodes else fragment
        steps = 0
        while steps < fragment * len(self._slots):
            while not self._batches:
                self._reset_and_cut_batches(batch_size)
                self._step(batch_size)
            steps += self._batches.popleft()
        return Sampled(counted=steps, kept=steps)

    def _reset_and_cut_batches(self, batch_size: int | None) -> None:
        """With no `batch_size`, each episode is one batch."""
        for slot, remaining in enumerate(self._slots.remaining):
            if not remaining:
                self._slots.reset(slot)
            if batch_size:
                is_full = self._unbatched[slot] >= batch_size
            else:
                is_full = self._has_stepped and not remaining
            if is_full:
                self._batches.append(self._unbatched[slot])
                self._unbatched[slot] = 0

    def _step(self, batch_size: int | None) -> None:
        """Step on to the next point at which a batch may be cut or handed over."""
        if self._batches or self._counts_agent_steps:
            most_vector_steps = 1
        elif batch_size:
            most_vector_steps = batch_size - max(self._unbatched)
        else:
            most_vector_steps = ENDLESS
        stretch = self._slots.advance(most_vector_steps)
        self._has_stepped = True
        if self._counts_agent_steps:
            per_slot = stretch.agent_steps // len(self._slots)
        else:
            per_slot = stretch.vector_steps
        self._unbatched = [steps + per_slot for steps in self._unbatched]
