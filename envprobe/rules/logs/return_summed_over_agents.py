"""The rule return-summed-over-agents."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from envprobe.model.words import amount_of
from envprobe.rules.rule import Fault, Rule, case
from envprobe.rules.support import logged_means, logged_values

if TYPE_CHECKING:
    from envprobe.analysis.analyser import Analysis


class ReturnSummedOverAgents(Rule):
    """Sets the logged return beside a single agent's."""

    name = "return-summed-over-agents"
    severity = "note"
    title = "The logged return adds up all agents"
    detection = "A trainer's logged mean return is that of the whole team, and not of one agent."
    effect = "The curve grows with the number of agents, and is flat in a zero-sum game."
    fix = "Plot the returns by agent or by policy, such as RLlib's agent_episode_returns_mean."

    def on_trace(self, analysis: Analysis) -> Iterator[Fault]:
        records = analysis.run.iterations
        if not any(record.agent_returns for record in records):
            return
        for means in logged_means.each_iteration(analysis):
            single = records[means.iteration - 1].agent_returns
            if not (single and single.mean is not None and means.covered and means.own):
                continue
            if not logged_values.is_close(means.recorded_return, single.mean):
                yield self.team_return(means.logged_return, single.mean)
                return

    @case
    def team_return(self, logged: float, single: float) -> str:
        return (
            f"The logged mean return, {amount_of(logged)}, is the sum over all agents. One "
            f"agent's is {amount_of(single)}."
        )
