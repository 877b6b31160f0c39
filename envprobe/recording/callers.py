"""Finds where a call came from, by looking at the stack."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from types import FrameType

from envprobe import families
from envprobe.families.family import Family
from envprobe.model import paths
from envprobe.model.framework import Framework
from envprobe.model.paths import Site
from envprobe.model.trace import OriginKind
from envprobe.recording import bytecode, session

# A reset from one of these is a vector env's autoreset, or a worker that only obeys its parent.
_AUTORESET_FUNCTIONS = {"step", "step_wait"}.union(
    *(family.worker_functions for family in families.FAMILIES)
)


@dataclass(frozen=True)
class _Libraries:
    """What the families and the frameworks say about their own code on a stack."""

    passing_modules: tuple[str, ...]
    checker_modules: tuple[str, ...]
    round_functions: tuple[str, ...]


def frames_from(frame: FrameType | None) -> Iterator[FrameType]:
    """The frame and its callers, innermost first."""
    while frame is not None:
        yield frame
        frame = frame.f_back


def user_frames(frame: FrameType | None) -> Iterator[FrameType]:
    """Yield the frames of the user's own code on the stack of `frame`, innermost first."""
    for caller in frames_from(frame):
        code = caller.f_code
        if paths.is_user_file(code.co_filename) and not bytecode.is_around_method(code):
            yield caller


def user_sites(frame: FrameType | None) -> Iterator[Site]:
    """The lines of the user's own code on the stack, innermost first."""
    return (Site(caller.f_code.co_filename, caller.f_lineno) for caller in user_frames(frame))


def user_site(frame: FrameType | None) -> Site:
    """The innermost of those."""
    return next(user_sites(frame), Site())


def self_of(frame: FrameType) -> object:
    """The first argument of the frame's function, or None."""
    code = frame.f_code
    return frame.f_locals.get(code.co_varnames[0]) if code.co_argcount else None


def reset_origin(frame: FrameType | None) -> tuple[OriginKind, Site]:
    """Who asked for the reset that `frame` is making."""
    libraries = _libraries()
    while frame is not None:
        function, module = frame.f_code.co_name, frame.f_globals.get("__name__", "")
        if paths.is_user_file(frame.f_code.co_filename):
            if function != "reset" or not families.is_adapter(self_of(frame)):
                return "user", Site(frame.f_code.co_filename, frame.f_lineno)
        elif function in _AUTORESET_FUNCTIONS:
            break
        elif module.startswith(libraries.checker_modules):
            return "pre-check", user_site(frame)
        elif function in libraries.round_functions:
            return "round", Site()
        elif function != "reset" and not module.startswith(libraries.passing_modules):
            break
        frame = frame.f_back
    return "trainer", Site()


@functools.cache
def _libraries() -> _Libraries:
    frameworks = session.require().frameworks
    passing = [f"{__package__}."]
    checkers: list[str] = []
    libraries: list[Family | Framework] = [*families.FAMILIES, *frameworks]
    for each in libraries:
        passing += each.passing_modules
        checkers += each.checker_modules
    rounds = [name for framework in frameworks for name in framework.round_functions]
    return _Libraries(tuple(passing), tuple(checkers), tuple(rounds))
