"""The rule inner-done-dropped."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from envprobe.rules.rule import Fault, Rule, case
from envprobe.rules.support import describing, open_episodes

if TYPE_CHECKING:
    from envprobe.child.inspector.facts import CallFacts
    from envprobe.child.probes.probe_results import ProbeResult
    from envprobe.recording.calls import Call


class InnerDoneDropped(Rule):
    """Reports an inner env that is stepped on, or restarted for ever, after its end."""

    name = "inner-done-dropped"
    severity = "error"
    title = "An inner env ended, and the outer one went on"
    detection = (
        "An inner layer set a done flag that the trainer never got, and was then stepped again "
        "with no reset."
    )
    effect = (
        "The agent learns from steps after the end, where the inner env's behaviour is undefined."
    )
    fix = "Pass on both of the inner env's flags, and stop repeating an action when either is set."

    def on_call(self, call: Call, facts: CallFacts) -> Iterator[Fault]:
        step = facts.step_after_end
        if step is not None and step.flag_was_dropped:
            flag = describing.flag_name(step.ending)
            yield self.not_passed_on(step.inner, flag, step.outer).at(step.site)

    def on_probes(self, result: ProbeResult) -> Iterator[Fault]:
        if result.kind != "open_episode":
            return
        # Inner restarts are not the rounds of a longer episode, if that episode never ends.
        restart = result.inner_restart
        if restart is not None and open_episodes.is_endless(result):
            yield self.restarted_instead(restart.outer, restart.inner).at(restart.site, "warning")

    @case
    def not_passed_on(self, inner: str, flag: str, outer: str) -> str:
        return f"{inner} set {flag}, but {outer} did not pass it on and stepped it again."

    @case
    def restarted_instead(self, outer: str, inner: str) -> str:
        return f"{outer}.step called reset on {inner}, and the trainer never got a done flag."
