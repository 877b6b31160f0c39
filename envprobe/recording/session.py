"""One process's link to the run that it records for."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import math
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn, Protocol

from envprobe.model import messages
from envprobe.model.errors import EnvprobeError
from envprobe.model.framework import Framework
from envprobe.model.job import Job
from envprobe.recording import rows
from envprobe.recording.phases import Phases
from envprobe.runfolder import files, layout, stacks
from envprobe.runfolder.rings import RingWriter

_ORPHAN_CHECK_SECONDS = 0.5
_PATIENCE_OF_WATCHED_RUN = 5.0  # seconds with a full ring, after which its events are dropped
_MOST_NOTES = 1000


class Nodes(Protocol):
    """The other nodes of a cluster, each with a control file of its own."""

    def share(self) -> None:
        """Send this process's phase to every node."""

    def gather(self) -> None:
        """Fetch the phase, and whether an env has stepped in it, from every node."""

    def next_iteration(self) -> int:
        """A number for the next iteration, which no trainer on any node has used."""


class Session:
    """Sends messages to envprobe, keeps the run's phase, and ends the run."""

    def __init__(self, folder: str, supervised: bool, frameworks: Sequence[Framework]) -> None:
        self.folder = folder
        self.supervised = supervised  # False under envprobe.wrap, where nothing may be stopped
        self.frameworks = frameworks
        self.control = files.map_control(folder)
        self.only_watches = self.job.only_watches
        self._answers_stack_requests = False
        self.become_new_process()

    def become_new_process(self) -> None:
        """Start files of this process's own, as after a fork."""
        # Process ids are reused, and repeat across nodes.
        self.name = f"{time.time_ns():020}-{os.getpid()}"
        self._files: dict[str, int] = {}
        self._unwritten = b""
        self._send_lock = threading.RLock()  # a finalizer or a signal handler may call an env
        self._notes: set[str] = set()
        self._row = rows.Row(0)
        self.phases = Phases(self.folder, self.control)
        if self.only_watches:
            self.phases.join(self.name)
        self.holds_trainer = False  # the trainer is in this very process
        self.nodes: Nodes | None = None
        self.before_stop: Callable[[], None] | None = None  # writes the events that wait
        if self._answers_stack_requests:  # or it would answer into its parent's file
            self._answers_stack_requests = False
            self.answer_stack_requests()

    @functools.cached_property
    def job(self) -> Job:
        """What the run was asked to do. Under envprobe.wrap, a job with no limits."""
        if self.supervised:
            return files.read_job(self.folder)
        return Job(iterations=sys.maxsize, max_steps=sys.maxsize)

    def update_job(self, **changes: Any) -> Job:
        """Replace this process's job, when the target has shown what the options left open."""
        self.job = dataclasses.replace(self.job, **changes)
        return self.job

    def file(self, ending: str) -> int:
        """The descriptor of this process's file of one kind, opened on first use."""
        if ending not in self._files:
            path = os.path.join(self.folder, f"{self.name}.{ending}")
            mode = os.O_RDWR | os.O_CREAT | getattr(os, "O_BINARY", 0)
            self._files[ending] = os.open(path, mode, 0o600)
        return self._files[ending]

    def new_ring(self, ending: str, name: str | None = None) -> RingWriter:
        """A writer of this process's events of one kind, or of those of the process `name`."""
        path = os.path.join(self.folder, f"{name or self.name}{ending}{layout.RING}")
        if not self.supervised:  # nothing reads it before a report is asked for
            return RingWriter(path, limit=sys.maxsize, patience=0)
        patience = _PATIENCE_OF_WATCHED_RUN if self.only_watches else math.inf
        return RingWriter(path, layout.RING_BYTES[ending], patience)

    def send(self, message: messages.Message) -> None:
        """Tell envprobe something. A full disk delays the message, and never harms training."""
        line, written = messages.to_line(message), 0
        with self._send_lock:
            pending, self._unwritten = self._unwritten + line, b""
            with contextlib.suppress(OSError):
                written = os.write(self.file("messages"), pending)
            self._unwritten += pending[written:]

    def add_note(self, text: str) -> None:
        """Add a sentence to the report's notes."""
        if text not in self._notes and len(self._notes) < _MOST_NOTES:
            self._notes.add(text)
            self.send(messages.NoteAdded(text))

    def count_dropped(self, events: int) -> None:
        """Count events that there was no room to write."""
        layout.count_dropped(self.control, events)

    def answer_stack_requests(self) -> None:
        """Let envprobe ask this process, at a timeout, where it is stuck."""
        if self.supervised and not self.only_watches and not self._answers_stack_requests:
            self._answers_stack_requests = True
            stacks.answer_requests(lambda: self.file("stack"))

    @property
    def phase(self) -> int:
        """The word that this process's events are stamped with."""
        return self.phases.current()

    @property
    def iteration(self) -> int:
        """The number of the current iteration, from 1. It is 0 during setup."""
        return self.phase >> layout.PHASE_SHIFT

    @property
    def in_iteration(self) -> bool:
        """True from `begin_iteration` until `end_iteration`."""
        return self.iteration > 0 and not self.phase & layout.AFTER_ITERATION

    @property
    def has_trainer(self) -> bool:
        """True once any process of the run has made a known trainer."""
        return bool(self.control[layout.HAS_TRAINER])

    def set_phase(self, phase: int) -> None:
        """Set the word that every event from now on is stamped with, on all nodes."""
        self.phases.set(phase)
        if self.nodes:
            self.nodes.share()

    def sync_from_nodes(self) -> None:
        """Learn whether an env on another node has stepped in this phase of a loop."""
        if self.nodes and not self.has_trainer:
            self.nodes.gather()

    def trainer_created(self) -> None:
        """From now on a known trainer bounds the iterations. Whatever came before was setup."""
        self.holds_trainer = True
        if not self.has_trainer:
            self.control[layout.HAS_TRAINER] = 1
            self.set_phase(0)
        self.phases.lead()

    def begin_iteration(self, follows_on: bool = True) -> None:
        """Put the calls from now on into the next iteration.

        Without `follows_on`, it is another trainer's than the last, and cannot share its row.
        """
        if follows_on and self._row.has_room and self._row.number == self.iteration:
            self._row.iterations += 1
        else:
            self.send_last_row()
            number = self._next_iteration()
            self._row = rows.Row(number, rows.capacity(number) if self.only_watches else 1)
        in_trainer = layout.IN_TRAINER if self.has_trainer else 0
        self.set_phase(self._row.number << layout.PHASE_SHIFT | in_trainer)

    def _next_iteration(self) -> int:
        if self.nodes and self.only_watches and self.has_trainer:
            return self.nodes.next_iteration()
        return self.phases.next_iteration()

    def end_iteration(self, **reported: float) -> None:
        """End the iteration, with the trainer's own counts. The last one asked for ends the run."""
        self.mark_iteration_ended(**reported)
        if self.iteration >= self.job.iterations:
            self.stop("complete")

    def mark_iteration_ended(self, **reported: float) -> None:
        """Like `end_iteration`, but the run goes on. A later call of either replaces this one."""
        self.set_phase(self.phase | layout.AFTER_ITERATION)
        self._row.end(self.iteration, self.has_trainer, reported)
        if not self._row.has_room:
            self.send_last_row()

    def send_last_row(self) -> None:
        """Tell envprobe of the iterations that have ended, if it has not been told."""
        if ended := self._row.unsent:
            self._row.unsent = None
            self.send(ended)

    @contextlib.contextmanager
    def evaluating(self) -> Iterator[None]:
        """Count the calls inside the block as evaluation."""
        was_evaluating = self.phase & layout.IN_EVALUATION
        self.set_phase(self.phase | layout.IN_EVALUATION)
        try:
            yield
        finally:
            if not was_evaluating:  # another thread may have begun an iteration meanwhile
                self.set_phase(self.phase & ~layout.IN_EVALUATION)

    def stop(
        self, status: messages.StopStatus, failure: str | None = None, traceback: str | None = None
    ) -> NoReturn:
        """End the run, and wait here to be killed.

        Unwinding would run the script's `finally` blocks, which often save a model.
        """
        if self.only_watches:
            raise EnvprobeError(failure)
        if self.before_stop:
            self.before_stop()
        self.send(messages.Stopped(status, time.time(), failure, traceback))
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(Exception):
                stream.flush()
        self.control[layout.STOP] = layout.STOPS.index(status)
        self.wait_to_be_killed()

    def refuse(self, message: object) -> NoReturn:
        """End the run as bad input: envprobe prints the message and exits with 2."""
        self.stop("refused", str(message))

    def wait_to_be_killed(self) -> NoReturn:
        """Do nothing more. If the run's folder goes first, exit."""
        while os.path.isdir(self.folder):
            time.sleep(_ORPHAN_CHECK_SECONDS)
        os._exit(1)


_current: Session | None = None


def current() -> Session | None:
    """This process's session, or None if nothing records."""
    return _current


def require() -> Session:
    """This process's session, for code that runs only while recording."""
    assert _current is not None, "hooks run only in a recorded process"
    return _current


def begin(folder: str, supervised: bool, frameworks: Sequence[Framework]) -> Session:
    """Start a session, in place of any earlier one."""
    global _current
    _current = Session(folder, supervised, frameworks)
    return _current
