"""Protects the working directory where the run's system calls cannot be observed.

It is backed up before the run, and each difference afterwards counts as the run's. The changes
that Python announces are also backed up individually, wherever they are.
"""

from __future__ import annotations

import contextlib
import os
import time
from collections import deque

from envprobe.rollback.backup_store import ROOT_NAME
from envprobe.rollback.backups import BackupWriter
from envprobe.rollback.file_state import ABSENT, FileState, get_state, walk_tree
from envprobe.rollback.history import CallStarted, Original, StateObserved
from envprobe.rollback.operations import FileOperation
from envprobe.rollback.plan import UnrestoredFile

# The working directory may be a whole home directory, or lie on a slow network disk.
MAX_SCAN_SECONDS = 5
MAX_COPY_BYTES = 2**30
_SKIPPED_NAMES = frozenset(
    {ROOT_NAME, ".git", ".hg", "__pycache__", "node_modules", "site-packages"}
)
# A change to one of these that Python did not announce is taken for an editor's.
_SOURCE_SUFFIXES = (".py", ".ipynb")
_NOT_COPIED = "it was too large to copy before the run"


class DirectorySnapshot:
    """The working directory before the run, as backups in a BackupWriter."""

    def __init__(self, backups: BackupWriter) -> None:
        self._backups = backups
        self._journal, self._history = backups.journal, backups.history
        self._listings: dict[str, set[str]] = {}  # the names in each scanned directory
        self.is_complete = True
        try:
            self._link_files()
            self._copy_smallest_files()
        except OSError:
            self.is_complete = False
        paths = [path for path in self._history.originals if not path.endswith(_SOURCE_SUFFIXES)]
        self._journal.append(CallStarted(paths))
        with contextlib.suppress(OSError):
            self._journal.flush()

    def start_call(self, operation: FileOperation) -> None:
        """Prepare for an `operation` that a Python process has announced. Raises BackupError."""
        if paths := self._backups.list_protected_paths(operation):
            for path in filter(self._is_new, paths):
                self._record_new_path(path)
            self._backups.start_call(paths, paths[:1] if operation.modifies_content else [])

    def finish_run(self) -> list[UnrestoredFile]:
        """Attribute the differences to the run. Return the files whose original is lost."""
        for directory in self._listings:
            with contextlib.suppress(OSError):
                if os.path.realpath(directory) == directory:
                    self._record_new_entries(directory)
        lost_files = []
        for path, (*_, original) in list(self._history.originals.items()):
            with contextlib.suppress(OSError):
                if self._is_overwritten(original):
                    lost_files.append(UnrestoredFile(path, None, _NOT_COPIED))
                    del self._history.originals[path]
                elif not os.path.lexists(path):
                    self._journal.append(CallStarted([path]))
        return lost_files

    def _link_files(self) -> None:
        self._backups.open_store()
        deadline = time.monotonic() + MAX_SCAN_SECONDS
        directories = deque([self._backups.plan.working_directory])
        while directories:
            directory = directories.popleft()
            with contextlib.suppress(PermissionError, FileNotFoundError):
                names = self._listings[directory] = set(os.listdir(directory))
                for name in names - _SKIPPED_NAMES:
                    if time.monotonic() > deadline:
                        self.is_complete = False
                        return
                    path = os.path.join(directory, name)
                    if self._link_path(path).kind == "directory":
                        directories.append(path)

    def _link_path(self, path: str) -> FileState:
        """Back up `path`, and return its state, or ABSENT if it is ignored or unreadable."""
        with contextlib.suppress(PermissionError):
            if self._backups.list_protected_paths(FileOperation("remove", path)):
                self._backups.record_original(path)
                state = self._history.originals[path][-1].state
                self._journal.append(StateObserved(path, state))
                return state
        return ABSENT

    def _copy_smallest_files(self) -> None:
        """A hard link survives a deletion or a replacement, but not a write in place."""
        states = [originals[-1].state for originals in self._history.originals.values()]
        total_bytes, deadline = 0, time.monotonic() + MAX_SCAN_SECONDS
        for state in sorted(states, key=lambda state: state.size):
            total_bytes += state.size
            if total_bytes > MAX_COPY_BYTES or time.monotonic() > deadline:
                return
            with contextlib.suppress(PermissionError):
                self._backups.detach_backups(state)

    def _is_new(self, path: str) -> bool:
        """Return whether the scan shows that `path` did not exist."""
        parent, name = os.path.split(path)
        if parent in self._listings:
            return name not in self._listings[parent]
        if originals := self._history.originals.get(parent):
            return originals[0].state.kind != "directory"
        return parent != path and self._is_new(parent)

    def _record_new_entries(self, directory: str) -> None:
        for name in set(os.listdir(directory)) - _SKIPPED_NAMES:
            path = os.path.join(directory, name)
            is_directory = get_state(path).kind == "directory"
            if (path in self._listings and is_directory) or name.endswith(_SOURCE_SUFFIXES):
                continue
            for new_path in filter(
                self._is_new, (path, *(walk_tree(path) if is_directory else ()))
            ):
                self._record_new_path(new_path)

    def _record_new_path(self, path: str) -> None:
        if path not in self._history.originals:
            self._journal.append(Original(path, ABSENT))
            self._journal.append(CallStarted([path]))

    def _is_overwritten(self, original: Original) -> bool:
        if not original.backup_name:
            return False
        backup_state = get_state(self._backups.store.get_path(original.backup_name))
        is_link = backup_state.inode == original.state.inode
        return is_link and backup_state._replace(mode=original.state.mode) != original.state
