"""The rule finished-agent-listed."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from envprobe.families.support import objects, tuples
from envprobe.model import flags
from envprobe.rules.rule import Fault, Rule, case
from envprobe.rules.support import call_tree, sites

if TYPE_CHECKING:
    from envprobe.child.inspector.facts import CallFacts
    from envprobe.recording.calls import Call


class FinishedAgentListed(Rule):
    """Looks at `env.agents` after each step that should have removed an agent."""

    name = "finished-agent-listed"
    severity = "error"
    title = "A finished agent stays in a PettingZoo env's agents"
    detection = (
        "`env.agents` holds an agent after the step that ended it, or in an AEC env after its last "
        "`step(None)`."
    )
    effect = "`while env.agents` never ends, and wrappers do not see the episode finish."
    fix = "Remove finished agents from self.agents in step(); in an AEC env, call _was_dead_step."

    def __init__(self) -> None:
        self._leaving: object | None = None  # where agents take turns: one on its last step

    def before_call(self, call: Call) -> None:
        if call.instance.family.takes_turns and call.kind == flags.STEP:
            self._leaving = _finished_agent_on_turn(objects.root_of(call.env))

    def on_call(self, call: Call, facts: CallFacts) -> Iterator[Fault]:
        leaving, self._leaving = self._leaving, None
        if leaving is not None and call.error is None and leaving in _listed_agents(call.env):
            yield self.after_last_turn(repr(leaving)).at(sites.of_users_method(call))
        if facts.team_step is None:
            return
        # A wrapper of another family may hide the layer that has the list.
        for layer in call_tree.walk(call):
            if agents := _finished_and_listed(layer):
                agent = min(agents, key=str)
                yield self.after_its_end(repr(agent)).at(sites.of_users_method(layer))

    @case
    def after_last_turn(self, agent: str) -> str:
        return f"{agent} is still in env.agents after its last step."

    @case
    def after_its_end(self, agent: str) -> str:
        return f"{agent} has finished, and is still in env.agents."


def _listed_agents(env: object) -> set[object]:
    return set(objects.attribute(env, "agents") or ())


def _finished_agent_on_turn(env: object) -> object | None:
    agent: object = objects.stored_attribute(env, "agent_selection")
    finished = tuples.ended_agents(
        objects.stored_attribute(env, "terminations"), objects.stored_attribute(env, "truncations")
    )
    return agent if agent in finished else None


def _finished_and_listed(call: Call) -> set[object]:
    if call.outcome is None or not call.outcome.ended_agents:
        return set()
    if not call.instance.family_of(call.env).drops_finished_agents:
        return set()
    return _listed_agents(call.env) & set(call.outcome.ended_agents)
