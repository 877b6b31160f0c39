"""The slow path of a call that is made inside another: by a wrapper, or by an env on itself."""

from __future__ import annotations

import sys

from envprobe import families
from envprobe.families.support.results import Value
from envprobe.model import flags
from envprobe.model.paths import Site
from envprobe.model.trace import OriginKind
from envprobe.recording import (
    adapters,
    announcements,
    callers,
    events,
    fast_path,
    inspection,
    releasing,
)
from envprobe.recording.calls import THREAD, Call
from envprobe.recording.fast_calls import FastCall
from envprobe.recording.instances import TrackedEnv

_ORIGIN_INSIDE: dict[int, OriginKind] = {flags.RESET: "reset", flags.STEP: "step"}


class NestedCall(Call):
    """It is kept as evidence, unless it is only the next layer's part of the same call."""

    __slots__ = ("_is_judged", "_is_own_event", "_outer", "_parent")

    def __init__(self, kind: int, env: object, instance: TrackedEnv, parent: Call | None) -> None:
        super().__init__(kind, env, instance, parent)
        assert parent is not None
        self._parent = parent

    def begin(self) -> None:
        """The method is about to run."""
        instance, parent = self.instance, self._parent
        is_same_instance = parent.instance is instance
        is_recursion = parent.env is self.env and parent.watch is self.watch
        is_next_layer = is_same_instance and parent.kind == self.kind and not is_recursion
        self._is_own_event = not is_next_layer or parent.passed_on
        if is_next_layer:
            instance.history.repeats_steps |= parent.passed_on
            parent.passed_on = True
        elif is_same_instance and self._is_autoreset():
            assert self.top is not None
            self.top.autoreset = "same_step" if parent.passed_on else "next_step"
            self._is_own_event = False
        if self._is_own_event and is_same_instance and adapters.is_adapter_call(parent):
            instance.makes_own_calls = True
        if self.is_async:
            # It may run in another thread, where only a call on the slow path shows as its parent.
            (self.top or parent).instance.has_plain_results &= parent.is_async
        if parent.children is not None:
            parent.children.append(self)
            self.site = self._site_in(parent)
        if parent.children is not None or isinstance(parent, FastCall):
            self.children = []
        self._is_judged = self.is_inspected and inspection.is_inside_adapter(self, parent)
        if self._is_judged:
            instance.inner_step = self
            inspection.before(self)
        self._outer, THREAD.call = THREAD.call, self

    def returned(self, result: Value) -> None:
        """The method has returned this."""
        self.result = result
        self._end()

    def raised(self) -> None:
        """The method has raised the exception that is now being handled."""
        self.error = sys.exc_info()[1]
        self._end()

    def _site_in(self, parent: Call) -> Site | None:
        """The user's line that made this call, perhaps through a library. Or else the last line."""
        nearest = None
        for frame in callers.frames_from(self.frame):
            if frame is parent.frame:
                break
            site = Site(frame.f_code.co_filename, frame.f_lineno)
            if site.is_users:
                return site
            nearest = nearest or site
        return nearest

    def _is_autoreset(self) -> bool:
        """True for the reset that a library's autoreset wrapper makes in a step of the instance."""
        top, wrapper = self.top, self._parent.env
        is_in_own_step = (
            top is not None and top.instance is self.instance and top.kind == flags.STEP
        )
        is_reset_in_step = self.kind == flags.RESET and self._parent.kind == flags.STEP
        return is_in_own_step and is_reset_in_step and families.resets_by_itself(wrapper)

    def _end(self) -> None:
        self.is_over = True
        if not self.is_abandoned:
            THREAD.call = self._outer
        self._is_own_event &= not self.leaves_no_event
        if self._is_own_event or self.is_inspected:
            self.read_result()
        if self._is_own_event:
            self._write()
        if self._is_judged:
            inspection.after(self)
        if self._is_own_event and isinstance(self._parent, FastCall):
            fast_path.maybe_enable_inner(self, self._parent.calls)
        # Each of these is in a cycle with this call, which would keep the env alive.
        del self._parent, self._outer
        if not self.is_inspected:
            self.let_go()

    def _write(self) -> None:
        inside = _ORIGIN_INSIDE.get(self._parent.kind, "constructor")
        site = callers.user_site(self.frame)
        origin = announcements.origin_token(inside, site, type(self.env).__name__)
        number = (self.top or self._parent).instance.number
        if self.kind == flags.RESET:
            events.write_reset(self, number, flags.NESTED, origin)
        else:
            events.write_step(self, number, flags.NESTED | self.ending, origin)


def try_plain_object(kind: int, thing: object, instance: TrackedEnv) -> _Trial | None:
    """Look at the first step that an env makes on a plain object, such as a filter or a motor."""
    if kind != flags.STEP or instance.is_env is not None or instance.was_tried_inside_env:
        return None
    instance.was_tried_inside_env = True
    return _Trial(thing)


class _Trial:
    """Such a step is not recorded. It can only show that the object needs no watch."""

    def __init__(self, thing: object) -> None:
        self._thing = thing

    def returned(self, result: Value) -> None:
        if families.claiming(self._thing, result) is None:
            releasing.release(self._thing)

    def raised(self) -> None:
        """That shows nothing."""
