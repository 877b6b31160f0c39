"""Takes a script's env away from it, when the user asked for another trainer than the script's."""

from __future__ import annotations

import copy
import os
import sys
import threading
from collections.abc import Sequence
from dataclasses import dataclass

from envprobe import families
from envprobe.families.support import objects
from envprobe.model import messages
from envprobe.model.job import Job
from envprobe.model.trace import LOOP
from envprobe.recording import attach, callers, session
from envprobe.runfolder import layout
from envprobe.targets.source import EnvSource


class Takeover(BaseException):
    """Stops the script, and carries its env. It is no Exception, so that handlers let it pass."""

    def __init__(self, source: EnvSource, instead_of: str) -> None:
        self.source, self.instead_of = source, instead_of


@dataclass
class _Script:
    """The user's file, while it runs."""

    job: Job
    pid: int
    trains_itself: bool  # its source suggests that a known trainer is to come
    env_name: str | None = None  # if the user asked for an env in it, as file.py:Name
    can_be_stopped: bool = True
    first_env: EnvSource | None = None  # the first that its own loop stepped


_script: _Script | None = None


def expect_script(job: Job, trains_itself: bool, env_name: str | None = None) -> None:
    """Note that the user's file is about to run in this process."""
    global _script
    _script = _Script(job, os.getpid(), trains_itself, env_name)


def expect_program(job: Job) -> None:
    """The same for a Python that the target has started, where nothing would catch a Takeover."""
    global _script
    _script = _Script(job, os.getpid(), trains_itself=True, can_be_stopped=False)


def script_is_over() -> None:
    """Note that it has ended, so that no later trainer is taken for the script's."""
    global _script
    _script = None


def script_is_running() -> bool:
    """True in the process and thread that run the user's file, where a Takeover can be raised."""
    return (
        _script is not None
        and _script.pid == os.getpid()
        and threading.current_thread() is threading.main_thread()
    )


def script_trains_itself() -> bool:
    """True if the script's source suggests that a known trainer is still to come."""
    return _script is not None and _script.trains_itself


def is_wanted(framework: str, algorithms: list[str]) -> bool:
    """True if the env is to be taken from this trainer, whose algorithm has these class names."""
    if _script is None or not _script.can_be_stopped or not script_is_running():
        return False
    job = _script.job
    if _script.env_name is not None:
        # The file trains as it is imported. It can be stopped once it has defined the env.
        frames = callers.frames_from(sys._getframe())
        return any(_script.env_name in frame.f_globals for frame in frames)
    other_algorithm = job.algo is not None and job.algo.lower() not in map(str.lower, algorithms)
    return job.probe or other_algorithm or job.framework not in (None, framework)


def on_loop_step(env: object) -> None:
    """Take an env that the script steps by itself, unless a trainer may still follow."""
    if _script is None or _script.first_env is not None or not is_wanted(LOOP, []):
        return
    _script.first_env = source_like(env)
    if not _script.trains_itself:
        after_script()


def after_script() -> None:
    """Take the env of the script's own loop, if that is wanted and no trainer has come."""
    if _script and _script.first_env and script_is_running() and not session.require().has_trainer:
        raise Takeover(_script.first_env, "its own loop")


def source_like(env: object) -> EnvSource:
    """A source of copies of an env, or of a vector env's slot, that the script has made."""
    innermost = objects.layers_of(env)[-1]
    makers = objects.attribute(innermost, "env_fns")
    if isinstance(makers, Sequence):  # gymnasium.make_vec leaves a used-up generator there
        return EnvSource(type(env).__name__, maker=makers[0])
    if families.of(env).is_batched and (slots := objects.attribute(innermost, "envs")):
        env = slots[0]
    name = type(objects.root_of(env)).__name__
    try:
        return EnvSource(name, maker=copy.deepcopy(env), is_object_taken=True)
    except Exception:  # then the object itself can serve as one copy
        return EnvSource(name, maker=env)


def discard_recording() -> None:
    """Leave the calls so far out of the report. The script is over."""
    script_is_over()
    current = session.require()
    current.control[layout.GENERATION] += 1
    current.control[layout.HAS_TRAINER] = 0
    current.set_phase(0)
    attach.forget_instances()


def start_afresh(taken: Takeover) -> EnvSource:
    """Discard what the script has recorded and end its workers. Returns its env."""
    import multiprocessing

    current = session.require()
    for worker in multiprocessing.active_children():
        worker.terminate()
    discard_recording()
    current.send(messages.EnvTaken())
    if not current.job.probe:
        current.add_note(
            f"envprobe took the script's env and ran the trainer that you named instead of "
            f"{taken.instead_of}. The script's settings and its own env calls are left out."
        )
    return taken.source
