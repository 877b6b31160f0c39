"""Ties the user's TensorBoard scalars to recorded episodes, by their values."""

from __future__ import annotations

import itertools
import re
import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from envprobe.model.episode_notes import EpisodeLog
from envprobe.model.paths import Site
from envprobe.rules.support import ended_episodes
from envprobe.rules.support.ended_episodes import Ended
from envprobe.rules.support.logged_values import is_close

if TYPE_CHECKING:
    from envprobe.analysis.analyser import Analysis

_FEWEST_POINTS = 3  # fewer might fit by chance
_MOST_TAGS = 50
_OF_EPISODES = re.compile("return|rew|score|len|duration", re.IGNORECASE)
# A tag that says it holds something else than each episode's own number.
_A_SUMMARY = re.compile(
    r"cumul|lifetime|overall|so_far|max|min|best|worst|success|\d", re.IGNORECASE
)


@dataclass(frozen=True)
class Scalar:
    """A tag's values, and the episodes in the order of one autoreset mode."""

    log: EpisodeLog
    values: list[float]
    episodes: list[Ended]
    slots: int  # of the vector env that played them all; 0 if there is none

    @property
    def site(self) -> Site:
        """The line that logs it."""
        return Site(self.log.file, self.log.line)

    @property
    def returns(self) -> list[float]:
        """The recorded ones."""
        return [each.reward for each in self.episodes]

    @property
    def groups(self) -> list[list[Ended]]:
        """The episodes by the vector step that ended them. Empty without a vector env."""
        return ended_episodes.by_vector_step(self.episodes) if self.slots else []

    @property
    def may_be_wrong(self) -> bool:
        """True if it is named as each episode's return or length, and is neither."""
        name, lengths = self.log.name, [each.steps for each in self.episodes]
        is_so_named = bool(_OF_EPISODES.search(name)) and not _A_SUMMARY.search(name)
        return is_so_named and not self.equals(self.returns) and not self.equals(lengths)

    def equals(self, expected: Sequence[float]) -> bool:
        """True if the values are these."""
        return self._has_points_for(len(expected)) and all(map(is_close, self.values, expected))

    def groups_with_one_point(self) -> list[list[Ended]] | None:
        """The episodes by vector step, if each step has one point, that of one of them."""
        groups = self.groups
        returns = [[each.reward for each in group] for group in groups]
        if not self._has_points_for(len(groups)) or self.equals(
            list(map(statistics.fmean, returns))
        ):
            return None
        pairs = zip(self.values, returns, strict=False)
        is_one_of_each = all(any(is_close(value, each) for each in own) for value, own in pairs)
        return groups[: len(self.values)] if is_one_of_each else None

    def running_sums(self) -> list[float]:
        """What a tally for each env would hold at each episode's end, if it were never cleared."""
        tallies: dict[int, float] = {}
        sums = []
        for each in self.episodes:
            tallies[each.instance] = tallies.get(each.instance, 0.0) + each.reward
            sums.append(tallies[each.instance])
        return sums

    def lengths_off_by(self, steps: int, from_episode: int) -> list[float]:
        """The lengths, with so many more steps from each env's episode of this number on."""
        numbers: Counter[int] = Counter()
        lengths: list[float] = []
        for each in self.episodes:
            numbers[each.instance] += 1
            lengths.append(each.steps + steps * (numbers[each.instance] >= from_episode))
        return lengths

    def window(self) -> int | None:
        """The number of last episodes of which each value is the mean, if there is one."""
        if self.equals(self.returns) or not self._has_points_for(len(self.episodes)):
            return None
        sums = [0.0, *itertools.accumulate(self.returns[: len(self.values)])]

        def mean(end: int, size: int) -> float:
            return (sums[end] - sums[max(end - size, 0)]) / min(end, size)

        for size in range(2, len(sums)):
            if all(is_close(value, mean(end, size)) for end, value in enumerate(self.values, 1)):
                return size
        return None

    def _has_points_for(self, count: int) -> bool:
        """The run may have been stopped before it logged the last."""
        return len(self.values) <= count and (
            len(self.values) >= count - 1 or not self.log.is_whole
        )


def each(analysis: Analysis) -> Iterator[Scalar]:
    """Each tag that has enough points, once for each order of the episodes."""
    logs = [
        log
        for log in analysis.run.logs
        if log.kind == "scalar" and len(log.entries) >= _FEWEST_POINTS
    ]
    orders = ended_episodes.in_each_order(analysis) if logs else []
    is_vector = bool(orders) and ended_episodes.are_of_one_vector_env(analysis)
    slots = len(analysis.timeline.training_instances) if is_vector else 0
    for log in logs[:_MOST_TAGS]:
        values = [entry.value for entry in log.entries]
        yield from (Scalar(log, values, order, slots) for order in orders)


def suspects(analysis: Analysis) -> Iterator[Scalar]:
    """Those that may be wrong, in whichever order the episodes ended."""
    for _, group in itertools.groupby(each(analysis), key=lambda scalar: id(scalar.log)):
        orders = list(group)
        if all(scalar.may_be_wrong for scalar in orders):
            yield from orders
