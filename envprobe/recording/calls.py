"""One env call in progress."""

from __future__ import annotations

import operator
import weakref
from collections.abc import Callable
from contextvars import ContextVar
from types import CoroutineType, FrameType
from typing import TYPE_CHECKING, TypeAlias

from envprobe.families.support.objects import Env
from envprobe.families.support.results import Outcome, Start, Unreadable, Value
from envprobe.model import flags
from envprobe.model.paths import Site
from envprobe.recording import bytecode
from envprobe.recording.instances import TrackedEnv

if TYPE_CHECKING:
    from envprobe.model.trace import Autoreset
    from envprobe.recording.watch import Watch

Method: TypeAlias = Callable[..., Value]  # an env's `reset` or `step`, which takes the env first
Arguments: TypeAlias = tuple[Value, ...]
Keywords: TypeAlias = dict[str, Value]

# The kind of a Call that is a constructor. It only serves as the parent of the calls made in it.
CONSTRUCTOR = 0


class Call:
    """A `reset` or `step` on one layer of an env."""

    __slots__ = (
        "__weakref__",
        "args",
        "autoreset",
        "children",
        "env",
        "error",
        "frame",
        "function",
        "instance",
        "is_inspected",
        "is_over",
        "kind",
        "kwargs",
        "original",
        "outcome",
        "passed_on",
        "result",
        "site",
        "top",
        "unreadable",
        "watch",
    )

    def __init__(self, kind: int, env: Env, instance: TrackedEnv, parent: Call | None) -> None:
        self.kind = kind  # flags.RESET, flags.STEP or CONSTRUCTOR
        self.env = env
        self.instance = instance
        self.top: Call | None = None  # the counted call around a nested one
        self.is_inspected = False
        self.is_over = False
        if parent is not None:
            self.top, self.is_inspected = parent.top or parent, parent.is_inspected
        self.watch: Watch | None = None
        self.function: Method | None = None  # as it stands in the class
        self.original: Method | None = None  # the same, without the code around it
        self.args: Arguments = ()
        self.kwargs: Keywords = {}
        self.frame: FrameType | None = None  # the caller's
        self.site: Site | None = None  # of an inspected nested call: the line that made it
        self.result: Value = None
        self.error: BaseException | None = None
        # A step that has returned has one of these two, if it is recorded or inspected.
        self.outcome: Outcome | None = None
        self.unreadable: str | None = None  # a clause on why no family could read the result
        self.passed_on = False  # the next layer of this instance has received the call
        self.autoreset: Autoreset | None = None  # if an autoreset wrapper made a reset in this step
        self.children: list[Call] | None = None  # kept only while someone may look at them

    @property
    def name(self) -> str:
        """Either "reset" or "step"."""
        return "reset" if self.kind == flags.RESET else "step"

    @property
    def is_async(self) -> bool:
        """True if the method awaits something, so that other tasks run during the call."""
        return self.watch is not None and self.watch.is_async

    @property
    def is_abandoned(self) -> bool:
        """True for a coroutine that was dropped in mid-call. Any other task may be closing it."""
        return isinstance(self.error, GeneratorExit)

    @property
    def leaves_no_event(self) -> bool:
        """True if it was abandoned, or has only returned a watched coroutine that is yet to run."""
        if type(self.result) is CoroutineType:
            return bytecode.is_around_method(self.result.cr_code)
        return self.is_abandoned

    @property
    def ending(self) -> int:
        """A step's done flags, as bits."""
        return self.outcome.ending if self.outcome else 0

    @property
    def start(self) -> Start:
        """What a reset gave."""
        if self.outcome is not None:  # it was called as a step
            return Start(self.outcome.observation, self.outcome.info)
        return self.instance.family_of(self.env).read_reset(self.env, self.result)

    @property
    def seed(self) -> int | None:
        """The seed that a reset was given, by name or by position."""
        if self.outcome is not None:  # it was called as a step
            return None
        seed = self.kwargs.get("seed")
        if seed is None and self.args:
            code = getattr(self.function, "__code__", None)
            names = () if code is None else code.co_varnames[1 : code.co_argcount]
            seed = dict(zip(names, self.args, strict=False)).get("seed")
        try:
            return None if seed is None else operator.index(seed) % 2**63
        except TypeError:
            return None

    def let_go(self) -> None:
        """Drop the frames and the error of a call that is over, which would keep its env alive."""
        self.frame = self.error = None
        for child in self.children or ():
            child.let_go()

    def read_result(self) -> None:
        """Set `outcome` or `unreadable`. A step that began a new episode becomes a reset."""
        if self.kind != flags.STEP or self.error is not None:
            return
        try:
            outcome = self.instance.read(self.env, self.result)
        except Unreadable as reason:
            self.unreadable = str(reason)
            return
        self.outcome = outcome
        if outcome.restarts:
            self.kind = flags.RESET


# A task keeps a copy of the context that it was started in, and may outlive the call. So the
# context holds a call weakly, and one that is over counts as none.
CallReference: TypeAlias = Callable[[], Call | None]
_State: TypeAlias = tuple[CallReference | None, CallReference | None, bool]

CALL: ContextVar[CallReference | None] = ContextVar("envprobe call", default=None)
CANDIDATE: ContextVar[CallReference | None] = ContextVar("envprobe candidate", default=None)
MUTED = ContextVar("envprobe muted", default=False)


def in_progress(reference: CallReference | None) -> Call | None:
    """The call, unless it is over."""
    call = None if reference is None else reference()
    return None if call is None or call.is_over else call


class _Thread:
    """What the running thread, or the running async task, is in the middle of."""

    __slots__ = ()

    @property
    def call(self) -> Call | None:
        """The innermost call in progress, unless it took the fast path."""
        return in_progress(CALL.get())

    @call.setter
    def call(self, call: Call | None) -> None:
        CALL.set(None if call is None else weakref.ref(call))

    @property
    def candidate_call(self) -> Call | None:
        """The innermost call in progress on an object that may turn out to be an env."""
        return in_progress(CANDIDATE.get())

    @candidate_call.setter
    def candidate_call(self, call: Call | None) -> None:
        CANDIDATE.set(None if call is None else weakref.ref(call))

    @property
    def candidate(self) -> TrackedEnv | None:
        """The instance of that object."""
        call = in_progress(CANDIDATE.get())
        return None if call is None else call.instance

    @property
    def muted(self) -> bool:
        """True while calls are envprobe's own, or have been counted already at a client."""
        return MUTED.get()

    @muted.setter
    def muted(self, is_muted: bool) -> None:
        MUTED.set(is_muted)

    def state(self) -> _State:
        """All of the above, for `run_with` in another thread."""
        return CALL.get(), CANDIDATE.get(), MUTED.get()

    def run_with(self, state: _State, function: Method, /, *args: Value, **kwargs: Value) -> Value:
        """Call the function as a part of what another thread is in the middle of."""
        own_state = self.state()
        self._take(state)
        try:
            return function(*args, **kwargs)
        finally:
            self._take(own_state)

    def _take(self, state: _State) -> None:
        CALL.set(state[0])
        CANDIDATE.set(state[1])
        MUTED.set(state[2])


THREAD = _Thread()
