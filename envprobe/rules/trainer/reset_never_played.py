"""The rule reset-never-played."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

from envprobe import families
from envprobe.model.paths import Site
from envprobe.model.words import plural
from envprobe.rules.rule import Fault, Rule, case
from envprobe.rules.support import trainer_use

if TYPE_CHECKING:
    from envprobe.analysis.analyser import Analysis
    from envprobe.analysis.history import SkippedStart
    from envprobe.model.trace import Run


_FEWEST_TIMES = 2  # on one instance
# The caller of such an env holds the state, so a reset that is dropped skips nothing.
_WITHOUT_STATE = {family.name for family in families.FAMILIES if family.is_functional}
_FIX_FOR_HABIT = "If the env goes through scenarios in order, move on at an episode's first step."


class ResetNeverPlayed(Rule):
    """Counts the starts of episodes that another reset replaced, by who made that reset."""

    name = "reset-never-played"
    severity = "warning"
    title = "Reset follows reset, so scenarios are skipped"
    detection = (
        "After the setup, an env is reset with no step since its last reset, at two or more "
        "times. It is a note where that is the trainer's own habit, as at each evaluation, and "
        "where your code resets a varying number of times, as to draw a start that it likes."
    )
    effect = "An env that moves on to its next day, level or sample at each reset skips some."
    fix = "Reset once for each episode, and not at all where a vector env does that for you."
    needs_complete_record = True

    def on_trace(self, analysis: Analysis) -> Iterator[Fault]:
        run = analysis.run
        for index, history in analysis.history.instances.items():
            if run.env_types[run.instances[index].env_type].family in _WITHOUT_STATE:
                continue
            by_origin: dict[tuple[int, bool], list[SkippedStart]] = defaultdict(list)
            for start in history.skipped_starts:
                if not start.is_in_setup:
                    by_origin[start.origin, start.is_evaluation].append(start)
            for starts in by_origin.values():
                if len(starts) >= _FEWEST_TIMES:
                    played = sum(
                        each.is_evaluation == starts[0].is_evaluation for each in history.played
                    )
                    yield self._fault(starts, played, run).during(index)

    def _fault(self, starts: list[SkippedStart], played: int, run: Run) -> Fault:
        origin, skipped = run.origins[starts[0].origin], sum(each.skipped for each in starts)
        if origin.kind == "user":
            is_search = len({each.skipped for each in starts}) > 1
            fault = self.by_caller(skipped, skipped + played)
            return fault.at(Site(origin.file, origin.line), "note" if is_search else None)
        restart = trainer_use.restart_of(run)
        if restart and starts[0].is_between_iterations and not starts[0].is_evaluation:
            fault = self.by_restarts(skipped, skipped + played, restart.key)
            return fault.at(restart.site).with_fix(restart.fix)
        fault = self.by_habit(skipped, skipped + played, starts[0].is_evaluation)
        return fault.lowered_to("note").with_fix(_FIX_FOR_HABIT)

    @case
    def by_caller(self, skipped: int, resets: int) -> str:
        return f"{_never_played(skipped, resets)} this line resets an env that has just been reset."

    @case
    def by_restarts(self, skipped: int, resets: int, key: str) -> str:
        return (
            f"{_never_played(skipped, resets)} each start of training resets the env again, after "
            f"the autoreset ({key} = True)."
        )

    @case
    def by_habit(self, skipped: int, resets: int, in_evaluation: bool) -> str:
        when = "each evaluation" if in_evaluation else "the trainer"
        return f"{_never_played(skipped, resets)} {when} resets an env that has just been reset."


def _never_played(skipped: int, resets: int) -> str:
    return f"{skipped} of one env's {plural(resets, 'reset')} were never played:"
