"""Attributes file changes to a run, given advance notice of each of its system calls.

A notification precedes its call, and nothing reports the result. So the paths' states are read
once the call is known to have finished. Writes through a descriptor have no notification: a file
is the run's while the run has it open for writing, and a close that matches none of the run's
opens reveals a writer outside the run.
"""

from __future__ import annotations

import contextlib
import os
import time
from dataclasses import dataclass

from envprobe.rollback.backups import BackupWriter
from envprobe.rollback.close_events import CloseEvents, has_no_writer
from envprobe.rollback.file_state import FileState, get_state
from envprobe.rollback.history import (
    CallFinished,
    ForeignWriterDetected,
    StateObserved,
    WritersCounted,
)
from envprobe.rollback.operations import FileOperation

POLL_SECONDS = 0.005
_CALL_TIMEOUT_SECONDS = 2  # a call with no visible effect by then has failed


@dataclass
class _Call:
    thread_id: int
    operation: FileOperation
    paths: list[str]
    initial_state: FileState  # of paths[0]
    start_time: float
    is_concurrent: bool  # a call of another thread has the same path, so an effect may be its own
    effect_time: float | None = None  # when its effect was first visible
    counted_inode: str = ""  # the file that it counts as a writer of


class CallTracker:
    """Keeps a BackupWriter's history up to date for the calls of all threads of a run."""

    def __init__(self, backups: BackupWriter) -> None:
        self._backups = backups
        self._journal, self._history = backups.journal, backups.history
        self._calls: dict[int, _Call] = {}  # by thread id
        # By path, for files that need no more backups: the inode, and its number of backups.
        self._writable_files: dict[str, tuple[str, int]] = {}
        self.close_events = CloseEvents()

    @property
    def has_open_calls(self) -> bool:
        """Whether `poll` must be called again within POLL_SECONDS."""
        return bool(self._calls)

    def start_call(self, thread_id: int, operation: FileOperation) -> None:
        """Prepare for `operation`, which the thread waits to perform. Raises BackupError."""
        self.finish_call(thread_id)
        if operation.kind == "open" and self._try_reopen(operation):
            return
        paths = self._backups.list_protected_paths(operation)
        if not paths:
            return
        self._read_close_events()
        for other_call in self._find_calls(paths):
            if _has_exited(other_call.thread_id):
                self.finish_call(other_call.thread_id)
        written_paths = paths[:1] if operation.modifies_content else []
        if [path for path in paths if self._writable_files.pop(path, None)]:
            written_paths = list(paths)  # a reopen of one of them may still be in progress
        concurrent_calls = self._find_calls(paths)
        for other_call in concurrent_calls:
            other_call.is_concurrent = True
            # A concurrent rename can put any of these files under the name that is opened.
            if operation.modifies_content or other_call.operation.modifies_content:
                written_paths += paths + other_call.paths
        self._backups.start_call(paths, written_paths)
        call = _Call(
            thread_id,
            operation,
            paths,
            _try_get_state(paths[0]),
            time.monotonic(),
            bool(concurrent_calls),
        )
        self._calls[thread_id] = call
        self._journal.append(StateObserved(paths[0], call.initial_state))
        if operation.opens_writer:
            self._count_writers(operation.path, call.initial_state)
            if call.counted_inode and not concurrent_calls:
                self._writable_files[operation.path] = self._get_backup_key(call.counted_inode)

    def finish_call(self, thread_id: int) -> None:
        """Record the effect of the thread's previous call, which has returned."""
        call = self._calls.get(thread_id)
        if call is None:
            return
        self._read_close_events()
        for path in call.paths:
            with contextlib.suppress(OSError):
                state = get_state(path)
                self._journal.append(StateObserved(path, state))
                if call.operation.opens_writer and call.counted_inode != state.inode:
                    self._count_creator(path, state)
        del self._calls[thread_id]
        self._journal.append(CallFinished(call.paths))

    def poll(self) -> None:
        """Process close events, and finish the calls whose effect is visible."""
        self._read_close_events()
        now = time.monotonic()
        for thread_id, call in list(self._calls.items()):
            if call.effect_time is None and not call.is_concurrent and _has_taken_effect(call):
                call.effect_time = now
            # The kernel creates a file a moment before it counts the creator as a writer.
            has_returned = call.effect_time is not None and now - call.effect_time >= POLL_SECONDS
            has_timed_out = now - call.start_time > _CALL_TIMEOUT_SECONDS
            if has_returned or has_timed_out or _has_exited(thread_id):
                self.finish_call(thread_id)
        with contextlib.suppress(OSError):  # the entries stay buffered
            self._journal.flush()

    def finish_run(self) -> None:
        """Record the final states, once every process of the run has exited."""
        for thread_id in list(self._calls):
            self.finish_call(thread_id)
        self.poll()
        self.close_events.close()

    def _try_reopen(self, operation: FileOperation) -> bool:
        """Count one more writer, if that is all that `operation` needs, as for a per-step log."""
        path = operation.path
        if (
            path not in self._writable_files
            or not operation.opens_writer
            or operation.flags & os.O_EXCL
        ):
            return False
        self._read_close_events()
        state = _try_get_state(path)
        if self._writable_files[path] != self._get_backup_key(state.inode):
            return False
        if not self._history.is_run_state(path, state):
            return False
        self._count_writers(path, state, reopen_count=1)
        return True

    def _get_backup_key(self, inode: str) -> tuple[str, int]:
        return inode, len(self._history.originals_by_inode.get(inode, ()))

    def _find_calls(self, paths: list[str]) -> list[_Call]:
        if not any(map(self._history.has_open_call, paths)):
            return []
        path_set = set(paths)
        return [call for call in self._calls.values() if not path_set.isdisjoint(call.paths)]

    def _count_writers(self, path: str, state: FileState, reopen_count: int = 0) -> None:
        """Count each unfinished open of `path` once, as a writer of the file that is there."""
        if state.kind != "file":
            return
        self.close_events.add_watch(path, state.inode)
        count = self._history.writer_counts[state.inode] + reopen_count
        for call in self._find_calls([path]):
            if call.operation.opens_writer and call.counted_inode != state.inode:
                call.counted_inode = state.inode
                count += 1
        self._journal.append(WritersCounted(state.inode, count))
        if count > 1:
            self.close_events.prevent_coalescing(path)

    def _count_creator(self, path: str, state: FileState) -> None:
        """A new file has no watch at first, so its creator may have closed it unreported."""
        self._count_writers(path, state)
        if state.kind == "file" and len(self._find_calls([path])) == 1 and has_no_writer(path):
            self._read_close_events()
            self._set_writer_count(state.inode, 0)

    def _read_close_events(self) -> None:
        for inode in self.close_events.read_closed_inodes():
            if count := self._history.writer_counts[inode]:
                self._set_writer_count(inode, count - 1)
            else:
                self._journal.append(ForeignWriterDetected(inode))

    def _set_writer_count(self, inode: str, count: int) -> None:
        self._journal.append(WritersCounted(inode, count))
        for path in list(self._history.paths_by_inode.get(inode, ())):
            if (state := _try_get_state(path)).inode == inode:
                self._journal.append(StateObserved(path, state))
                return


def _has_taken_effect(call: _Call) -> bool:
    if call.counted_inode:  # an open of an existing file, whose writes are attributed by count
        return True
    return _try_get_state(call.paths[0]) != call.initial_state or (
        call.operation.kind == "link" and _try_get_state(call.paths[-1]) == call.initial_state
    )


def _has_exited(thread_id: int) -> bool:
    return not os.path.exists(f"/proc/{thread_id}")


def _try_get_state(path: str) -> FileState:
    try:
        return get_state(path)
    except OSError:
        return FileState("special")
