"""The rule identical-copies."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from envprobe.rules.rule import Fault, Rule, case
from envprobe.rules.state import same_seed_every_reset

if TYPE_CHECKING:
    from envprobe.child.probes.probe_results import ProbeResult, UnseededPlay, UnseededStarts


class IdenticalCopies(Rule):
    """Compares the unseeded play, and the first observations, of two workers' copies."""

    name = "identical-copies"
    severity = "warning"
    title = "Unseeded copies draw the same random numbers"
    detection = (
        "Two copies with different `env_idx` and `worker_index` play the same random episodes. An "
        "env with no randomness passes."
    )
    effect = "Parallel envs repeat each other, so more of them add no new data."
    fix = "Do not seed with a constant in __init__; take the seed from reset(seed=...)."
    probes = ("unseeded copies",)
    needs_probes = True

    def on_probes(self, result: ProbeResult) -> Iterator[Fault]:
        if result.kind != "unseeded_play":
            return
        if same_seed_every_reset.repeating_playthrough(result):  # that is the cause, then
            return
        if result.first != result.second:
            # A playthrough sets the global generators, which hides a seed from the constructor.
            starts = result.reset_new_copies()
            if _start_alike(starts):
                fault = self.same_global_seed(len(starts.first), starts.drawn_from[0])
                yield fault.at(starts.copy.site("__init__"))
        elif _varies_by_a_generator(result):
            fault = self.same_episodes(result.episodes, _generators_in_step(result)[:1])
            yield fault.at(result.copy.site("__init__"))

    @case
    def same_episodes(self, episodes: int, generators: list[str]) -> str:
        message = f"Two unseeded copies played the same {episodes} random episodes."
        if generators:
            message += f" {generators[0]} starts from the same seed in both."
        return message

    @case
    def same_global_seed(self, episodes: int, generator: str) -> str:
        return (
            f"Two unseeded copies start the same {episodes} episodes, since each constructor "
            f"gives {generator} the same seed."
        )


def _varies_by_a_generator(result: UnseededPlay) -> bool:
    """True if a copy's episodes differ from each other, and a generator is behind that."""
    if result.first.distinct_episodes() <= 1:
        return False
    return (
        bool(_generators_in_step(result))
        or result.makes_seeded_generators
        or result.ends_with_same_global_state
    )


def _start_alike(result: UnseededStarts) -> bool:
    mostly_differ = len(set(result.first)) > len(result.first) // 2
    return bool(result.drawn_from) and result.first == result.second and mostly_differ


def _generators_in_step(result: UnseededPlay) -> list[str]:
    """The env's generators that move on in play, and end in the same state in both copies."""
    history = [snapshot.generators for snapshot in result.first.starts + result.first.ends]
    others = result.second.ends[-1].generators
    return [
        label
        for label, state in history[-1].items()
        if others.get(label) == state and any(each.get(label, state) != state for each in history)
    ]
