"""The rule global-rng-reseeded."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from envprobe.rules.rule import Fault, Rule, case

if TYPE_CHECKING:
    from envprobe.child.inspector.facts import CallFacts
    from envprobe.child.probes.probe_results import ProbeResult
    from envprobe.recording.calls import Call


class GlobalRngReseeded(Rule):
    """Reports a watched call of a seed function, and a global state that a method fixes."""

    name = "global-rng-reseeded"
    severity = "warning"
    title = "The env seeds a global random generator"
    detection = (
        "The env calls `np.random.seed`, `random.seed` or `torch.manual_seed`. Code that puts the "
        "generator's state back afterwards passes."
    )
    effect = (
        "Exploration, minibatch order and the other envs in the process draw from that generator "
        "too."
    )
    fix = "Use self.np_random, or a generator of the env's own from np.random.default_rng."
    probes = ("global generators",)

    def on_call(self, call: Call, facts: CallFacts) -> Iterator[Fault]:
        if facts.seed_call is not None:
            yield self.seed_called(call.name, facts.seed_call.text).at(facts.seed_call.site)

    def on_probes(self, result: ProbeResult) -> Iterator[Fault]:
        if result.kind == "constructor_seeds":
            yield self.seed_called("The constructor", result.call.text).at(result.call.site)
        elif result.kind == "global_state_fixed":
            fault = self.state_fixed(result.method, result.generator)
            yield fault.at(result.copy.site(result.method))

    @case
    def seed_called(self, caller: str, call: str) -> str:
        return f"{caller} called {call}."

    @case
    def state_fixed(self, method: str, generator: str) -> str:
        return f"Whatever its state before, {method} leaves {generator} in the same one."
