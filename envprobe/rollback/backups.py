"""Backs up what a file operation is about to destroy."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Sequence

from envprobe.rollback.backup_store import ROOT_NAME, BackupStore
from envprobe.rollback.file_state import FileState, get_state, is_inside
from envprobe.rollback.history import CallStarted, Original
from envprobe.rollback.journal import Journal
from envprobe.rollback.operations import FileOperation
from envprobe.rollback.other_runs import ConcurrentRuns
from envprobe.rollback.plan import RollbackPlan, write_plan

_BYTECODE_DIRECTORY = f"{os.sep}__pycache__{os.sep}"


class BackupError(Exception):
    """A file could not be backed up, so it must not change. The message is for the user."""


class BackupWriter:
    """Records the originals of one run in its journal and its store."""

    def __init__(self, plan: RollbackPlan) -> None:
        self.plan = plan
        self.store = BackupStore(plan.store_directory, plan.working_directory)
        self.journal = Journal()
        self.history = self.journal.history
        self._concurrent_runs = ConcurrentRuns(self.store)
        self._ignored_prefixes = tuple(path + os.sep for path in plan.ignored_directories)

    def list_protected_paths(self, operation: FileOperation) -> list[str]:
        """Return the paths that `operation` may change and that a rollback covers."""
        if not operation.destination and self._is_ignored(operation.path):
            return []
        try:
            paths = operation.list_affected_paths()
        except OSError:  # the call itself will fail in the same way
            return []
        if any(is_inside(path, self.store.backup_directory) for path in paths):
            if operation.kind in ("metadata", "link"):
                return []
            raise BackupError(
                f"The run was stopped before it changed {self._format_path(self.store.directory)}, "
                f"where envprobe keeps the originals. Have the program leave {ROOT_NAME}/ alone."
            )
        return [path for path in paths if not self._is_ignored(path)]

    def start_call(self, paths: Sequence[str], written_paths: Iterable[str]) -> None:
        """Back up `paths`, and copy the `written_paths` among them. Raises BackupError."""
        path = paths[0]
        try:
            for path in paths:
                self.record_original(path)
            for path in written_paths:
                self.detach_backups(get_state(path))
            self.journal.append(CallStarted(paths))
            if not self.journal.is_open and is_inside(path, self.plan.working_directory):
                with contextlib.suppress(OSError):  # no backup depends on the journal yet
                    self.open_store()
            self._flush_journal(paths)
        except OSError as error:
            raise BackupError(
                f"The run was stopped before it changed {self._format_path(path)}, since envprobe "
                f"could not back that up first: {error.strerror or error}. Make sure that "
                f"{ROOT_NAME}/ in the working directory is writable and has free space."
            ) from None

    def record_original(self, path: str) -> None:
        """Record the current state of `path`, unless it is known or is the run's own."""
        state = get_state(path)
        if originals := self.history.originals.get(path):
            is_known = state == originals[-1].state and not self.history.has_foreign_writer(state)
            if is_known or self.history.is_run_state(path, state):
                return
        self.journal.append(self._create_original(path, state))

    def detach_backups(self, state: FileState) -> None:
        """Turn each backup that is a hard link to this file into a copy."""
        originals = self.history.originals_by_inode.get(state.inode, [])
        had_other_links = len({original.path for original in originals}) > 1
        for original in originals if state.kind == "file" else ():
            self.store.detach_backup(original.backup_name, state, had_other_links)

    def open_store(self) -> None:
        """Create the store and its journal, if they do not exist yet."""
        if not self.journal.is_open:
            self.store.create()
            write_plan(self.store.backup_directory, self.plan)
            self.journal.open(self.store.backup_directory)

    def _is_ignored(self, path: str) -> bool:
        """Bytecode is regenerated on demand, but must not keep a new directory from removal."""
        package, is_bytecode, _ = (path + os.sep).partition(_BYTECODE_DIRECTORY)
        if is_bytecode:
            originals = self.history.originals.get(package)
            return not originals or originals[-1].state.kind == "directory"
        return package.startswith(self._ignored_prefixes)

    def _flush_journal(self, paths: Sequence[str]) -> None:
        try:
            self.journal.flush()
        except OSError:  # on a full disk, the run may still change its own files
            if any(self.history.originals[path][-1].backup_name for path in paths):
                raise

    def _create_original(self, path: str, state: FileState) -> Original:
        if concurrent := self._concurrent_runs.find_original(path, state):
            original, backup_path = concurrent
            if not original.backup_name:
                return original
            self.open_store()
            with contextlib.suppress(FileNotFoundError):  # that run has just finished
                backup_name = self.store.add_backup(backup_path, as_link=False)
                return original._replace(backup_name=backup_name)
        if not state.inode:
            return Original(path, state)
        for original in reversed(self.history.originals_by_inode.get(state.inode, [])):
            is_current = state == original.state or self.history.is_run_content(state)
            if is_current and self.store.has_link(original.backup_name, state):
                return original._replace(path=path)  # another name of a file that has a backup
        self.open_store()
        try:
            return Original(path, state, self.store.add_backup(path))
        except OSError:
            if state.kind == "special":  # a socket or a pipe on another disk has no content
                return Original(path, state)
            if (new_state := get_state(path)).kind != "absent":
                raise
            return Original(path, new_state)  # a concurrent call has removed it

    def _format_path(self, path: str) -> str:
        return path.removeprefix(os.path.join(self.plan.working_directory, ""))
