"""Reads the variables of the user's code that is stepping an env."""

from __future__ import annotations

import dis
import itertools
from collections.abc import Iterator
from types import FrameType, ModuleType

from envprobe.model import paths
from envprobe.recording import callers

_DEPTH = 2  # as in `self.agent.q`


def of(frame: FrameType | None) -> Iterator[tuple[str, object]]:
    """Each variable and its name, with the attributes of the objects among them."""
    seen: set[int] = set()
    for caller in _user_frames(frame):
        for name, value in [*caller.f_locals.items(), *caller.f_globals.items()]:
            if not name.startswith("__"):
                yield from _with_attributes(name, value, _DEPTH, seen)


def hold_number(frame: FrameType | None, number: int) -> bool:
    """True if a variable has this value, or the code compares something with it."""
    values = [value for _, value in of(frame)]
    values += [each for value in values if type(value) is dict for each in value.values()]
    values += [each for caller in _user_frames(frame) for each in _compared_constants(caller)]
    return any(type(value) is int and value in (number, number - 1) for value in values)


def _user_frames(frame: FrameType | None) -> list[FrameType]:
    frames = callers.frames_from(frame)
    return [each for each in frames if paths.is_user_file(each.f_code.co_filename)]


def _with_attributes(
    name: str, value: object, depth: int, seen: set[int]
) -> Iterator[tuple[str, object]]:
    if id(value) in seen:
        return
    seen.add(id(value))
    yield name, value
    # An env's own state is not the learner's.
    is_env = hasattr(type(value), "step") and hasattr(type(value), "reset")
    if depth and not is_env and not isinstance(value, (ModuleType, type)):
        for attribute, inner in list(getattr(value, "__dict__", {}).items()):
            yield from _with_attributes(f"{name}.{attribute}", inner, depth - 1, seen)


def _compared_constants(frame: FrameType) -> Iterator[object]:
    for first, second in itertools.pairwise(dis.get_instructions(frame.f_code)):
        if first.opname.startswith("LOAD") and second.opname == "COMPARE_OP":
            yield first.argval
