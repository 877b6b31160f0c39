"""Follows which agents of a multi-agent env have appeared and which have ended."""

from __future__ import annotations

from collections.abc import Set

from envprobe.child.inspector.facts import CallFacts, TeamStep
from envprobe.model import flags
from envprobe.recording.calls import Call
from envprobe.rules.support import call_tree


class Team:
    """The agents of one instance's current episode."""

    def __init__(self) -> None:
        self._seen: set[object] = set()
        self._ended: set[object] = set()
        self._is_over = False

    def after_call(self, call: Call, facts: CallFacts) -> None:
        """Fill in `facts.team_step`, for a call that has returned."""
        if call.kind == flags.RESET:
            self._seen = set(facts.observation) if facts.has_observation else set()
            self._ended = set()
            self._is_over = False
            return
        outcome = call.outcome
        if self._is_over or outcome is None or not facts.has_observation:
            return
        if not call_tree.has_flags_by_agent(outcome):
            return
        observed = facts.observation.keys()
        still_observed = self._first_still_observed(call, observed)
        self._seen |= observed
        self._ended |= outcome.ended_agents
        nobody_left = bool(self._ended) and self._seen <= self._ended and not outcome.ending
        # Once nobody is left to end the episode, whatever follows is only a consequence.
        self._is_over = bool(outcome.ending) or (nobody_left and facts.family.needs_all_key)
        facts.team_step = TeamStep(len(self._ended), still_observed, nobody_left)

    def _first_still_observed(self, call: Call, observed: Set[object]) -> object | None:
        late = self._ended & observed
        if not late:
            return None
        first = min(late, key=str)
        if first in call.instance.family.agents_that_may_return(call.env):
            self._ended -= late
            return None
        return first
