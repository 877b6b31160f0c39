"""The rule all-key-never-true."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from envprobe.rules.rule import Fault, Rule, case
from envprobe.rules.support import all_key, open_episodes, sites

if TYPE_CHECKING:
    from envprobe.child.inspector.facts import CallFacts
    from envprobe.child.probes.probe_results import ProbeResult
    from envprobe.recording.calls import Call


class AllKeyNeverTrue(Rule):
    """Looks for a step that leaves no agent, and for rollouts in which no episode ends."""

    name = "all-key-never-true"
    severity = "error"
    title = 'Every agent has finished, and "__all__" is still False'
    detection = "No agent is left to act, and neither dict ends the episode."
    effect = "The env is never reset, so RLlib fails or steps an empty episode for ever."
    fix = (
        'Set "__all__" once each agent is terminated or truncated, counting those that left '
        "earlier."
    )
    explains_stall = True

    def on_call(self, call: Call, facts: CallFacts) -> Iterator[Fault]:
        team, outcome = facts.team_step, call.outcome
        if team is None or outcome is None or not facts.family.needs_all_key:
            return
        if team.nobody_left and not all_key.is_missing(outcome):
            yield self.nobody_left(team.ended_agents).at(sites.of_users_method(call))

    def on_probes(self, result: ProbeResult) -> Iterator[Fault]:
        if result.kind != "open_episode" or not open_episodes.is_endless(result):
            return
        copy = result.rollouts.copy
        if copy.family.needs_all_key:
            fault = self.never_in_rollouts(result.rollouts.open_steps)
            yield fault.at(copy.site("step"), "warning")

    @case
    def nobody_left(self, agents: int) -> str:
        return f'All {agents} agents have finished, and "__all__" is False.'

    @case
    def never_in_rollouts(self, steps: int) -> str:
        return f'"__all__" was never True in {steps} steps.'
