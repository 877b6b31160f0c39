"""The rule nested-time-limit."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from envprobe.families.support import objects
from envprobe.model import flags
from envprobe.rules.rule import Fault, Rule, case
from envprobe.rules.support import call_tree, moved_counters, sites, step_limits

if TYPE_CHECKING:
    from envprobe.child.inspector.facts import CallFacts
    from envprobe.child.probes.probe_results import ProbeResult
    from envprobe.recording.calls import Call


class _LimitedStep(NamedTuple):
    """A step on a layer that declares a limit."""

    call: Call
    limit: step_limits.DeclaredLimit


class NestedTimeLimit(Rule):
    """Compares the limits that layers declare, and those that their step counters show."""

    name = "nested-time-limit"
    severity = "warning"
    title = "An inner time limit ends episodes before the outer one"
    detection = (
        "An outer `TimeLimit`, or an attribute that a step counter is compared with, allows more "
        "steps than a limit further in. Frame skip is allowed for, and a shorter outer limit "
        "passes."
    )
    effect = "Episodes are shorter than configured, and changing the outer limit does nothing."
    fix = "Keep one limit: pass max_episode_steps to gym.make instead of adding another."
    probes = ("step counter",)

    def on_call(self, call: Call, facts: CallFacts) -> Iterator[Fault]:
        if call.kind != flags.STEP or not call.children or call.error is not None:
            return
        if facts.step != 1 and not call.ending & flags.TRUNCATED:
            return
        for outer in _limited_steps(call):
            for inner in _limited_steps(outer.call):
                if _ends_first(inner, outer, call, facts):
                    fault = self.declared_limits(_describe(outer), _describe(inner))
                    yield fault.at(sites.of_users_method(call))
                    return

    def on_probes(self, result: ProbeResult) -> Iterator[Fault]:
        if result.kind != "step_limits" or moved_counters.first_was_outlasted(result):
            return
        inner = result.first
        *layers_around, inner_env = inner.counter.owners
        if inner.ending != flags.TRUNCATED or not hasattr(inner_env, "step"):
            return
        for outer in result.later:
            outer_env = outer.counter.owner
            if outer.steps > inner.steps and any(outer_env is each for each in layers_around):
                fault = self.moved_counters(
                    type(outer_env).__name__, outer.steps, type(inner_env).__name__, inner.steps
                )
                yield fault.at(result.copy.site("step"))

    @case
    def declared_limits(self, outer: str, inner: str) -> str:
        return f"{outer} is never reached, since {inner} inside it ends the episode first."

    @case
    def moved_counters(self, outer: str, outer_steps: int, inner: str, inner_steps: int) -> str:
        return (
            f"{outer}'s limit of {outer_steps} steps is never reached, since {inner}'s limit of "
            f"{inner_steps} steps inside it ends the episode first."
        )


def _limited_steps(call: Call) -> Iterator[_LimitedStep]:
    """Yield the steps under `call` whose layer has a limit, and is a TimeLimit or has truncated."""
    for step in call_tree.walk(call):
        if step.kind == flags.STEP and (step_limits.is_time_limit(step.env) or _is_truncated(step)):
            limit = step_limits.declared_by(step.env)
            if limit is not None:
                yield _LimitedStep(step, limit)


def _describe(step: _LimitedStep) -> str:
    cls = type(step.call.env).__name__
    if step_limits.is_time_limit(step.call.env):
        return f"{cls}({step.limit.steps})"
    return f"{cls}.{step.limit.attribute} = {step.limit.steps}"


def _ends_first(inner: _LimitedStep, outer: _LimitedStep, top: Call, facts: CallFacts) -> bool:
    if inner.call.env is outer.call.env or inner.limit.steps == outer.limit.steps:
        return False
    if _is_shorter_wrapper(inner, outer):
        return True
    # An env that restarts its inner env plays several rounds, each with the inner limit.
    if facts.inner_restart is not None or not (
        _is_truncated(inner.call) and _is_truncated(outer.call)
    ):
        return False
    if _elapsed_steps(inner, facts.step) != inner.limit.steps:
        return False
    # Of a layer that is no TimeLimit, only the outermost is known to have made `facts.step` steps.
    if outer.call is not top and not step_limits.is_time_limit(outer.call.env):
        return False
    return _elapsed_steps(outer, facts.step) < outer.limit.steps


def _is_shorter_wrapper(inner: _LimitedStep, outer: _LimitedStep) -> bool:
    """Two TimeLimit wrappers of one env can be compared before either is reached."""
    if not all(step_limits.is_time_limit(each.call.env) for each in (outer, inner)):
        return False
    if inner.call.instance is not outer.call.instance:
        return False
    frame_skip = len([each for each in call_tree.walk(outer.call) if each.env is inner.call.env])
    return inner.limit.steps <= frame_skip * (outer.limit.steps - 1)


def _is_truncated(step: Call) -> bool:
    return bool(call_tree.single_agent_ending(step) & flags.TRUNCATED)


def _elapsed_steps(step: _LimitedStep, default: int) -> int:
    """A TimeLimit's own count of the episode's steps, or `default` for any other layer."""
    if not step_limits.is_time_limit(step.call.env):
        return default
    return int(objects.stored_attribute(step.call.env, "_elapsed_steps") or 0)
