"""The slow path of a call that counts: one from outside any env."""

from __future__ import annotations

import sys
import weakref

from envprobe import families
from envprobe.families.support.results import Value
from envprobe.model import flags
from envprobe.model.paths import Site
from envprobe.recording import (
    activity,
    adapters,
    agent_returns,
    announcements,
    assigned,
    blind_spots,
    callers,
    endings,
    events,
    executors,
    fast_path,
    found_lanes,
    identify,
    inspection,
    lifetimes,
    proxy_envs,
    sampling,
)
from envprobe.recording.calls import THREAD, Call, in_progress
from envprobe.recording.fast_calls import agent_counts
from envprobe.recording.instances import TrackedEnv
from envprobe.recording.listeners import LISTENERS
from envprobe.recording.log import LOG
from envprobe.recording.watch import PROCESS
from envprobe.runfolder import layout


class CountedCall(Call):
    """A call on an env, or on a plain object that may turn out to be one."""

    __slots__ = ("_around",)
    _around: Call | None  # the call on a plain object, if any, that this one is made in

    def begin(self) -> None:
        """The method is about to run."""
        instance, self._around = self.instance, THREAD.candidate_call
        if not instance.was_called:
            _on_first_call(self)
        if not instance.steps:
            found_lanes.before_early_call(self)
        if instance.is_env:
            activity.count_call()
            if self.kind == flags.STEP and not instance.steps:
                identify.on_first_step(self.env, self.frame)
        if self._around is not None:
            self._around.instance.called_inside[instance.number] = instance
        if self.is_async:
            _on_async_call(self)
        if instance.wants_inspector and self.kind == flags.RESET:
            sampling.before_reset(instance)
        self.is_inspected = instance.inspector is not None
        if self.is_inspected or fast_path.is_possible(instance):
            self.children = []
        if self.is_inspected:
            inspection.before(self)
        if instance.is_env:
            THREAD.call = self
        else:
            THREAD.candidate_call = self
        PROCESS.busy += 1
        if instance.proxy_detector is not None:
            instance.proxy_detector.begin_call(instance.is_sure or instance.is_env is None)

    def returned(self, result: Value) -> None:
        """The method has returned this."""
        self.result = result
        self._end()

    def raised(self) -> None:
        """The method has raised the exception that is now being handled."""
        self.error = sys.exc_info()[1]
        self._end()

    def _end(self) -> None:
        instance, around = self.instance, self._around
        if instance.proxy_detector is not None:
            instance.proxy_detector.end_call(self.kind)
        PROCESS.busy -= 1
        self.is_over = True
        if not self.is_abandoned:
            THREAD.call, THREAD.candidate_call = None, around
        if around is not None:
            around.instance.called_inside |= instance.called_inside
            around.instance.inner_step = self
        try:
            if self.leaves_no_event:
                inspection.cancel(self)
            else:
                _finish(self)
        finally:
            self.let_go()
            self.children = instance.inner_step = self._around = None


def _on_async_call(call: Call) -> None:
    instance = call.instance
    is_in_fast_call = any(calls.active for calls in instance.fast_calls.values())
    if is_in_fast_call or in_progress(instance.async_call) is not None:
        blind_spots.report_overlap(call.env, instance.number)
        inspection.cancel(call)
        instance.inspector = None  # the rules expect one call after another
    instance.async_call = weakref.ref(call)


def _on_first_call(call: Call) -> None:
    instance = call.instance
    instance.was_called = True
    instance.proxy_detector = proxy_envs.create_detector(call.env, instance)
    executors.follow_calls()
    if families.has_env_base(type(call.env)):
        instance.family, instance.is_env = families.of(call.env), True
    if instance.is_env:
        identify.register_instance(call.env, instance)
    assigned.notice_changes(call.env, instance)
    identify.after_first_sight(call.env, instance)
    if LISTENERS.make_inspector:
        instance.inspector = LISTENERS.make_inspector(instance)


def _finish(call: Call) -> None:
    instance, was_step = call.instance, call.kind == flags.STEP
    call.read_result()
    if not instance.steps and call.outcome is not None and found_lanes.take_over(call):
        return
    assigned.notice_changes(call.env, instance)  # a call may choose the next one's step
    if not instance.steps and call.error is None:
        _learn_from_early_call(call, was_step)
    if instance.is_env is False:
        return
    if call.autoreset == "next_step" and call.outcome is not None:
        call.kind = flags.RESET
    _write(call, was_step)
    if was_step and call.error is None:
        _count_step(call)
    if call.is_inspected:
        inspection.after(call)
    elif LOG.is_sample_due and call.error is None:
        sampling.take(flags.STEP if was_step else flags.RESET, call.env, instance, call.result)
    if (detector := instance.proxy_detector) is not None:
        detector.classify_call(call.env, call.kind)
        if not detector.is_monitoring:
            instance.proxy_detector = None
    _prepare_next_call(call)


def _count_step(call: Call) -> None:
    instance = call.instance
    instance.steps += 1
    if instance.steps == 1:
        instance.was_stepped_directly = THREAD.candidate is None and not _is_in_constructor(call)
        identify.after_first_step(call.env, instance)
    if reason := (call.outcome.doubt if call.outcome else call.unreadable):
        blind_spots.report(call.env, instance.number, reason)


def _is_in_constructor(call: Call) -> bool:
    return any(frame.f_code.co_name == "__init__" for frame in callers.frames_from(call.frame))


def _prepare_next_call(call: Call) -> None:
    instance = call.instance
    if instance.adapter_classes and (
        instance.makes_own_calls or adapters.changes_step(call, instance.inner_step)
    ):
        adapters.treat_as_wrapper(call)
    if not instance.is_sure:
        identify.release_if_not_counted(call.env, instance)
    is_valid_call = call.children is not None and call.error is None
    if is_valid_call and instance.is_env and not _is_monitored_for_proxies(instance):
        fast_path.maybe_enable(call)
    if instance.may_be_several and call.ending:  # or the next copy would step after done
        lifetimes.forget(call.env)


def _is_monitored_for_proxies(instance: TrackedEnv) -> bool:
    """Return whether proxy detection keeps `instance` off the fast path."""
    detector = instance.proxy_detector
    if detector is None:
        return False
    # A search's copies may each get a single step, and one of them must become the prototype.
    is_copy = not instance.was_reset or instance.history.are_short_lived
    return detector.is_proxy_or_inner_env if is_copy else detector.needs_slow_path


def _learn_from_early_call(call: Call, was_step: bool) -> None:
    """For the calls up to an instance's first step."""
    if not was_step:
        identify.after_early_reset(call)
    elif call.instance.is_env is None:
        identify.decide_candidate(call)
    elif call.outcome is not None:
        identify.refine_family(call)


def _write(call: Call, was_step: bool) -> None:
    instance = call.instance
    bits = 0 if THREAD.candidate is None else layout.INSIDE_CANDIDATE
    if call.kind == flags.STEP:
        _write_step(call, bits)
    if call.kind == flags.RESET or call.autoreset is not None:
        instance.was_reset = True
        instance.count_reset()
        if was_step:  # a step that begins a new episode is an autoreset, whoever made that step
            origin = announcements.origin_token("trainer", Site())
        else:
            origin = announcements.origin_token(*callers.reset_origin(call.frame))
        events.write_reset(call, instance.number, bits, origin)
        agent_returns.begin_episode(instance)
        if not was_step and call.error is None:
            endings.show_start(call.env, instance, call.result)


def _write_step(call: Call, bits: int) -> None:
    instance, outcome = call.instance, call.outcome
    instance.has_new_step = True
    if outcome is None:
        events.write_step(call, instance.number, bits, detail=0)
        return
    bits |= flags.STEP | outcome.ending
    LOG.write(instance.number, bits, outcome.total_reward, agent_counts(outcome))
    if outcome.observed_agents or outcome.ended_agents:
        agent_returns.add(instance, outcome)
    if outcome.ending:
        endings.show(call.env, instance, outcome)
