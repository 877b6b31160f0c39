"""Compares the files with a run's history, to find what to restore and what to leave."""

from __future__ import annotations

import contextlib
import sys
from dataclasses import dataclass
from os.path import dirname, realpath

import psutil

from envprobe.rollback.backup_store import BackupStore
from envprobe.rollback.file_state import ABSENT, FileState, get_state, have_same_content
from envprobe.rollback.history import History, Original

# An SQLite database is corrupt if these files are restored without it, or it without them.
_DATABASE_SUFFIXES = ("-journal", "-wal", "-shm")


@dataclass
class Difference:
    """A path that is not in its original state."""

    original: Original
    state: FileState
    is_run_change: bool  # else another process has written there, or still can
    has_same_content: bool = False  # only the mode or the modification time differs

    @property
    def path(self) -> str:
        """The path that differs."""
        return self.original.path


def find_differences(
    history: History, store: BackupStore, output_inodes: tuple[str, ...]
) -> list[Difference]:
    """Return the differences, parents first. Files with `output_inodes` have another writer."""
    differences = []
    for path in sorted(history.originals):
        with contextlib.suppress(OSError):  # the path is inaccessible, so its original is kept
            if difference := _compare(history.originals[path][-1], history, store):
                differences.append(difference)
    changed_files = [difference for difference in differences if difference.state.kind == "file"]
    open_paths = _list_files_open_for_writing() if changed_files else set()
    for difference in changed_files:
        if difference.path in open_paths or difference.state.inode in output_inodes:
            difference.is_run_change = False
    foreign_databases = {
        _get_database_path(difference.path)
        for difference in differences
        if not difference.is_run_change
    }
    for difference in differences:
        difference.is_run_change &= _get_database_path(difference.path) not in foreign_databases
    return differences


def _compare(original: Original, history: History, store: BackupStore) -> Difference | None:
    path, parent = original.path, dirname(original.path)
    # If a parent has become a symbolic link, `path` now names another file.
    state = get_state(path) if realpath(parent) == parent else ABSENT
    is_run_change = history.is_run_state(path, state)
    if original.state.kind != "file" or state.kind != "file":
        return None if state == original.state else Difference(original, state, is_run_change)
    backup_path = store.get_path(original.backup_name)
    if get_state(backup_path).inode == state.inode:
        if state == original.state:
            return None
        return Difference(original, state, is_run_change, has_same_content=is_run_change)
    # Size and time do not show every change, since a copy can set its own time.
    is_equal = have_same_content(path, backup_path)
    if is_equal and (state == original.state or not is_run_change):
        return None
    has_same_content = is_equal and state.inode == original.state.inode
    return Difference(original, state, is_run_change, has_same_content)


def _get_database_path(path: str) -> str:
    return path.rpartition("-")[0] if path.endswith(_DATABASE_SUFFIXES) else path


def _list_files_open_for_writing() -> set[str]:
    if sys.platform == "win32":  # where an open file cannot be replaced
        return set()
    return {
        file.path
        for process in psutil.process_iter(["open_files"])
        for file in process.info["open_files"] or ()
        if getattr(file, "mode", None) != "r"  # only Linux reports the mode
    }
