"""What a run has changed, what was there before, and which states are the run's own."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from envprobe.rollback.file_state import FileState


class Original(NamedTuple):
    """A path before the run changed it. A second one means that another process wrote there."""

    path: str
    state: FileState
    backup_name: str = ""  # in the BackupStore, if `state` has an inode


class CallStarted(NamedTuple):
    """Any change to `paths` is the run's, until the CallFinished with the same paths."""

    paths: Sequence[str]


class CallFinished(NamedTuple):
    """Ends a CallStarted."""

    paths: Sequence[str]


class StateObserved(NamedTuple):
    """The run has left `path` in `state`."""

    path: str
    state: FileState


class WritersCounted(NamedTuple):
    """The run has the file with `inode` open for writing `writer_count` times."""

    inode: str
    writer_count: int


class ForeignWriterDetected(NamedTuple):
    """A process outside the run has had the file with `inode` open for writing."""

    inode: str


Entry = (
    Original | CallStarted | CallFinished | StateObserved | WritersCounted | ForeignWriterDetected
)


class History:
    """The state that results from a sequence of journal entries."""

    def __init__(self) -> None:
        self.originals: dict[str, list[Original]] = {}  # by path, the oldest first
        self.originals_by_inode: defaultdict[str, list[Original]] = defaultdict(list)
        self.paths_by_inode: defaultdict[str, set[str]] = defaultdict(set)
        self.writer_counts: Counter[str] = Counter()
        self._call_counts: Counter[str] = Counter()  # of calls in progress, by path
        self._path_states: dict[str, FileState] = {}
        self._content_states: dict[str, FileState] = {}  # by inode
        self._foreign_inodes: set[str] = set()

    def apply(self, entry: Entry) -> None:
        """Update the state with the next entry."""
        match entry:
            case Original():
                self._add_original(entry)
            case CallStarted(paths):
                self._call_counts.update(paths)
            case CallFinished(paths):
                self._call_counts.subtract(paths)
            case StateObserved(path, state):
                self._observe(path, state)
            case WritersCounted(inode, count):
                self.writer_counts[inode] = count
            case ForeignWriterDetected(inode):
                self._foreign_inodes.add(inode)

    def discard_open_calls(self) -> None:
        """Attribute only observed states to the run, for a recovery after an unknown delay."""
        self._call_counts.clear()
        self.writer_counts.clear()

    def has_open_call(self, path: str) -> bool:
        """Return whether a call of the run on `path` may still be in progress."""
        return self._call_counts[path] > 0

    def has_foreign_writer(self, state: FileState) -> bool:
        """Return whether another process has opened this file for writing since its backup."""
        return state.inode in self._foreign_inodes

    def is_run_state(self, path: str, state: FileState) -> bool:
        """Return whether the run, and no other process, has brought `path` into `state`."""
        if self.has_foreign_writer(state):
            return False
        if self.has_open_call(path):
            return True
        last_state = self._path_states.get(path)
        if last_state is None or state.kind != "file":
            return state == last_state
        return state.inode == last_state.inode and self.is_run_content(state)

    def is_run_content(self, state: FileState) -> bool:
        """Return whether the run has this file open for writing, or was the last to change it."""
        if self.has_foreign_writer(state):
            return False
        return (
            self.writer_counts[state.inode] > 0
            or self._content_states.get(state.inode) == state
            or any(map(self.has_open_call, self.paths_by_inode.get(state.inode, ())))
        )

    def is_unchanged_by_run(self, path: str) -> bool:
        """Return whether the run is known to have left `path` in its latest original state."""
        state = self.originals[path][-1].state
        if self.writer_counts[state.inode] or self.has_foreign_writer(state):
            return False
        return not self.has_open_call(path) and self.is_run_state(path, state)

    def _add_original(self, original: Original) -> None:
        if original.path in self.originals and self.is_unchanged_by_run(original.path):
            self.originals[original.path].pop()
        self.originals.setdefault(original.path, []).append(original)
        self._foreign_inodes.discard(original.state.inode)
        if original.backup_name:
            self.originals_by_inode[original.state.inode].append(original)

    def _observe(self, path: str, state: FileState) -> None:
        if previous_state := self._path_states.get(path):
            self.paths_by_inode[previous_state.inode].discard(path)
        self._path_states[path] = state
        if state.kind == "file":
            self.paths_by_inode[state.inode].add(path)
            self._content_states[state.inode] = state
