"""The rule evaluation-episodes-identical."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

from envprobe.model.words import amount_of, plural
from envprobe.rules.rule import Fault, Rule, case
from envprobe.rules.support import sites

if TYPE_CHECKING:
    from envprobe.analysis.analyser import Analysis


class EvaluationEpisodesIdentical(Rule):
    """Compares the episodes of each evaluation with each other."""

    name = "evaluation-episodes-identical"
    severity = "warning"
    title = "Every evaluation episode is the same episode"
    detection = (
        "Within each evaluation, all episodes have the same first and last observation, the same "
        "length and the same return. Single envs are looked at, for their first 100 episodes."
    )
    effect = "The spread is 0 whatever the policy is worth, and one episode would tell as much."
    fix = "Vary the start in reset(), or evaluate with deterministic=False, or play one episode."

    def on_trace(self, analysis: Analysis) -> Iterator[Fault]:
        digests: dict[tuple[int, int], list[int]] = defaultdict(list)
        for seen in analysis.run.evaluation_episodes:
            digests[seen.iteration, seen.evaluation].append(seen.digest)
        if not digests or any(len(set(each)) > 1 for each in digests.values()):
            return
        (iteration, _), first = max(digests.items(), key=lambda item: len(item[1]))
        played = [
            (index, each)
            for index, history in analysis.history.instances.items()
            for each in history.played
            if each.ending and each.is_evaluation and each.iteration == iteration
        ]
        outcomes = {(each.steps, f"{each.reward:.6g}") for _, each in played}
        evaluations = sum(number == iteration for number, _ in digests)
        if len(first) > 1 and 0 < len(outcomes) <= evaluations:
            index, episode = played[0]
            fault = self.all_alike(len(first), episode.steps, episode.reward)
            yield fault.at(sites.of_instance(analysis.run, index))

    @case
    def all_alike(self, episodes: int, steps: int, reward: float) -> str:
        return (
            f"All {episodes} episodes of an evaluation start and end alike, with return "
            f"{amount_of(reward)} in {plural(steps, 'step')}: nothing in them is random."
        )
