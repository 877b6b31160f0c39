"""Picks the telling ones among the stacks that a run's processes wrote at its timeout."""

from __future__ import annotations

import contextlib
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from envprobe.model import messages, paths, stack_text
from envprobe.model.stack_text import Frame
from envprobe.storage.collecting import processes

_MOST_STACKS = 3
_MOST_FRAMES = 12
_ENV_METHODS = ("reset", "step", "step_wait")
_FRAME = re.compile(r'  File "(.*)", line (\d+) in (.*)')  # as faulthandler writes it
_SLOW_WORK = re.compile("_find_and_load|compile")  # in the names of functions


class _Stack(NamedTuple):
    distance_from_user: int  # the frames inside the innermost one of the user's
    frames: list[Frame]  # innermost first, without envprobe's


def read(folder: str) -> str | None:
    """Threads inside an env's call come first, and then those nearest to the user's code."""
    in_env, main, others = [], [], []
    for is_main, frames in _threads(folder):
        shown = _without_recorder(frames)
        users = [at for at, frame in enumerate(shown) if paths.is_user_file(frame.file)]
        stack = _Stack(min(users, default=len(shown)), shown[:_MOST_FRAMES])
        if _is_in_env(frames):
            in_env.append(stack)
        elif is_main:
            main.append(stack)
        elif users:
            others.append(stack)
    chosen = [*sorted(in_env), *main] if in_env else sorted(main + others)
    texts = dict.fromkeys(stack_text.write(reversed(each.frames)) for each in chosen if each.frames)
    return "\n".join(list(texts)[:_MOST_STACKS]) or None


def show_slow_work(folder: str) -> bool:
    """True if the stacks of a run that computes show no loop of the user's that may be endless.

    That is an import or a compiler anywhere, or a library's work outside the env's calls.
    """
    threads = list(_threads(folder))
    if in_env := [frames for _, frames in threads if _is_in_env(frames)]:
        return any(map(_imports_or_compiles, in_env))
    main = [frames for is_main, frames in threads if is_main and frames]
    return not any(paths.is_user_file(frames[0].file) for frames in main)


def _is_in_env(frames: list[Frame]) -> bool:
    return any(itertools.starmap(_is_recorded_by, itertools.pairwise(frames)))


def _is_recorded_by(inner: Frame, outer: Frame) -> bool:
    """The recorder's frame around a method has the method's file and name, and its first line."""
    is_same_function = (outer.file, outer.function) == (inner.file, inner.function)
    is_env_method = inner.function in _ENV_METHODS
    return is_same_function and is_env_method and int(outer.line) <= int(inner.line)


def _without_recorder(frames: list[Frame]) -> list[Frame]:
    shown, method = [], None
    for frame in frames:
        if method is not None and _is_recorded_by(method, frame):
            method = None
        elif not paths.is_own_file(frame.file):
            shown.append(frame)
            method = frame
    return shown


def _imports_or_compiles(frames: list[Frame]) -> bool:
    """True if one of the library calls that the user's code waits for does so."""
    in_library = itertools.takewhile(lambda frame: not paths.is_user_file(frame.file), frames)
    return any(_SLOW_WORK.search(frame.function) for frame in in_library)


def _threads(folder: str) -> Iterator[tuple[bool, list[Frame]]]:
    """For each thread, whether it runs the script or a trainer, and its frames from the inside."""
    for process in processes.read_all(folder):
        leads = bool(process.sent(messages.TargetStarted) or process.sent(messages.TrainerSeen))
        path = f"{process.stem}.stack"
        with contextlib.suppress(FileNotFoundError), open(path, errors="replace") as file:
            threads = file.read().strip().split("\n\n")
            for thread in threads:  # the main thread is listed last
                frames = [Frame(*found) for found in _FRAME.findall(thread)]
                yield leads and thread is threads[-1], frames
