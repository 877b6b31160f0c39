"""The rule episode-never-ends."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from envprobe.model import flags
from envprobe.model.words import plural
from envprobe.rules.rule import Fault, Rule, case
from envprobe.rules.support import open_episodes, sites, step_limits

if TYPE_CHECKING:
    from envprobe.analysis.analyser import Analysis
    from envprobe.child.probes.probe_results import OpenEpisode, ProbeResult

_FEWEST_TRACED_STEPS = 900
# After episodes that did end, the open one must be so many times as long as any of them.
_TIMES_THE_LONGEST = 20
_FEWEST_STEPS_AFTER_REAL_ENDS = 15_000  # where none of them was truncated


class EpisodeNeverEnds(Rule):
    """Judges an episode that was still open when the rollouts or the traced run stopped."""

    name = "episode-never-ends"
    severity = "warning"
    title = "No done flag ever comes"
    detection = (
        "An episode outlasts the probes' 30,000 random steps, or a trace's limit, and the env has "
        "no working time limit. After too few steps to tell, it is a note."
    )
    effect = "No return is ever logged, and a trainer that waits for whole episodes hangs."
    fix = (
        "Advance the step counter and set truncated at the limit, or add "
        "gymnasium.wrappers.TimeLimit."
    )
    probes = ("long rollouts", "step counter")
    explains_stall = True
    needs_complete_record = True

    def on_probes(self, result: ProbeResult) -> Iterator[Fault]:
        if result.kind != "open_episode":
            return
        if result.rollouts.uniform.lengths:
            fault = self._after_other_episodes(result)
        else:
            fault = self._with_no_episode(result)
        if fault is not None:
            yield fault.at(result.rollouts.copy.site("step"))

    def on_trace(self, analysis: Analysis) -> Iterator[Fault]:
        run, timeline = analysis.run, analysis.timeline
        if not run.instances or timeline.by_instance.episodes.any():
            return
        index = int(timeline.open.steps.argmax())
        steps = int(timeline.open.steps[index])
        if steps < _FEWEST_TRACED_STEPS or step_limits.has_time_limit(run, index):
            return
        site = sites.of_instance(run, index)
        # A run that was only long may hit its limit too; one that waits for episodes must.
        if run.status in ("step_limit", "timeout"):
            yield self.until_run_limit(index, steps).at(site).during(index)
        elif not (run.gate and run.gate.check):
            yield self.in_short_run(index, steps).at(site, "note").during(index)

    def _after_other_episodes(self, result: OpenEpisode) -> Fault | None:
        log, steps = result.rollouts.uniform, result.rollouts.open_steps
        any_truncated = any(ending & flags.TRUNCATED for _, ending in log.endings)
        if result.has_limit and not any_truncated:  # it may be a limit that is yet to come
            return None
        fewest = open_episodes.FEWEST_STEPS if any_truncated else _FEWEST_STEPS_AFTER_REAL_ENDS
        if steps <= max(_TIMES_THE_LONGEST * max(log.lengths), fewest):
            return None
        return self.later_episode(len(log.lengths) + 1, steps, max(log.lengths))

    def _with_no_episode(self, result: OpenEpisode) -> Fault:
        steps = result.rollouts.open_steps
        if result.has_limit:
            return self.before_longer_limit(steps).lowered_to("note")
        if result.rollouts.held.lengths:
            return self.only_with_held_actions(steps)
        if steps < open_episodes.FEWEST_STEPS:
            return self.too_few_steps(steps).lowered_to("note")
        limit = open_episodes.declared_limit(result)
        if limit is None:
            return self.with_no_limit(steps)
        fault = self.with_declared_limit(steps, limit.attribute, str(limit.steps))
        return fault if open_episodes.is_endless(result) else fault.lowered_to("note")

    @case
    def later_episode(self, episode: int, steps: int, longest_before: int) -> str:
        return (
            f"Episode {episode} had not ended after {steps} steps, though none before it lasted "
            f"more than {longest_before}."
        )

    @case
    def before_longer_limit(self, steps: int) -> str:
        return f"{_none_ended_in(steps)}, but the env has a longer limit."

    @case
    def only_with_held_actions(self, steps: int) -> str:
        return (
            f"{_none_ended_in(steps)}, only with actions held for a while. The env has no time "
            "limit."
        )

    @case
    def too_few_steps(self, steps: int) -> str:
        return f"{_none_ended_in(steps)}, which is too few to tell."

    @case
    def with_no_limit(self, steps: int) -> str:
        return f"{_none_ended_in(steps)}."

    @case
    def with_declared_limit(self, steps: int, attribute: str, limit: str) -> str:
        return f"{_none_ended_in(steps)}, though {attribute} is {limit}."

    @case
    def until_run_limit(self, instance: int, steps: int) -> str:
        return _still_open(instance, steps)

    @case
    def in_short_run(self, instance: int, steps: int) -> str:
        advice = "That is too few to tell; `envprobe check` plays longer."
        return f"{_still_open(instance, steps)} {advice}"


def _none_ended_in(steps: int) -> str:
    return f"No episode ended in {plural(steps, 'step')} with random actions"


def _still_open(instance: int, steps: int) -> str:
    return f"No episode ended, and instance {instance} has made {steps} steps since its reset."
