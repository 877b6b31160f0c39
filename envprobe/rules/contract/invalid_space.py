"""The rule invalid-space."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from envprobe.rules.rule import Fault, Rule, case
from envprobe.rules.support import describing

if TYPE_CHECKING:
    from envprobe.child.probes.probe_results import ProbeResult


class InvalidSpace(Rule):
    """Reports the space that kept the probes from playing the env."""

    name = "invalid-space"
    severity = "error"
    title = "A space is missing or is not a space"
    detection = (
        "`observation_space` or `action_space` is absent, or is not a Gymnasium or Gym space."
    )
    effect = "No trainer can build a model for the env."
    fix = "Set both in __init__, from gymnasium.spaces."
    probes = ("declarations",)
    needs_probes = True
    prevents_tracing = True

    def on_probes(self, result: ProbeResult) -> Iterator[Fault]:
        if result.kind != "unusable_space":
            return
        env = type(result.copy.env).__name__
        if result.value is None:
            fault = self.space_missing(env, result.name)
        else:
            fault = self.not_a_space(env, result.name, describing.phrase_for(result.value))
        yield fault.at(result.copy.site("__init__"))

    @case
    def space_missing(self, env: str, space: str) -> str:
        return f"{env}.{space} is missing."

    @case
    def not_a_space(self, env: str, space: str, found: str) -> str:
        return f"{env}.{space} is {found}, not a space."
