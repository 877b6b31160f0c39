"""Reports an exception from the user's code as Python would have shown it."""

from __future__ import annotations

import sys
import traceback
from types import CodeType
from typing import NoReturn

from envprobe import families
from envprobe.model import messages, paths
from envprobe.model.exits import exit_text
from envprobe.recording import bytecode, session

_LONGEST_SENTENCE = 300
_EXIT_SECONDS = 1  # a pipe closes a moment before its process is gone


def stop_after(error: BaseException) -> NoReturn:
    """End the run as crashed, with this error's traceback."""
    session.require().stop("crashed", failure_text(error), _traceback_without_our_frames(error))


def report_uncaught() -> None:
    """At exit, tell envprobe of the exception that has ended this Python, if one has."""
    error = getattr(sys, "last_value", None)
    if isinstance(error, Exception):
        shown = _traceback_without_our_frames(error)
        session.require().send(messages.ProgramCrashed(failure_text(error), shown))


def failure_text(error: BaseException) -> str:
    """A sentence on the error."""
    return _dead_worker(error) or f"The run crashed with {_summary(error)}"


def _traceback_without_our_frames(error: BaseException) -> str:
    shown = traceback.TracebackException.from_exception(error)
    link: traceback.TracebackException | None = shown
    cause: BaseException | None = error
    while link is not None and cause is not None:
        frames = zip(traceback.walk_tb(cause.__traceback__), link.stack, strict=False)
        theirs = [summary for (frame, _), summary in frames if not _is_ours(frame.f_code)]
        link.stack[:] = theirs or link.stack
        link, cause = link.__cause__ or link.__context__, cause.__cause__ or cause.__context__
    return "".join(shown.format())


def _is_ours(code: CodeType) -> bool:
    hidden = (paths.OWN_FOLDER, "<frozen importlib")
    if paths.CELLS and code.co_filename.endswith("interactiveshell.py"):  # it runs them for us
        return True
    return code.co_filename.startswith(hidden) or bytecode.is_around_method(code)


def _summary(error: BaseException) -> str:
    # Frameworks re-raise the env's own error inside one that says nothing.
    while not str(error) and error.__cause__ is not None:
        error = error.__cause__
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    if not lines:
        return type(error).__name__
    holds_remote_traceback = any(
        type(error).__module__.startswith(framework.remote_error_modules)
        for framework in session.require().frameworks
    )
    message = lines[-1] if holds_remote_traceback else lines[0]
    return f"{type(error).__name__}: {message}".rstrip(": ")[:_LONGEST_SENTENCE]


def _dead_worker(error: BaseException) -> str | None:
    """A vector env whose worker has died raises only that its pipe is closed."""
    if not isinstance(error, (EOFError, ConnectionError)):
        return None
    for frame, _ in traceback.walk_tb(error.__traceback__):
        owner = frame.f_locals.get("self")
        workers = families.of_class(type(owner)).worker_processes(owner)
        for slot, worker in enumerate(workers):
            worker.join(_EXIT_SECONDS / len(workers))
            if worker.exitcode:
                who = f"The process of {type(owner).__name__}'s env {slot}"
                return exit_text(who, worker.exitcode)
    return None
