"""Observes every process of a run at the system-call boundary."""

from __future__ import annotations

import contextlib
import functools
import os
import select
import socket
import time

from envprobe.rollback.call_tracker import POLL_SECONDS, CallTracker
from envprobe.rollback.operations import FileOperation
from envprobe.rollback.plan import RollbackPlan, UnrestoredFile
from envprobe.runfolder import layout
from envprobe.side_effects import seccomp, syscalls
from envprobe.side_effects.events import ProgramStart
from envprobe.side_effects.interpreters import InterpreterRegistry
from envprobe.side_effects.monitor import Monitor


class SyscallMonitor(Monitor):
    """The monitor for a system where `syscalls.is_supported`."""

    def __init__(self, run_directory: str, plan: RollbackPlan) -> None:
        super().__init__(run_directory, plan)
        self._control_path = os.path.realpath(os.path.join(run_directory, layout.CONTROL_FILE))
        self._channel, self._run_channel = socket.socketpair()
        self._interpreters = InterpreterRegistry()

    def attach(self) -> None:
        self._channel.close()
        with self._run_channel:
            syscalls.install_filter(self._run_channel)

    def start(self) -> None:
        self._run_channel.close()
        with self._channel:
            self._listener = seccomp.receive_listener(self._channel)
        self._tracker = CallTracker(self._backups)
        self._stop_reader, self._stop_writer = os.pipe()
        super().start()

    def list_unrecorded_pythons(self) -> list[str]:
        return self._interpreters.list_unrecorded()

    def _serve(self) -> None:
        if self._listener is None:
            return
        poller, close_descriptor = select.poll(), self._tracker.close_events.descriptor
        for descriptor in (self._listener.descriptor, self._stop_reader, close_descriptor):
            if descriptor >= 0:
                poller.register(descriptor, select.POLLIN)
        next_poll_time = 0.0
        while True:
            events = dict(
                poller.poll(1000 * POLL_SECONDS if self._tracker.has_open_calls else None)
            )
            listener_events = events.get(self._listener.descriptor, 0)
            if listener_events & select.POLLIN:
                if notification := self._listener.receive():
                    self._handle_notification(self._listener, notification)
            elif listener_events:  # every process has exited
                poller.unregister(self._listener.descriptor)
            if self._stop_reader in events:
                return
            if not listener_events or time.monotonic() > next_poll_time:
                self._tracker.poll()
                next_poll_time = time.monotonic() + POLL_SECONDS

    def _stop(self) -> list[UnrestoredFile]:
        os.close(self._stop_writer)
        self._thread.join()
        os.close(self._stop_reader)
        if self._listener is not None:
            self._listener.close()
        self._tracker.finish_run()
        return []

    def _handle_notification(self, listener: seccomp.Listener, call: seccomp.Notification) -> None:
        try:
            event = syscalls.decode_event(call)
        except (OSError, OverflowError):
            self._note_if_uninspectable(call.thread_id)
            event = None  # otherwise the call itself will fail, on the same argument
        if isinstance(event, ProgramStart):
            self._interpreters.register_program(call.thread_id, event.path)
        elif isinstance(event, FileOperation) and event.path == self._control_path:
            self._interpreters.register_recorder(call.thread_id)
        back_up = functools.partial(self._tracker.start_call, call.thread_id)
        if event is None or self._permit_event(event, back_up):
            listener.resume(call)

    def _note_if_uninspectable(self, thread_id: int) -> None:
        """A process that has cleared its dumpable flag, as ssh-agent does, hides its memory."""
        with contextlib.suppress(OSError):
            try:
                os.close(os.open(f"/proc/{thread_id}/mem", os.O_RDONLY))
            except PermissionError:
                with open(f"/proc/{thread_id}/comm", encoding="utf-8", errors="replace") as file:
                    name = file.read().strip()
                if name not in self.side_effects.uninspected_programs:
                    self.side_effects.uninspected_programs.append(name)
