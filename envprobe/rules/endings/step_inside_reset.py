"""The rule step-inside-reset."""

from __future__ import annotations

import numbers
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from envprobe.families.support import objects
from envprobe.model import flags
from envprobe.model.words import plural
from envprobe.rules.rule import Fault, Rule, case
from envprobe.rules.support import call_tree, contents, describing, sites, step_limits

if TYPE_CHECKING:
    from envprobe.child.inspector.facts import CallFacts
    from envprobe.recording.calls import Call


class StepInsideReset(Rule):
    """Looks for steps among a reset's nested calls."""

    name = "step-inside-reset"
    severity = "warning"
    title = "reset() takes steps that the trainer never sees"
    detection = (
        "A step is nested in a reset, and ends the episode, counts towards a time limit, or is one "
        "of several with different actions. It is a note if it does none of that, as with an idle "
        "tick of the physics, and in a library's wrapper, such as Atari's no-op starts."
    )
    effect = "Their rewards and done flags are lost, and they use up the time limit. Seldom fatal."
    fix = "Build the first observation without stepping, as by repeating the first frame."

    def __init__(self) -> None:
        self._suspected: _Suspicion | None = None  # in the latest call

    def on_call(self, call: Call, facts: CallFacts) -> Iterator[Fault]:
        suspected, self._suspected = self._suspected, None
        if suspected and call.kind == flags.STEP:
            counters = _attributes_equal_to(suspected.steps + 1, call)
            if counters & suspected.counters:
                yield suspected.fault
        for step, reset in facts.steps_in_reset:
            if step.outcome is None or step.instance.family_of(step.env).takes_turns:
                continue
            site = sites.of_caller(step, reset)
            steps = [each for each in reset.children or () if each.kind == flags.STEP]
            fault = self.hidden_steps(describing.layer_name(reset.env), len(steps)).at(site)
            is_library_wrapper = not site.is_users and step.env is not reset.env
            if not is_library_wrapper and _do_harm(steps):
                yield fault
                continue
            yield fault.lowered_to("note")
            if not is_library_wrapper and len(steps) > 1 and step is steps[0]:
                counters = _attributes_equal_to(len(steps), step)
                self._suspected = _Suspicion(fault, len(steps), counters)

    @case
    def hidden_steps(self, layer: str, steps: int) -> str:
        return f"{layer}.reset called step {plural(steps, 'time')}."


class _Suspicion(NamedTuple):
    """Idle steps do harm if the env has counted them, as its next step will show."""

    fault: Fault
    steps: int
    counters: set[tuple[int, str]]


def _do_harm(steps: list[Call]) -> bool:
    calls = [each for step in steps for each in call_tree.walk(step)]
    if any(each.ending or step_limits.is_time_limit(each.env) for each in calls):
        return True
    return len({contents.freeze((step.args, step.kwargs)) for step in steps}) > 1


def _attributes_equal_to(count: int, step: Call) -> set[tuple[int, str]]:
    """Of the layers that took part in the step, each by the layer's id and its name."""
    return {
        (id(each.env), name)
        for each in call_tree.walk(step)
        for name, value in (objects.own_attribute(each.env, "__dict__") or {}).items()
        if isinstance(value, numbers.Integral) and int(value) == count
    }
