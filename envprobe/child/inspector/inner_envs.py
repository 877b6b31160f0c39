"""Follows the calls that an env makes on itself and on the envs inside it."""

from __future__ import annotations

from typing import NamedTuple

from envprobe.child.inspector.facts import (
    CallFacts,
    InnerRestart,
    NestedCall,
    StepAfterEnd,
    TurnedTimeouts,
)
from envprobe.model import flags
from envprobe.recording.calls import Call
from envprobe.recording.instances import TrackedEnv
from envprobe.rules.support import call_tree, describing, sites

_MOST_REMEMBERED = 256


class _End(NamedTuple):
    layer: str  # the innermost that set a done flag
    ending: int


class InnerEnvs:
    """Knows which of one instance's inner envs have ended."""

    def __init__(self) -> None:
        self.first_restart: InnerRestart | None = None
        self.turned_timeouts: TurnedTimeouts | None = None
        self._ended: dict[TrackedEnv, _End] = {}
        self._had_ended_before_call = False

    def after_call(self, call: Call, facts: CallFacts) -> None:
        """Fill in the facts on the calls nested in one that has returned."""
        if call.kind == flags.RESET or len(self._ended) > _MOST_REMEMBERED:
            self._ended.clear()
        if call.children:
            self._had_ended_before_call = bool(self._ended)
            self._follow_children(call, call, facts)
            if call.kind == flags.STEP and call.ending:
                self._ended.clear()  # a further step would be the caller's fault
                self._follow_timeout(call)
        facts.inner_restart, facts.turned_timeouts = self.first_restart, self.turned_timeouts

    def _follow_timeout(self, top: Call) -> None:
        """Note it if the layer that gave this step its flags got `truncated` from within."""
        outer = call_tree.origin_of(top, lambda each: each.ending == top.ending)
        inner: Call | None = outer
        while inner is not None and inner.env is outer.env:
            inner = call_tree.passed_on_to(inner)
        if inner is None or top.outcome is None or top.outcome.has_one_flag:
            return
        if top.ending == flags.TERMINATED and inner.ending == flags.TRUNCATED:
            self.turned_timeouts = TurnedTimeouts(
                outer=describing.layer_name(outer.env),
                inner=describing.layer_name(inner.env),
                site=sites.of_return(outer),
                times=self.turned_timeouts.times + 1 if self.turned_timeouts else 1,
            )

    def _follow_children(self, parent: Call, top: Call, facts: CallFacts) -> None:
        for call in parent.children or ():
            if call.kind == flags.RESET:
                self._follow_reset(call, parent, top, facts)
            else:
                self._follow_step(call, parent, top, facts)
            self._follow_children(call, top, facts)
            ending = call_tree.single_agent_ending(call)
            if ending and call.instance not in self._ended:
                self._ended[call.instance] = _End(describing.layer_name(call.env), ending)

    def _follow_reset(self, call: Call, parent: Call, top: Call, facts: CallFacts) -> None:
        self._ended.pop(call.instance, None)
        if parent.kind != flags.STEP or top.kind != flags.STEP:
            return
        facts.resets_in_step = [*facts.resets_in_step, NestedCall(call, parent)]
        if self.first_restart is None and call.env is not parent.env and not top.ending:
            self.first_restart = InnerRestart(
                outer=describing.layer_name(parent.env),
                inner=describing.layer_name(call.env),
                site=sites.of_caller(call, parent),
            )

    def _follow_step(self, call: Call, parent: Call, top: Call, facts: CallFacts) -> None:
        # A parent with an outcome was called as a step, and only turned out to be a reset.
        if parent.kind == flags.RESET and parent.outcome is None:
            facts.steps_in_reset = [*facts.steps_in_reset, NestedCall(call, parent)]
        end = self._ended.get(call.instance)
        if end is not None and top.kind == flags.STEP and facts.step_after_end is None:
            facts.step_after_end = StepAfterEnd(
                outer=describing.layer_name(parent.env),
                inner=end.layer,
                ending=end.ending,
                site=sites.of_caller(call, parent),
                flag_was_dropped=self._had_ended_before_call or not top.ending,
            )
