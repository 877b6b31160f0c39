"""The rule both-done-flags."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from envprobe.families.support import objects
from envprobe.model import flags
from envprobe.rules.rule import Fault, Rule, case
from envprobe.rules.support import moved_counters, sites, step_limits, visible_time

if TYPE_CHECKING:
    from envprobe.analysis.analyser import Analysis
    from envprobe.child.probes.probe_results import ProbeResult, Rollouts

_FEWEST_EPISODES = 8  # with both flags
_FEWEST_IF_ALL = 3  # where no episode ended otherwise

EpisodesByLengthAndFlags = Counter[tuple[int, int]]


class BothDoneFlags(Rule):
    """Counts how probed and traced episodes ended, and looks at a moved step counter's limit."""

    name = "both-done-flags"
    severity = "warning"
    title = "terminated and truncated are set together"
    detection = (
        "Every truncated episode is also terminated, or the reverse. A goal that happens to fall "
        "on the last allowed step passes."
    )
    effect = "Trainers let terminated win, so a timeout is learnt as a state with no future value."
    fix = "Set terminated only when the task ends, and truncated only at the time limit."
    probes = ("long rollouts", "step counter")

    def on_probes(self, result: ProbeResult) -> Iterator[Fault]:
        if result.kind == "rollouts":
            if fault := self.fault_in(result.uniform.endings + result.held.endings):
                is_harmless = _is_wrapper_at_visible_horizon(result)
                yield fault.at(result.copy.site("step"), "note" if is_harmless else "warning")
        elif result.kind == "step_limits" and moved_counters.shows_how_timeouts_end(result):
            limit = result.first
            if limit.ending == flags.DONE:
                fault = self.at_moved_counter(limit.counter.label, limit.steps)
                yield fault.at(result.copy.site("step"))

    def on_trace(self, analysis: Analysis) -> Iterator[Fault]:
        run, history = analysis.run, analysis.history
        fault = self.fault_in(history.endings)
        if fault is None:
            return
        index = next(index for index, each in history.instances.items() if each.lengths)
        # A TimeLimit at the env's own horizon adds the second flag, and takes nothing away.
        if step_limits.has_time_limit(run, index) and len(_lengths_with_both(history.endings)) == 1:
            fault = fault.lowered_to("note")
        yield fault.at(sites.of_instance(run, index)).during(index)

    def fault_in(self, endings: EpisodesByLengthAndFlags) -> Fault | None:
        """A fault if one of the flags never comes without the other."""
        by_flags: Counter[int] = Counter()
        for (_, ending), episodes in endings.items():
            by_flags[ending] += episodes
        both, total = by_flags[flags.DONE], by_flags.total()
        if both == total and total >= _FEWEST_IF_ALL:
            return self.in_every_episode(total)
        if both < _FEWEST_EPISODES:
            return None
        if not by_flags[flags.TRUNCATED]:
            return self.with_every_truncation(both, total)
        # At one length, it may be a goal that is only ever reached on the last allowed step.
        if not by_flags[flags.TERMINATED] and len(_lengths_with_both(endings)) > 1:
            return self.with_every_termination(both, total)
        return None

    @case
    def in_every_episode(self, episodes: int) -> str:
        return f"All {episodes} episodes ended with both terminated and truncated."

    @case
    def with_every_truncation(self, truncated: int, episodes: int) -> str:
        return f"All {truncated} truncated episodes, of {episodes}, were also terminated."

    @case
    def with_every_termination(self, terminated: int, episodes: int) -> str:
        return f"All {terminated} terminated episodes, of {episodes}, were also truncated."

    @case
    def at_moved_counter(self, counter: str, step: int) -> str:
        return f"With {counter} moved forward, step {step} set both terminated and truncated."


def _lengths_with_both(endings: EpisodesByLengthAndFlags) -> set[int]:
    return {length for length, ending in endings if ending == flags.DONE}


def _is_wrapper_at_visible_horizon(rollouts: Rollouts) -> bool:
    """True if a TimeLimit adds the second flag, at a horizon that the agent sees coming."""
    longest = max(rollouts.uniform.lengths + rollouts.held.lengths)
    return (
        any(map(step_limits.is_time_limit, objects.layers_of(rollouts.copy.env)))
        and _lengths_with_both(rollouts.uniform.endings + rollouts.held.endings) == {longest}
        and visible_time.shows_time(rollouts.uniform, longest) is True
    )
