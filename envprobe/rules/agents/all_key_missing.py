"""The rule all-key-missing."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from envprobe.families.support import tuples
from envprobe.rules.rule import Fault, Rule, case
from envprobe.rules.support import all_key, sites

if TYPE_CHECKING:
    from envprobe.child.inspector.facts import CallFacts
    from envprobe.recording.calls import Call


class AllKeyMissing(Rule):
    """Looks at the done flags of envs whose family needs the key."""

    name = "all-key-missing"
    severity = "error"
    title = 'An RLlib multi-agent env leaves out "__all__"'
    detection = (
        "The terminateds lack the key. The truncateds may lack it until every agent is truncated."
    )
    effect = "RLlib raises KeyError, or never sees the episode end."
    fix = 'Set terminateds["__all__"] and truncateds["__all__"] on every step.'

    def on_call(self, call: Call, facts: CallFacts) -> Iterator[Fault]:
        team, outcome = facts.team_step, call.outcome
        if team is None or outcome is None or not facts.family.needs_all_key:
            return
        if tuples.ALL_AGENTS not in outcome.terminated:
            yield self.from_terminateds().at(sites.of_users_method(call))
        elif team.nobody_left and all_key.is_missing(outcome):
            yield self.from_truncateds().at(sites.of_users_method(call))

    @case
    def from_terminateds(self) -> str:
        return 'The terminateds have no "__all__".'

    @case
    def from_truncateds(self) -> str:
        return 'Every agent has finished, and the truncateds have no "__all__".'
