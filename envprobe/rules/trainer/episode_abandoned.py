"""The rule episode-abandoned."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from envprobe.frameworks import rllib
from envprobe.model.paths import Site
from envprobe.model.words import plural
from envprobe.rules.rule import Fault, Rule, case
from envprobe.rules.support import trainer_use

if TYPE_CHECKING:
    from envprobe.analysis.analyser import Analysis
    from envprobe.model.trace import Severity

_FEWEST_CUTS = 3
_FEWEST_RESTARTS = 2
_COSTLY_SHARE = 0.1  # of the steps
_FIX_FOR_A_LOOP = "Put the limit into the env, with gymnasium.wrappers.TimeLimit."


class EpisodeAbandoned(Rule):
    """Counts the resets in mid-episode, whether sampling rounds or the caller made them."""

    name = "episode-abandoned"
    severity = "warning"
    title = "Training episodes are cut off by a reset"
    detection = (
        "An env is reset in mid-episode. It is a warning where RLlib's sampling rounds throw away "
        "a tenth of the steps or more, or where `learn` in a loop lets none end. Else it is a note."
    )
    effect = "Those episodes get no done flag, and the longest are the likeliest to be lost."
    fix = rllib.FRAMEWORK.advice[name].fix  # for the manual; a finding has its own trainer's
    needs_complete_record = True

    def on_trace(self, analysis: Analysis) -> Iterator[Fault]:
        if trainer_use.rounds_lose_steps(analysis):
            yield self._cut_by_rounds(analysis)
            return
        yield from self._cut_by_restarts(analysis)
        for index, history in analysis.history.instances.items():
            if history.cuts.total() >= _FEWEST_CUTS:
                [(origin_index, cuts)] = history.cuts.most_common(1)
                origin = analysis.run.origins[origin_index]
                fault = self.by_caller(index, cuts).at(Site(origin.file, origin.line), "note")
                yield fault.during(index).with_fix(_FIX_FOR_A_LOOP)

    def _cut_by_restarts(self, analysis: Analysis) -> Iterator[Fault]:
        histories = analysis.history.instances.values()
        cuts = [history.cuts_between_iterations for history in histories]
        restart = trainer_use.restart_of(analysis.run)
        if restart and max(cuts, default=0) >= _FEWEST_RESTARTS:
            ended = analysis.timeline.length_counts.total()
            fault = self.by_restarts(sum(cuts), ended, restart.key).with_fix(restart.fix)
            yield fault.at(restart.site, "note" if ended else None)

    def _cut_by_rounds(self, analysis: Analysis) -> Fault:
        cuts = sum(history.cuts.total() for history in analysis.history.instances.values())
        lost, steps = analysis.timeline.abandoned_by_rounds, trainer_use.finished_steps(analysis)
        severity: Severity = "warning" if lost >= _COSTLY_SHARE * steps else "note"
        fault = self.by_new_rounds(cuts, lost, steps).lowered_to(severity)
        return trainer_use.with_advice_on_cuts(fault, analysis.run)

    @case
    def by_new_rounds(self, episodes: int, lost_steps: int, steps: int) -> str:
        return (
            f"New sampling rounds cut off {plural(episodes, 'episode')}, and {lost_steps} of "
            f"{steps} steps never reached the learner."
        )

    @case
    def by_restarts(self, cuts: int, ended: int, key: str) -> str:
        return (
            f"Each start of training resets the envs ({key} = True). That cut off "
            f"{plural(cuts, 'episode')}, and {ended or 'none'} ended."
        )

    @case
    def by_caller(self, instance: int, cuts: int) -> str:
        return (
            f"Instance {instance} was reset in mid-episode {plural(cuts, 'time')}, so those "
            "episodes have no done flag. If that is a time limit, treat it as a truncation."
        )
