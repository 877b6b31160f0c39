"""What the code around one method works with. bytecode.py puts that code in place."""

from __future__ import annotations

import sys
import weakref
from collections.abc import Callable
from types import CodeType, FrameType, FunctionType
from typing import TYPE_CHECKING, Protocol, cast

from envprobe.families.support.objects import Env
from envprobe.families.support.results import Value
from envprobe.model import flags
from envprobe.recording import bytecode
from envprobe.recording.free_threading import IS_FREE_THREADED, AtomicCounter
from envprobe.recording.log import LOG

if TYPE_CHECKING:
    from envprobe.recording.calls import Arguments, Keywords, Method

# The code around a method, for the calls that no fast path takes.
SLOW_PATH = """
{define}
_call = _watch.begin(_watch, _original, {env}, {args}, {kwargs}, _watch.caller())
if _call is None:
    return {wait}_original({all})
try:
    _result = {wait}_original({all})
except:
    _call.raised()
    raise
_call.returned(_result)
return _result
"""
WhenGone = Callable[[object], None]  # is given the dead reference


class CallInProgress(Protocol):
    """A call on the slow path. One of these two ends it."""

    def returned(self, result: Value) -> None:
        """The method has returned this."""

    def raised(self) -> None:
        """The method has raised the exception that is now being handled."""


class Begin(Protocol):
    """Starts a call on the slow path."""

    def __call__(
        self,
        watch: Watch,
        original: Method,
        env: Env,
        args: Arguments,
        kwargs: Keywords,
        frame: FrameType | None,
    ) -> CallInProgress | None:
        """`frame` is the caller's. Returns None for a call that is not recorded."""


class _Process:
    __slots__ = ("busy",)

    def __init__(self) -> None:
        # The counted calls that are in progress, in all threads.
        self.busy = cast("int", AtomicCounter()) if IS_FREE_THREADED else 0


PROCESS = _Process()


def _no_function() -> None:
    return None


class Watch:
    """Records the calls of one method. A subclass adds a fast path."""

    __slots__ = (
        "Exception",
        "__weakref__",
        "begin",
        "function",
        "id",
        "is_async",
        "kind",
        "log",
        "owner",
        "process",
    )
    source = SLOW_PATH  # of the code around the method

    def __init__(self, kind: int, owner: type, begin: Begin) -> None:
        self.kind = kind  # flags.RESET or flags.STEP
        self.owner = weakref.ref(owner)  # the class in which the method was found
        self.begin = begin
        self.is_async = False  # the method awaits something
        self.function: Callable[[], Method | None] = _no_function  # a weak reference
        # For `source`, which can use no global name.
        self.process, self.log = PROCESS, LOG
        self.id, self.Exception = id, Exception

    @staticmethod
    def caller() -> FrameType | None:
        """The frame that has called the method. There is none if `atexit` has, say."""
        return sys._getframe(1).f_back

    def put_around(self, function: FunctionType, when_gone: WhenGone | None = None) -> None:
        """From now on, see every call of the function."""
        self.function = weakref.ref(function, when_gone)
        code = bytecode.original_of(function.__code__)
        self.is_async = bytecode.awaits(code)
        function.__code__ = bytecode.surround(code, self.source, self)


def before_calls(
    owner: type, name: str, notice: Callable[[object, Arguments, FrameType | None], None]
) -> None:
    """Show `notice` each call of another method: its object, its arguments in order, its caller."""

    def begin(
        watch: Watch,
        original: Method,
        env: Env,
        args: Arguments,
        kwargs: Keywords,
        frame: FrameType | None,
    ) -> None:
        notice(env, args, frame)

    if isinstance(method := getattr(owner, name), FunctionType):
        Watch(flags.STEP, owner, begin).put_around(method)


def around(code: CodeType) -> Watch | None:
    """The watch that a function or a frame with this code belongs to."""
    watch = bytecode.watch_in(code)
    return watch if isinstance(watch, Watch) else None


def take_off(function: FunctionType) -> None:
    """Give the function its own code back."""
    function.__code__ = bytecode.original_of(function.__code__)
