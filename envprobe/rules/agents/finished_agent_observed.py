"""The rule finished-agent-observed."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from envprobe.rules.rule import Fault, Rule, case
from envprobe.rules.support import sites

if TYPE_CHECKING:
    from envprobe.child.inspector.facts import CallFacts
    from envprobe.recording.calls import Call


class FinishedAgentObserved(Rule):
    """Reports an agent that the inspector saw again after its end."""

    name = "finished-agent-observed"
    severity = "error"
    title = "An agent gets observations after it finished"
    detection = "An agent is in the observations of a step after the one that ended it."
    effect = "RLlib raises an error; other trainers learn from the steps of a dead agent."
    fix = "Give an agent its last observation with its done flag, then leave it out of every dict."

    def on_call(self, call: Call, facts: CallFacts) -> Iterator[Fault]:
        team = facts.team_step
        if team is not None and team.still_observed is not None:
            yield self.observed_again(repr(team.still_observed)).at(sites.of_users_method(call))

    @case
    def observed_again(self, agent: str) -> str:
        return f"{agent} finished on an earlier step, and is still in the observations."
