"""Takes the records of single agents' returns out of the events, and sums them up by iteration."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from envprobe.model import flags
from envprobe.model.trace import Returns, Run
from envprobe.runfolder import layout
from envprobe.storage.collecting.raw_events import Columns


class _Tally(NamedTuple):
    returns: int = 0
    total: float = 0.0
    least: float = math.inf
    most: float = -math.inf


class AgentReturns:
    """Takes a run's events, in any order."""

    def __init__(self) -> None:
        self._by_iteration: dict[int, _Tally] = {}

    def copy(self) -> AgentReturns:
        """One that goes on from here, and leaves this one as it is."""
        other = AgentReturns()
        other._by_iteration = dict(self._by_iteration)
        return other

    def take_from(self, columns: Columns, is_counted: np.ndarray) -> Columns:
        """The events alone. `is_counted` is false for the rows of an env inside another."""
        bits = columns["flags"]
        is_return = bits & layout.AGENT_RETURN == layout.AGENT_RETURN
        if not is_return.any():
            return columns
        is_kept = is_return & is_counted & (bits & (flags.EVALUATION | flags.BETWEEN) == 0)
        iterations, values = columns["iteration"][is_kept], columns["reward"][is_kept]
        for iteration in np.unique(iterations).tolist():
            own = values[iterations == iteration].tolist()
            returns, total, least, most = self._by_iteration.get(iteration, _Tally())
            self._by_iteration[iteration] = _Tally(
                returns + len(own), total + sum(own), min(least, *own), max(most, *own)
            )
        return {name: column[~is_return] for name, column in columns.items()}

    def add_to(self, run: Run) -> None:
        """Fill in the run's iterations. An env with one agent has the same returns as its team."""
        spaces = [each.spaces for each in run.env_types if each.has_agents]
        if spaces and all(each and each.agents == 1 for each in spaces):
            return
        for number, record in enumerate(run.iterations, 1):
            tally = self._by_iteration.get(number)
            if tally and math.isfinite(tally.total):
                record.agent_returns = Returns.of(
                    tally.least, tally.total / tally.returns, tally.most
                )
