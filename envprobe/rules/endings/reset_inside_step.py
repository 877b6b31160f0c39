"""The rule reset-inside-step."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from envprobe.rules.rule import Fault, Rule, case
from envprobe.rules.support import call_tree, contents, contracts, describing, open_episodes, sites

if TYPE_CHECKING:
    from envprobe.child.inspector.facts import CallFacts
    from envprobe.child.probes.probe_results import ProbeResult
    from envprobe.recording.calls import Call

_FEWEST_REWINDS = 2  # episodes whose last step put a step counter back


class ResetInsideStep(Rule):
    """Looks for a reset among a step's nested calls, and for a helper that does its work."""

    name = "reset-inside-step"
    severity = "warning"
    title = "step() resets the env by itself"
    detection = (
        "A reset is nested in a step. An inner env that is restarted for another round of the same "
        "episode is a note, as is a library's autoreset wrapper."
    )
    effect = (
        "The last observation is replaced by the next episode's first, and the trainer resets "
        "again."
    )
    fix = "Return the last observation with the done flag, and leave the reset to the trainer."

    def on_call(self, call: Call, facts: CallFacts) -> Iterator[Fault]:
        for reset, step in facts.resets_in_step:
            site, outer = sites.of_caller(reset, step), describing.layer_name(step.env)
            if reset.env is step.env:
                yield self.on_itself(outer).at(site)
            # A plain inner object may be a simulator, for which a reset starts no episode.
            elif not contracts.promises_nothing(reset.instance.family_of(reset.env)):
                plays_rounds = facts.inner_restart is not None
                is_autoreset = site.is_users and not plays_rounds and _ends_episode(reset, step)
                fault = self.on_inner_env(outer, describing.layer_name(reset.env))
                yield fault.at(site, "warning" if is_autoreset else "note")

    def on_probes(self, result: ProbeResult) -> Iterator[Fault]:
        if result.kind == "counters_rewound":
            rewound = [label for label, times in result.rewinds.items() if times >= _FEWEST_REWINDS]
            if rewound and (helpers := result.find_restart_helpers()):
                yield self.through_helper(min(helpers), rewound[0]).at(result.copy.site("step"))
        elif result.kind == "open_episode":
            # Inner restarts are not the rounds of a longer episode, if that episode never ends.
            restart = result.inner_restart
            if restart is not None and open_episodes.is_endless(result):
                yield self.in_endless_episode(restart.outer, restart.inner).at(restart.site)

    @case
    def on_itself(self, layer: str) -> str:
        return f"{layer}.step called reset."

    @case
    def on_inner_env(self, outer: str, inner: str) -> str:
        return f"{outer}.step called reset on {inner}."

    @case
    def in_endless_episode(self, outer: str, inner: str) -> str:
        return f"{outer}.step called reset on {inner}, and the trainer never got a done flag."

    @case
    def through_helper(self, function: str, counter: str) -> str:
        return (
            f"An episode's last step calls {function}(), as reset does, and puts {counter} back "
            "to its start."
        )


def _ends_episode(reset: Call, step: Call) -> bool:
    """True if the step gives a done flag, or returns the reset's observation as its own."""
    if call_tree.single_agent_ending(step):
        return True
    first_observation = contents.freeze(call_tree.observation_of(reset))
    return first_observation == contents.freeze(call_tree.observation_of(step))
