"""The rule observation-buffer-reused."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from envprobe import frameworks
from envprobe.model.framework import ReuseEffect
from envprobe.rules.rule import Fault, Rule, case
from envprobe.rules.support import call_tree, contents, describing, sites

if TYPE_CHECKING:
    from envprobe.child.inspector.facts import CallFacts
    from envprobe.families.support.results import Value
    from envprobe.model.paths import Site
    from envprobe.model.summary import Finding
    from envprobe.model.trace import Run
    from envprobe.recording.calls import Call


class ObservationBufferReused(Rule):
    """Finds the layer that overwrote an observation, and asks what that does to the trainer."""

    name = "observation-buffer-reused"
    severity = "error"
    title = "A later call overwrites an observation that was already returned"
    detection = (
        "The contents of earlier observations are compared before and after each call, so views "
        "and reused dicts are found, and constant arrays pass. It names the layer that owns the "
        "array, and is a warning where the trainer in use is not known to be harmed. So is an "
        "array in the info that the next call overwrites."
    )
    effect = (
        "A trainer that keeps observations without a copy stores the next state in place of this "
        "one."
    )
    fix = "Return a copy, as in `return obs.copy(), ...`, from both reset and step."

    def on_call(self, call: Call, facts: CallFacts) -> Iterator[Fault]:
        if facts.overwritten_observation is not None:
            owner = _innermost_owner(call, facts.overwritten_observation, call_tree.observation_of)
            fault = self.overwritten_by_call(describing.layer_name(owner.env), call.name)
            yield fault.at(_site_of(owner))
        elif facts.overwritten_info is not None:
            path, array = facts.overwritten_info
            owner = _innermost_owner(call, array, call_tree.info_of)
            fault = self.info_overwritten(describing.layer_name(owner.env), call.name, path)
            yield fault.at(_site_of(owner), "warning")

    def adjust(self, finding: Finding, run: Run) -> None:
        if finding.severity == "warning":
            finding.effect = "A logger or a buffer that keeps the info sees later values in it."
            finding.fix = "Put a copy of the array into the info."
            return
        framework = frameworks.named(run.trainer.framework)
        effect = ReuseEffect(is_harmed=False)
        if framework and framework.observation_reuse:
            effect = framework.call(framework.observation_reuse, run.trainer)
        finding.effect = effect.text
        if not effect.is_harmed:
            finding.severity = "warning"

    @case
    def overwritten_by_call(self, layer: str, method: str) -> str:
        return f"{layer} overwrote, in {method}, an observation that it had already returned."

    @case
    def info_overwritten(self, layer: str, method: str, path: str) -> str:
        return f"{layer} overwrote, in {method}, the array that it had returned as {path}."


def _innermost_owner(call: Call, earlier: Value, part_of: Callable[[Call], Value]) -> Call:
    """The innermost call in whose result that part shares memory with the earlier value."""
    calls = reversed(list(call_tree.walk(call)))
    return next((each for each in calls if _overlap(part_of(each), earlier)), call)


def _site_of(owner: Call) -> Site:
    site = sites.of_method(owner)
    return site if site.is_users else sites.of_layer(owner.env, owner.name)


def _overlap(one: Value, other: Value) -> bool:
    return one is other or any(
        np.may_share_memory(mine, theirs)
        for _, mine in contents.arrays_in(one)
        for _, theirs in contents.arrays_in(other)
    )
