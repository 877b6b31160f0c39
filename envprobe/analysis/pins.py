"""Finds the call at which each finding was first seen, for its pin in the HTML timeline."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from envprobe.analysis import boundaries
from envprobe.analysis.boundaries import Boundaries
from envprobe.model.lanes import Pin
from envprobe.model.summary import Finding

_MOST_PINS = 200


@dataclass
class _Search:
    """The search for the start of one finding's episode."""

    finding: int  # an index into Summary.findings
    instance: int
    episode: int  # from 1
    step: int
    episodes_passed: int = 0
    start: int | None = None  # the number of the call that began the episode


class PinFinder:
    """Follows the boundaries, to turn each finding's episode and step into a number of calls."""

    def __init__(self, findings: list[Finding], instances: int) -> None:
        self._searches = []
        for index, finding in enumerate(findings[:_MOST_PINS]):
            if finding.instance is None or not 0 <= finding.instance < instances:
                continue
            episode, step = finding.episode or 1, max(finding.step or 0, 0)
            start = 0 if episode == 1 else None  # the first episode may have no reset
            self._searches.append(_Search(index, finding.instance, episode, step, start=start))

    def add(self, found: Boundaries, call_numbers: np.ndarray) -> None:
        """Follow a chunk's boundaries. `call_numbers` says which call on its instance each is."""
        for search in self._searches:
            first, stop = np.searchsorted(found.instance, [search.instance, search.instance + 1])
            if first == stop:
                continue
            own = slice(first, stop)
            is_reset = found.is_reset[own]
            # As the rules count: a reset starts a further episode only if a step came before it.
            follows_step = (found.steps[own] > 0) | (found.previous[own] == boundaries.DONE)
            episodes_passed = search.episodes_passed + np.cumsum(is_reset & follows_step)
            starts = call_numbers[own][is_reset & (episodes_passed == search.episode - 1)]
            if len(starts):
                search.start = int(starts[-1])
            search.episodes_passed = int(episodes_passed[-1])

    def pins(self, lane_of_instance: np.ndarray, calls_in_lane: np.ndarray) -> Iterator[Pin]:
        """A pin for each finding whose episode was reached, in a lane that is shown."""
        for search in self._searches:
            lane = int(lane_of_instance[search.instance])
            if search.start is None or lane < 0 or calls_in_lane[lane] == 0:
                continue
            call = np.clip(search.start + search.step, 1, calls_in_lane[lane])
            yield Pin(search.finding, lane, int(call))
