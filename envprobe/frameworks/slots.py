"""Simulates the calls that a vector env makes, given its episode lengths. Every law uses this.

A slot is one env of a vector env. A vector step is one call on all of the slots together.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import islice

from envprobe.model.law import ENDLESS, Episodes, Unpredictable
from envprobe.model.trace import Counts
from envprobe.model.words import plural

# Work is measured in updates of one slot. The limit takes a few seconds to reach.
_MOST_WORK = 6_000_000
_WORK_PER_CHARGE = 2
_WORK_PER_VECTOR_ENV = 100
_WORK_PER_NEW_SLOT = 20


class CallCounter:
    """Adds up the simulated calls of all runners, and limits the work of one prediction."""

    def __init__(self) -> None:
        self.counts = Counts()
        self._work = 0

    def take_counts(self) -> Counts:
        """Return the counts so far, and start again from zero."""
        counts = self.counts
        self.counts = Counts()
        return counts

    def charge(self, work: int = 0) -> None:
        """Account for one pass of a loop. Raises Unpredictable once the limit is reached."""
        self._work += max(work, 0) + _WORK_PER_CHARGE
        if self._work > _MOST_WORK:
            raise Unpredictable("the run is too long to work through episode by episode")


@dataclass(slots=True)
class Stretch:
    """What happened in a run of vector steps, of which only the last can end episodes."""

    vector_steps: int
    steps: int
    agent_steps: int
    ended_lengths: list[int]  # of the episodes that ended, in the order of their slots


class Slots:
    """A simulated vector env.

    With `resets_at_once`, a slot is reset inside the last step of its episode. Without, the reset
    takes the place of the slot's next step.
    """

    def __init__(
        self,
        counter: CallCounter,
        episodes: Episodes,
        count: int,
        resets_at_once: bool,
        runner: int = 0,
        evaluation: bool = False,
    ) -> None:
        counter.charge(_WORK_PER_VECTOR_ENV + _WORK_PER_NEW_SLOT * count)
        self._counter = counter
        self._resets_at_once = resets_at_once
        self._lengths = [episodes.lengths(runner, slot, evaluation) for slot in range(count)]
        self._agents = None
        if episodes.agents is not None:
            self._agents = [episodes.agents(runner, slot, evaluation) for slot in range(count)]
        self.remaining = [0] * count  # steps left in each slot's episode; 0 if it awaits a reset
        self.elapsed = [0] * count  # steps made in each slot's episode

    def __len__(self) -> int:
        return len(self.remaining)

    def reset(self, slot: int) -> None:
        """Begin the slot's next episode."""
        self.remaining[slot] = next(self._lengths[slot])
        self.elapsed[slot] = 0
        self._counter.counts.resets += 1

    def reset_all(self) -> None:
        """Begin a new episode in every slot."""
        for slot in range(len(self)):
            self.reset(slot)

    def reset_for_setup(self) -> None:
        """Make the resets that come before the first iteration, and leave them uncounted."""
        self.reset_all()
        self._counter.take_counts()

    def advance(self, most_vector_steps: int = ENDLESS) -> Stretch:
        """Make vector steps until an episode ends or a slot is reset, or up to the limit."""
        length = min(most_vector_steps, max(min(self.remaining), 1))
        if length > ENDLESS // 2:
            raise Unpredictable("it waits for an episode that was not seen to end")
        self._counter.charge(len(self.remaining) * (length if self._agents else 1))
        stretch = Stretch(length, steps=0, agent_steps=0, ended_lengths=[])
        for slot, remaining in enumerate(self.remaining):
            if not remaining:
                self.reset(slot)
                continue
            stretch.steps += length
            stretch.agent_steps += (
                sum(islice(self._agents[slot], length)) if self._agents else length
            )
            self.remaining[slot] -= length
            self.elapsed[slot] += length
            if remaining == length:
                stretch.ended_lengths.append(self.elapsed[slot])
                if self._resets_at_once:
                    self.reset(slot)
        self._counter.counts.steps += stretch.steps
        self._counter.counts.episodes += len(stretch.ended_lengths)
        return stretch

    def run_vector_steps(self, count: int) -> None:
        """Make exactly this many vector steps."""
        while count > 0:
            count -= self.advance(count).vector_steps

    def run_episodes(self, count: int) -> None:
        """Make vector steps until at least this many episodes have ended."""
        while count > 0:
            count -= len(self.advance().ended_lengths)


def vector_arithmetic(envs: int, vector_steps: int, counts: Counts) -> str:
    """The sum that leads from vector steps to env steps, as a report shows it."""
    text = f"{plural(vector_steps, 'vector step')} x {plural(envs, 'env')}"
    if autoresets := vector_steps * envs - counts.steps:
        text += f" - {autoresets} spent on autoresets"
    return f"{text} = {plural(counts.steps, 'step')}"
