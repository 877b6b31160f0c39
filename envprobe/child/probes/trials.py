"""One episode, played on a new copy and again after a history of other episodes."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass

import numpy as np

from envprobe.child.probes import entropy
from envprobe.child.probes.actions import RandomActions, Style
from envprobe.child.probes.attributes import StateSnapshot
from envprobe.child.probes.copies import EnvCopy
from envprobe.child.probes.playthrough import CallResult, Playthrough
from envprobe.rules.support import contents

_FIRST_HISTORY_SEED = 100_000  # apart from the episodes' seeds
_SEEDS_PER_HISTORY = 100


@dataclass(frozen=True)
class History:
    """Episodes that use a copy."""

    number: int  # decides their seeds and actions
    episodes: int
    most_steps: int  # of each; with 0, the copy is only reset
    style: Style = "uniform"
    obeys_masks: bool = True

    def calls(self, copy: EnvCopy) -> Iterator[None]:
        """Play them, and pause after each call."""
        first_seed = _FIRST_HISTORY_SEED + _SEEDS_PER_HISTORY * self.number
        entropy.fix(first_seed)
        for seed in range(first_seed, first_seed + self.episodes):
            actions = RandomActions(seed, self.style, self.obeys_masks)
            yield from _calls_of_episode(copy, seed, actions, self.most_steps)

    def play(self, copy: EnvCopy) -> None:
        """Play them."""
        for _ in self.calls(copy):
            pass


@dataclass(frozen=True)
class Episode:
    """The start of an episode, which any copy should play alike."""

    seed: int
    most_steps: int

    def results(self, copy: EnvCopy) -> list[Hashable]:
        """Play it, and keep no more than a comparison needs."""
        return [
            (contents.freeze(copy.observation), copy.rounded_reward, copy.endings)
            for _ in self._calls(copy)
        ]

    def playthrough(self, copy: EnvCopy) -> Playthrough:
        """Play it, and keep what a report needs, with the env's state at its start and end."""
        played = Playthrough([[]])
        for _ in self._calls(copy):
            played.episodes[0].append(CallResult.latest_of(copy))
            played.starts = played.starts or [StateSnapshot(copy.env)]
        played.ends = [StateSnapshot(copy.env)]
        return played

    def numbers(self, copy: EnvCopy, first_step: int = 0) -> np.ndarray:
        """Play it, and keep the numbers that it observes and earns from a step on."""
        rows = [
            contents.numbers_in([copy.observation, copy.reward])
            for _ in self._calls(copy)
            if copy.steps >= first_step
        ]
        return np.concatenate([[], *rows])

    def _calls(self, copy: EnvCopy) -> Iterator[None]:
        entropy.fix(self.seed)
        return _calls_of_episode(
            copy, self.seed, RandomActions.for_episode(self.seed), self.most_steps
        )


def _calls_of_episode(
    copy: EnvCopy, seed: int, actions: RandomActions, most_steps: int
) -> Iterator[None]:
    copy.reset(seed)
    yield
    is_over = False
    while copy.steps < most_steps and not is_over:
        is_over = copy.step(actions)
        yield
    if copy.ending:
        copy.close_episode()
