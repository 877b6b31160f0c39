"""Marks the steps by which agents leave a game of turns, one each, after its episode has ended.

The recorder writes them like any other step, since telling them apart there would slow it down.
"""

from __future__ import annotations

import numpy as np

from envprobe import families
from envprobe.model import flags
from envprobe.model.trace import Run
from envprobe.storage.collecting.raw_events import Columns


class LeavingAgents:
    """Takes a run's events in order."""

    def __init__(self) -> None:
        self.steps = 0  # that were marked
        self._takes_turns = self._has_ended = np.zeros(0, bool)

    def follow(self, run: Run) -> None:
        """Take on the instances that the run has by now."""
        names = {family.name for family in families.FAMILIES if family.takes_turns}
        kinds = [run.env_types[each.env_type].family for each in run.instances]
        self._takes_turns = np.array([kind in names for kind in kinds], bool)
        self._has_ended = np.append(self._has_ended, np.zeros(len(kinds), bool))[: len(kinds)]

    def mark(self, columns: Columns) -> None:
        """Give AFTER_EPISODE, and no done flag, to each step between a done flag and a reset."""
        if not self._takes_turns.any():
            return
        bits, instances = columns["flags"], columns["instance"]
        rows = np.flatnonzero(self._takes_turns[instances] & (bits & flags.UNCOUNTED == 0))
        rows = rows[np.argsort(instances[rows], kind="stable")]
        for own in np.split(rows, np.flatnonzero(np.diff(instances[rows])) + 1):
            if len(own):
                leaving = own[self._are_leaving(int(instances[own[0]]), bits[own])]
                bits[leaving] = bits[leaving] & ~np.uint16(flags.DONE) | flags.AFTER_EPISODE
                self.steps += len(leaving)

    def _are_leaving(self, instance: int, bits: np.ndarray) -> np.ndarray:
        is_reset, is_done = bits & flags.RESET != 0, bits & flags.DONE != 0
        # Before the first call and after each: whether the latest reset or done flag was a flag.
        states = np.append(self._has_ended[instance], is_done & ~is_reset)
        changes = np.append(True, is_reset | is_done)
        has_ended = states[np.maximum.accumulate(np.where(changes, np.arange(len(states)), 0))]
        self._has_ended[instance] = has_ended[-1]
        return np.asarray(has_ended[:-1] & ~is_reset)
