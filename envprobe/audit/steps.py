"""The steps of a rerun, in their episodes.

A step is known by the index of the result whose observation the agent acted on.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable

import numpy as np

from envprobe.model.audit import ENDINGS, Ending, EnvResult

_SHORTEST_EPISODE = 3  # in a shorter one, the first step and the last are not apart
_FEWEST_CLOCK_READINGS = 4


class Steps:
    """Finds the steps at which the experiments change something."""

    def __init__(self, results: list[EnvResult]) -> None:
        self.results = results
        self.following: dict[int, int] = {}  # the same env's next result, across episodes too
        self.previous: dict[int, int] = {}
        self.episodes: list[list[int]] = []  # each begins with its reset
        latest: dict[int, list[int]] = {}
        for index, result in enumerate(results):
            if episode := latest.get(result.env):
                self.following[episode[-1]], self.previous[index] = index, episode[-1]
            if result.step == 0:
                latest[result.env] = []
                self.episodes.append(latest[result.env])
            latest[result.env].append(index)
        self.envs = len(latest)

    def last(self, ending: Ending) -> list[int]:
        """The last step of each episode that has ended in this way, and not in both."""
        flags = (ending == "termination", ending == "truncation")
        return [
            episode[-2]
            for episode in self.episodes
            if len(episode) > _SHORTEST_EPISODE
            and (self.results[episode[-1]].terminated, self.results[episode[-1]].truncated) == flags
        ]

    @functools.cached_property
    def all_last(self) -> list[int]:
        """The last steps of both kinds, the rarer kind first."""
        rarer, other = sorted(map(self.last, ENDINGS), key=len)
        return rarer + other

    @functools.cached_property
    def finals(self) -> list[int]:
        """The results that end an episode. Nothing acts on their observations."""
        return [at for at, each in enumerate(self.results) if each.terminated or each.truncated]

    @functools.cached_property
    def firsts(self) -> list[int]:
        """The first step of each episode that follows another."""
        resets = (self.following.get(final) for final in self.finals)
        return [at for at in resets if at in self.following and self.results[at].step == 0]

    @functools.cached_property
    def middles(self) -> dict[int, list[int]]:
        """A step from the middle of each episode, with the steps after it."""
        long_enough = [episode for episode in self.episodes if len(episode) > _SHORTEST_EPISODE + 1]
        halves = (episode[(len(episode) - 2) // 2 : -1] for episode in long_enough)
        return {half[0]: half[1:] for half in halves}

    def next_first(self, last: int) -> int | None:
        """The first step of the episode after the one that this step has ended."""
        reset = self.following.get(self.following[last])
        return reset if reset is not None and self.results[reset].step == 0 else None

    def after(self, steps: Iterable[int]) -> frozenset[int]:
        """The results of these steps."""
        return frozenset(self.following[step] for step in steps if step in self.following)

    def apart(self, lasts: Iterable[int]) -> list[int]:
        """Some of these last steps, of which no two are in episodes that follow each other."""
        chosen = []
        episodes: set[tuple[int, int]] = set()
        for last in lasts:
            env, episode = self.results[last].env, self.results[last].episode
            if episodes.isdisjoint({(env, episode - 1), (env, episode + 1)}):
                chosen.append(last)
                episodes.add((env, episode))
        return chosen

    def show_time(self, rows: dict[int, np.ndarray]) -> bool:
        """True if a column of these rows, which are by step, depends on the time and tells it."""
        if len({len(row) for row in rows.values()}) != 1:
            return False
        times = np.array([self.results[index].step for index in rows])
        values = np.array(list(rows.values()))
        distinct, first, of_row = np.unique(times, return_index=True, return_inverse=True)
        if len(distinct) < _FEWEST_CLOCK_READINGS:
            return False
        readings = values[first]
        is_alike = np.isclose(values, readings[of_row]).all(0)
        rises = np.diff(readings, axis=0) / np.diff(distinct)[:, None]
        is_monotone = (rises > 0).all(0) | (rises < 0).all(0)
        is_even = np.isclose(rises, rises[0], rtol=1e-2, atol=0).all(0)
        has_repeats = len(times) >= 2 * len(distinct)
        return bool((is_alike & is_monotone & (is_even | has_repeats)).any())
