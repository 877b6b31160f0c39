"""The rule step-after-done."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from envprobe.model.words import plural
from envprobe.rules.rule import Fault, Rule, case
from envprobe.rules.support import blind_spots, describing, sites

if TYPE_CHECKING:
    from envprobe.analysis.analyser import Analysis
    from envprobe.child.inspector.facts import CallFacts
    from envprobe.recording.calls import Call


class StepAfterDone(Rule):
    """Looks for such steps among nested calls, and in the recorded events."""

    name = "step-after-done"
    severity = "warning"
    title = "An env is stepped after its episode ended"
    detection = (
        "A loop or an outer layer calls step after a done flag, with no reset between. A lane of a "
        "batched env that only stays done passes."
    )
    effect = "Those transitions are undefined, and the end's reward may be counted again."
    fix = "Stop at `terminated or truncated`, and reset before the next step."
    # An env that resets itself is rightly stepped on after its done flag.
    superseded_by = ("reset-inside-step",)

    def on_call(self, call: Call, facts: CallFacts) -> Iterator[Fault]:
        step = facts.step_after_end
        if step is not None and not step.flag_was_dropped:
            flag = describing.flag_name(step.ending)
            yield self.by_outer_layer(step.outer, step.inner, flag).at(step.site)

    def on_trace(self, analysis: Analysis) -> Iterator[Fault]:
        for index, history in analysis.history.instances.items():
            # In a blind spot, the flags or the order of the calls may have been misread.
            if history.after_done and not blind_spots.covers(analysis.run, index):
                episode = history.first_after_done or 0
                fault = self.by_caller(index, history.after_done, episode)
                yield fault.at(sites.of_instance(analysis.run, index)).during(index, episode)

    @case
    def by_outer_layer(self, outer: str, inner: str, flag: str) -> str:
        return f"{outer} stepped {inner} again after it had set {flag}."

    @case
    def by_caller(self, instance: int, steps: int, first_episode: int) -> str:
        return (
            f"Instance {instance} got {plural(steps, 'step')} after a done flag, with no reset "
            f"between, first after episode {first_episode}."
        )
