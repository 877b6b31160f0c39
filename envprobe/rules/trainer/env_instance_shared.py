"""The rule env-instance-shared."""

from __future__ import annotations

import traceback
from collections.abc import Iterator
from types import FrameType
from typing import TYPE_CHECKING

from envprobe import frameworks
from envprobe.families.support import objects
from envprobe.model import paths
from envprobe.model.paths import Site
from envprobe.rules.rule import Fault, Rule, case
from envprobe.rules.support import sites

if TYPE_CHECKING:
    from envprobe.analysis.analyser import Analysis
    from envprobe.child.inspector.facts import CallFacts
    from envprobe.child.probes.probe_results import ProbeResult
    from envprobe.recording.calls import Call

_NEAREST_CALLERS = 12  # among which a vector env is looked for


class EnvInstanceShared(Rule):
    """Looks at the vector env around the first call, at the factory, and at evaluation."""

    name = "env-instance-shared"
    severity = "error"
    title = "One env object serves two slots, or both training and evaluation"
    detection = (
        "A vector env holds the same object twice, or training goes on with an episode that "
        "evaluation has reset. Evaluating on the env after training passes."
    )
    effect = "Each user moves the env under the other, so stored transitions join unrelated states."
    fix = "Make a new env for each slot, and another for evaluation."
    explains_crash = False
    needs_complete_record = True

    def on_call(self, call: Call, facts: CallFacts) -> Iterator[Fault]:
        if not facts.is_first_call or call.frame is None:
            return
        callers = list(traceback.walk_stack(call.frame))
        for depth, (frame, _) in enumerate(callers[:_NEAREST_CALLERS]):
            slots = _slots_of_vector_env(frame)
            if slots is None:
                continue
            env = objects.root_of(call.env)
            same = [slot for slot in slots if objects.root_of(slot) is env]
            if len(same) > 1:
                lines = (Site(each.f_code.co_filename, line) for each, line in callers[depth:])
                site = next((line for line in lines if line.is_users), sites.of_users_method(call))
                yield self.in_several_slots(len(same), len(slots), type(env).__name__).at(site)
            return

    def on_probes(self, result: ProbeResult) -> Iterator[Fault]:
        if result.kind == "same_object_twice":
            yield self.from_factory().at(result.copy.site("__init__"))

    def on_trace(self, analysis: Analysis) -> Iterator[Fault]:
        if _evaluates_only_between_trainings(analysis):
            return
        for index, history in analysis.history.instances.items():
            if history.resumed_after_evaluation:
                yield self.with_evaluation(index).during(index)

    @case
    def in_several_slots(self, same: int, slots: int, env: str) -> str:
        return f"{same} of the vector env's {slots} slots are one and the same {env} object."

    @case
    def from_factory(self) -> str:
        return "The factory returned the same env object twice."

    @case
    def with_evaluation(self, instance: int) -> str:
        return (
            f"Evaluation reset and stepped instance {instance}, and training then went on "
            "stepping it, from an observation that was no longer the env's."
        )


def _evaluates_only_between_trainings(analysis: Analysis) -> bool:
    """True if no evaluation was inside an iteration, and the trainer then observes the env anew."""
    framework = frameworks.named(analysis.run.trainer.framework)
    numbers = range(1, len(analysis.run.iterations) + 1)
    is_inside = any(analysis.timeline.counts(each, evaluation=True).steps for each in numbers)
    return framework is not None and framework.observes_on_resuming and not is_inside


def _slots_of_vector_env(frame: FrameType) -> list[object] | None:
    """The list `self.envs`, if the frame is a method of a library's object that has one."""
    code = frame.f_code
    if code.co_varnames[:1] != ("self",) or paths.is_user_file(code.co_filename):
        return None
    slots = objects.stored_attribute(frame.f_locals.get("self"), "envs")
    return slots if isinstance(slots, list) else None
