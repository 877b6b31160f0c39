"""Finds the recorded episodes of which a trainer's logged means are the means."""

from __future__ import annotations

import dataclasses
import itertools
import math
import statistics
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from envprobe import frameworks
from envprobe.model.trace import LOGGED_LENGTH, LOGGED_RETURN, Run
from envprobe.rules.support import ended_episodes
from envprobe.rules.support.ended_episodes import Ended
from envprobe.rules.support.logged_values import is_close

if TYPE_CHECKING:
    from envprobe.analysis.analyser import Analysis

_MOST_ITERATIONS = 20  # the first that have means


@dataclass(frozen=True)
class LoggedMeans:
    """One iteration's logged means, beside those of the episodes that ended in it."""

    iteration: int
    logged_return: float
    logged_length: float | None
    own: list[Ended]
    covered: list[Ended] | None  # those that give the logged means; None if none were found

    @property
    def is_of_own_episodes(self) -> bool:
        """True if the means are those of the iteration's episodes."""
        return _give(self, [self.own])

    @property
    def covers_own_episodes(self) -> bool:
        """True if the means come from just those episodes, however they are weighted."""
        covered = self.covered or []
        return len(covered) == len(self.own) and all(
            each.iteration == self.iteration for each in covered
        )

    @property
    def holds_cut_episodes(self) -> bool:
        """True if the logged return has the rewards of episodes that a reset had cut off."""
        sums = [each.reward + each.reward_before for each in self.own]
        return any(each.reward_before for each in self.own) and is_close(
            self.logged_return, statistics.fmean(sums)
        )

    @property
    def recorded_return(self) -> float:
        """The mean of those. There must be some."""
        return statistics.fmean(each.reward for each in self.own)

    @property
    def recorded_length(self) -> float:
        """Likewise."""
        return statistics.fmean(each.steps for each in self.own)


def window_of(run: Run) -> tuple[int, str | None] | None:
    """How many episodes the trainer averages over, and the key that says so."""
    framework = frameworks.named(run.trainer.framework)
    if framework is None or framework.log_window is None:
        return None
    window = framework.log_window
    given = run.trainer.values.get(window.key or "")
    return given if isinstance(given, int) and given > 0 else window.episodes, window.key


def each_iteration(analysis: Analysis) -> Iterator[LoggedMeans]:
    """For the first iterations that logged a mean return."""
    run = analysis.run
    logged = [pair for pair in enumerate(run.iterations, 1) if LOGGED_RETURN in pair[1].reported]
    orders = ended_episodes.in_each_order(analysis) if logged else []
    if not orders or not all(math.isfinite(each.reward) for each in orders[0]):
        return
    # A trainer counts a team's steps in a way of its own.
    has_agents = any(each.has_agents for each in run.env_types)
    for number, record in logged[:_MOST_ITERATIONS]:
        own = [each for each in orders[0] if each.iteration == number]
        length = None if has_agents else record.reported.get(LOGGED_LENGTH)
        means = LoggedMeans(number, record.reported[LOGGED_RETURN], length, own, covered=None)
        windows = (parts for order in orders for parts in _windows(run, order, number))
        parts = next(
            (each for each in itertools.chain([[own]], windows) if _give(means, each)), None
        )
        covered = None if parts is None else [episode for part in parts for episode in part]
        yield dataclasses.replace(means, covered=covered)


def _windows(run: Run, order: list[Ended], iteration: int) -> Iterator[list[list[Ended]]]:
    """The episodes that a window may hold: as one part, or as one for each runner."""
    window = window_of(run)
    if window is None:
        return
    size, trainer = window[0], run.iterations[iteration - 1].trainer
    so_far = [each for each in order if each.iteration <= iteration]
    since_start = [each for each in so_far if run.iterations[each.iteration - 1].trainer == trainer]
    for pool in (so_far, since_start, [each for each in so_far if each.iteration == iteration]):
        yield [pool[-size:]]
        by_runner: dict[int | None, list[Ended]] = defaultdict(list)
        for each in pool:
            by_runner[run.instances[each.instance].runner].append(each)
        runners = len(
            {each.runner for each in run.instances if each.runner and not each.evaluation}
        )
        if runners > 1:  # each keeps its share of the window
            shares = [episodes[-math.ceil(size / runners) :] for episodes in by_runner.values()]
            yield shares
            yield [[episode for share in shares for episode in share]]


def _give(means: LoggedMeans, parts: list[list[Ended]]) -> bool:
    """True if the logged means are the means of the parts' means."""
    if not parts or not all(parts):
        return False
    reward = statistics.fmean(statistics.fmean(each.reward for each in part) for part in parts)
    steps = statistics.fmean(statistics.fmean(each.steps for each in part) for part in parts)
    return is_close(means.logged_return, reward) and is_close(means.logged_length or steps, steps)
