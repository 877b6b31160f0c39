"""The rule agents-counted-as-envs."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from envprobe.model.words import amount_of, plural
from envprobe.rules.rule import Fault, Rule, case

if TYPE_CHECKING:
    from envprobe.analysis.analyser import Analysis


class AgentsCountedAsEnvs(Rule):
    """Says how many real envs stand behind the trainer's slots."""

    name = "agents-counted-as-envs"
    severity = "note"
    title = "The trainer's envs are the agents of fewer real envs"
    detection = "SuperSuit's vector env gives each agent of a PettingZoo env a slot of its own."
    effect = "The trainer counts each step and each episode once for every agent."
    fix = "Multiply a budget of steps by the number of agents, and read returns as one agent's."

    def on_trace(self, analysis: Analysis) -> Iterator[Fault]:
        agents = analysis.timeline.agents_as_instances
        if agents > 1:
            slots, mean = (
                len(analysis.timeline.training_instances),
                analysis.timeline.training_returns.mean,
            )
            yield self.slots_are_agents(
                slots, agents, "" if mean is None else amount_of(mean * agents)
            )

    @case
    def slots_are_agents(self, slots: int, agents: int, team_return: str) -> str:
        returns = f" Its returns are one agent's; a team's mean is {team_return}."
        return (
            f"The trainer's {slots} envs are {plural(slots // agents, 'real env')} of {agents} "
            f"agents, so it counts each reset, step and episode {agents} times."
            f"{returns if team_return else ''}"
        )
