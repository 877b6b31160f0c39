"""The rule state-survives-reset."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from envprobe.model.words import listed
from envprobe.rules.rule import Fault, Rule, case
from envprobe.rules.support import lasting_state, used_copies
from envprobe.rules.support.difference import Difference

if TYPE_CHECKING:
    from envprobe.child.probes.probe_results import ProbeResult

_MOST_SUSPECTS = 3


class StateSurvivesReset(Rule):
    """Judges a used copy that differs from a fresh one, and whether that looks intended."""

    name = "state-survives-reset"
    severity = "warning"
    title = "An episode depends on the episodes before it"
    detection = (
        "With the same seed and actions, a used copy and a fresh one give different results. It is "
        "a note if the state behaves as if meant to last: it follows from the number of resets, "
        "moves bit by bit between episodes, changes results only slowly, weighs each new episode "
        "less, or is an inner game that goes on."
    )
    effect = "Episodes are not independent, and evaluation on a fresh env sees another task."
    fix = "Set every attribute that step() changes back in reset()."
    probes = ("used against fresh", "masked moves")
    needs_probes = True

    def on_probes(self, result: ProbeResult) -> Iterator[Fault]:
        if result.kind != "used_copy_differs":
            return
        if used_copies.may_be_randomness(result) or used_copies.is_only_stale_observation(result):
            return
        attributes = list(result.cause.at_fault)[:_MOST_SUSPECTS]
        purpose = lasting_state.purpose_of(result.cause)
        if purpose is None:
            yield self.leftover(result.difference, attributes).at(result.site)
        else:
            yield self.kept_on_purpose(purpose, attributes).at(result.site, "note")

    @case
    def leftover(self, difference: Difference, attributes: list[str]) -> str:
        message = f"A used copy differs from a fresh one with the same seed: {difference}."
        if attributes:
            return f"{message} Putting {listed(attributes)} back makes them agree."
        return f"{message} No attribute that envprobe can read accounts for it."

    @case
    def kept_on_purpose(self, purpose: str, attributes: list[str]) -> str:
        through = f", through {listed(attributes)}" if attributes else ""
        return f"An episode depends on those before it{through}. That behaves like {purpose}."
