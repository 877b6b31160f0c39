"""The rule episode-length-collapses."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from envprobe.model.words import number, plural
from envprobe.rules.rule import Fault, Rule, case
from envprobe.rules.support import sites

if TYPE_CHECKING:
    from envprobe.analysis.analyser import Analysis
    from envprobe.child.probes.probe_results import ProbeResult
    from envprobe.model.course import Change, Course
    from envprobe.model.trace import Severity

_FEWEST_SHORT = 8  # episodes
_FEWEST_SHORT_OF_SEVERAL_STEPS = 50
_LONGEST_TO_SHORT = 3  # how many times as long as the short ones an earlier episode must be,
_MEAN_TO_SHORT = 2  # and the earlier ones on average
_LOG_OF_CHANCE = math.log(1e-6)


class Collapse(NamedTuple):
    """The episodes before a drop in length, and those after it."""

    episodes_before: int
    mean_before: float
    episodes_after: int
    longest_after: int


class EpisodeLengthCollapses(Rule):
    """Tests the lengths of probed and traced episodes, and a step counter left at its limit."""

    name = "episode-length-collapses"
    severity = "error"
    title = "After the first episodes, every episode ends almost at once"
    detection = (
        "One instance's lengths drop and never recover, beyond what chance explains. Episodes that "
        "are short from the start, as in a bandit, pass. It is an error if the probes see a drop "
        "to one step. A sudden drop during training is a warning if it goes to one step, or to "
        "half of the shortest earlier episode with no rise in return."
    )
    effect = "The agent sees only the start of the task, and resets outnumber useful steps."
    fix = "Set the step counter, done flag or budget back in reset(), not only in __init__."
    probes = ("long rollouts", "step counter")

    def on_probes(self, result: ProbeResult) -> Iterator[Fault]:
        if result.kind == "counter_survives_reset":
            yield self.counter_not_reset(result.counter).at(result.copy.site("reset"), "warning")
        elif result.kind == "rollouts" and (collapse := find_collapse(result.uniform.lengths)):
            severity: Severity = "error" if collapse.longest_after == 1 else "warning"
            yield self.lengths_drop(*collapse).at(result.copy.site("reset"), severity)

    def on_trace(self, analysis: Analysis) -> Iterator[Fault]:
        course = analysis.course
        of_run = [] if course is None else list(self._in_course(course, analysis))
        if of_run and course and course.unit == "iteration":
            yield from of_run
        else:  # these have the exact episode
            yield from list(self._in_first_episodes(analysis)) or of_run

    def _in_course(self, course: Course, analysis: Analysis) -> Iterator[Fault]:
        for change in course.changes:
            if change.kind == "length" and change.lasts and _is_no_policys_doing(change, course):
                place = course.place_of(change.part)
                fault = self.lengths_drop_in_run(place, change.before, change.after)
                index = next(iter(analysis.timeline.training_instances), 0)
                yield fault.at(sites.of_instance(analysis.run, index), "warning")

    def _in_first_episodes(self, analysis: Analysis) -> Iterator[Fault]:
        for index, history in analysis.history.instances.items():
            collapse = find_collapse(history.lengths)
            # A policy that learns can shorten its episodes too, though hardly to one step.
            if collapse is not None and collapse.longest_after <= 1:
                site = sites.of_instance(analysis.run, index)
                fault = self.lengths_drop(*collapse).at(site, "warning")
                yield fault.during(index, episode=collapse.episodes_before + 1)

    @case
    def lengths_drop(
        self, episodes_before: int, mean_before: float, episodes_after: int, longest_after: int
    ) -> str:
        before = f"episode lasted {number(mean_before)} steps"
        if episodes_before > 1:
            before = f"{episodes_before} episodes lasted {number(mean_before)} steps on average"
        after = plural(longest_after, "step")
        if longest_after > 1:
            after = f"at most {after}"
        return f"The first {before}, and each of the next {episodes_after} lasted {after}."

    @case
    def lengths_drop_in_run(self, place: str, before: float, after: float) -> str:
        return (
            f"The mean length fell from {number(before)} to {plural(after, 'step')} {place}, and "
            "did not come back."
        )

    @case
    def counter_not_reset(self, counter: str) -> str:
        return (
            f"reset does not put {counter} back: once it has reached its limit, every episode "
            "lasts 1 step."
        )


def _is_no_policys_doing(change: Change, course: Course) -> bool:
    """A failing policy ends episodes no sooner than it did at first. A better one earns more."""
    # The parts next to the change may hold episodes of both kinds.
    earlier, later = slice(change.part - 1), slice(change.part + 1, None)
    longest = course.longest[later].max()
    if longest <= 1:
        return True
    return_before, return_after = (
        course.summed_return[side].sum() / course.episodes[side].sum() for side in (earlier, later)
    )
    is_shorter_than_ever = _MEAN_TO_SHORT * longest <= course.shortest[earlier].min()
    return bool(is_shorter_than_ever and return_after <= return_before)


def find_collapse(lengths: Sequence[int]) -> Collapse | None:
    """A drop in one instance's episode lengths that lasts, and that chance does not explain."""
    if len(lengths) <= _FEWEST_SHORT:
        return None
    later_half = lengths[-max(len(lengths) // 2, _FEWEST_SHORT) :]
    short = max(later_half)
    last_long = max((episode for episode, n in enumerate(lengths, 1) if n > short), default=0)
    before, episodes_after = lengths[:last_long], len(lengths) - last_long
    if not before or max(before) < _LONGEST_TO_SHORT * short:
        return None
    mean_before = sum(before) / len(before)
    if mean_before < _MEAN_TO_SHORT * short:
        return None
    if short > 1 and episodes_after < _FEWEST_SHORT_OF_SEVERAL_STEPS:
        return None
    # Were lengths independent, this is how often one would be short (Laplace's estimate).
    short_before = [length for length in before if length <= short]
    chance_of_short = (len(short_before) + 1) / (len(before) + 2)
    if episodes_after * math.log(chance_of_short) > _LOG_OF_CHANCE:
        return None
    return Collapse(len(before), mean_before, episodes_after, short)
