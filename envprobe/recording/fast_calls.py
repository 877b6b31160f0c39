"""What the fast path keeps for one instance, and how it writes the calls that do not fit it."""

from __future__ import annotations

import math
import sys
from types import CodeType, FrameType

from envprobe.families.support.results import MOST_AGENTS, Outcome, Unreadable, Value
from envprobe.model import flags
from envprobe.model.paths import Site
from envprobe.recording import (
    agent_returns,
    announcements,
    assigned,
    blind_spots,
    callers,
    endings,
    sampling,
)
from envprobe.recording.assigned import has_same_method
from envprobe.recording.calls import CALL, Call, CallReference
from envprobe.recording.free_threading import IS_FREE_THREADED
from envprobe.recording.instances import TrackedEnv
from envprobe.recording.log import HEAD_NUMBER_LIMIT, LOG
from envprobe.runfolder import layout
from envprobe.runfolder.layout import IN_EVALUATION, PHASE

NO_PHASE = -1  # equals no phase, so the next call is written by `LOG.write`


class FastCalls:
    """What all counted fast calls of one kind on one instance have in common."""

    __slots__ = (
        "active",
        "agent_returns",
        "awaited",
        "head",
        "instance",
        "kind",
        "number",
        "origin",
        "phase",
        "reset_code",
        "reset_instruction",
        "shows_endings",
    )

    def __init__(self, kind: int, instance: TrackedEnv) -> None:
        self.kind, self.instance, self.number = kind, instance, instance.number
        # True while one of them is in progress. For None, see TrackedEnv.count_reset.
        self.active: bool | FastCall | None = False
        self.awaited: Awaited | None = None  # that one, if it is async
        self.phase = NO_PHASE  # of the latest one
        self.head = 0  # of a record in that phase
        self.shows_endings = False  # see endings.py
        self.agent_returns = instance.agent_returns
        self.origin = 0  # the token for where the latest reset came from
        self.reset_code: CodeType | None = None  # with the next, the call that it stands for
        self.reset_instruction = -1

    def call_in_progress(self) -> FastCall:
        """The parent of a slow call inside the active one. It is made only when it is needed."""
        if isinstance(self.active, FastCall):
            return self.active
        call = FastCall(self)
        if self.active:  # unless another thread has ended it meanwhile
            self.active = call
        return call

    def write_raised(self, watched: FrameType | None = None) -> None:
        """Write the event of a call that raised. `watched` is its frame, if not the caller's."""
        if self.kind == flags.RESET:
            self._find_origin((watched or sys._getframe(1)).f_back)
            agent_returns.begin_episode(self.instance)
        LOG.write(self.number, self.kind | flags.RAISED, 0, self.origin)

    def write_interrupted(self, outer: CallReference | None) -> None:
        """The same for an async call, whose context gets `outer` back."""
        if not isinstance(sys.exc_info()[1], GeneratorExit):  # see Call.is_abandoned
            CALL.set(outer)
            self.write_raised(sys._getframe(1))

    def write_step(self, env: object, result: Value) -> Value:
        """Write a step that its shortcut did not take, and return its result."""
        try:
            outcome = self.instance.read(env, result)
        except Unreadable as reason:
            blind_spots.report(env, self.number, str(reason))
            self._write(flags.STEP, math.nan)
            return result
        if outcome.doubt:
            blind_spots.report(env, self.number, outcome.doubt)
        if outcome.restarts:
            LOG.write(self.number, flags.RESET, 0, announcements.origin_token("trainer", Site()))
            self.instance.count_reset()
            return result
        if outcome.ending:
            endings.show(env, self.instance, outcome)
        self._write(flags.STEP | outcome.ending, outcome.total_reward, agent_counts(outcome))
        if outcome.observed_agents or outcome.ended_agents:
            agent_returns.add(self.instance, outcome)
        if LOG.is_sample_due:
            sampling.take(flags.STEP, env, self.instance, result)
        return result

    def write_reset(self, env: object, result: Value) -> None:
        """Called by the code around a `reset`. Each call that it spares shows in the benchmark."""
        instance = self.instance
        if not (instance.step_is_method and has_same_method(env, instance)):
            assigned.notice_changes(env, instance)
        if instance.agents_are_leaving or instance.agent_returns:
            agent_returns.begin_episode(instance)
        if LOG.records_to_sample:
            instance.count_reset()
        try:
            caller = sys._getframe(2)
        except ValueError:  # as under `atexit`
            self._find_origin(None)
        else:
            if caller.f_lasti != self.reset_instruction or caller.f_code is not self.reset_code:
                self._find_origin(caller)
        # Without a GIL, a record needs the lock that `LOG.write` takes.
        if LOG.phase_words[PHASE] == self.phase and not (
            self.phase & IN_EVALUATION or IS_FREE_THREADED
        ):
            window = LOG.window
            slot = window.last = window.last + 1
            if slot < len(window.heads):
                window.details[slot] = self.origin
                window.heads[slot] = self.head
                LOG.other_events += 1
                return
        self._write(flags.RESET, 0, self.origin)
        endings.show_start(env, instance, result)
        if LOG.is_sample_due:
            sampling.take(flags.RESET, env, instance, result)

    def _find_origin(self, caller: FrameType | None) -> None:
        kind, site = callers.reset_origin(caller)
        self.origin, self.reset_code = announcements.origin_token(kind, site), None
        # A line that only passes the reset on may be reached for another reason the next time.
        if caller and kind == "user" and site == (caller.f_code.co_filename, caller.f_lineno):
            self.reset_code, self.reset_instruction = caller.f_code, caller.f_lasti

    def _write(self, bits: int, value: float, detail: int = 0) -> None:
        """Write an event in the ordinary way, and prepare `head` for the ones after it."""
        self.phase = LOG.write(self.number, bits, value, detail)
        self.head = layout.head(self.number, self.phase, self.kind)
        if self.number >= HEAD_NUMBER_LIMIT:
            self.phase = NO_PHASE
        self.shows_endings = endings.are_wanted(self.instance)


class FastCall(Call):
    """A call on the fast path, as the slow calls inside it see it."""

    __slots__ = ("calls",)

    def __init__(self, calls: FastCalls) -> None:
        super().__init__(calls.kind, None, calls.instance, None)
        self.calls = calls

    @property
    def is_async(self) -> bool:
        return self.calls.awaited is not None


class Awaited:
    """Stands for one async fast call in the context of its task, and of those that it starts."""

    __slots__ = ("calls",)
    calls: FastCalls

    def __call__(self) -> FastCall | None:
        """The call, until it is over."""
        return self.calls.call_in_progress() if self.calls.awaited is self else None


def agent_counts(outcome: Outcome) -> int:
    """The `detail` of a step's event: see EventChunk."""
    if not outcome.observed_agents and not outcome.ended_agents:
        return 0
    ended = min(len(outcome.ended_agents), MOST_AGENTS)
    return min(outcome.observed_agents, MOST_AGENTS) | ended << 16
