"""The rule state-shared-between-copies."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from envprobe.rules.rule import Fault, Rule, case
from envprobe.rules.support.difference import Difference

if TYPE_CHECKING:
    from envprobe.child.probes.probe_results import ProbeResult


class StateSharedBetweenCopies(Rule):
    """Judges the replays that differ because of another copy."""

    name = "state-shared-between-copies"
    severity = "error"
    title = "Using one copy of the env changes another"
    detection = (
        "A seeded episode is played alone, and again while a second copy is played between its "
        "steps."
    )
    effect = "With several envs in a process, each one's transitions are corrupted by the others."
    fix = (
        "Create mutable state in __init__ or reset, not in the class, a global or a default "
        "argument."
    )
    probes = ("interleaved copies",)
    needs_probes = True

    def on_probes(self, result: ProbeResult) -> Iterator[Fault]:
        if result.kind != "replay_differs":
            return
        copy, difference, shared = result.copy, result.difference, result.attribute
        if result.varied == "nothing" and shared is not None:
            yield self.left_by_earlier_copy(shared, difference).at(copy.site("reset"), "warning")
        elif result.varied == "neighbour" and shared is not None:
            yield self.written_by_both(shared, difference).at(copy.site("step"))
        elif result.varied == "neighbour":
            yield self.changed_by_neighbour(difference).at(copy.site("step"))

    @case
    def left_by_earlier_copy(self, shared: str, difference: Difference) -> str:
        return (
            f"A new copy does not play as the one before it did, which changed {shared}: "
            f"{difference}."
        )

    @case
    def written_by_both(self, shared: str, difference: Difference) -> str:
        return f"While a second copy was in use, {difference}. Both write to {shared}."

    @case
    def changed_by_neighbour(self, difference: Difference) -> str:
        return f"While a second copy was in use, {difference}."
