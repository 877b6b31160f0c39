"""Restores what a run changed, and moves its new files aside. The run must have ended.

Backups are deleted last, so a rollback that is killed can be repeated.
"""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Iterator

from envprobe.model.trace import RestoredFile
from envprobe.rollback import copying
from envprobe.rollback.backup_store import ORIGINALS, RUN_VERSIONS, BackupStore
from envprobe.rollback.differences import Difference, find_differences
from envprobe.rollback.file_state import FileState, get_state, has_prefix, have_same_content
from envprobe.rollback.history import History, Original, StateObserved
from envprobe.rollback.plan import RollbackPlan, RollbackResult, UnrestoredFile


def restore_files(plan: RollbackPlan, history: History) -> RollbackResult:
    """Undo the changes in `history`, except where another process has written."""
    return _Rollback(plan, history).run()


class _Rollback:
    def __init__(self, plan: RollbackPlan, history: History) -> None:
        self._plan = plan
        self._history = history
        self._store = BackupStore(plan.store_directory, plan.working_directory)
        self._errors: dict[str, str] = {}
        self._run_versions: dict[str, str] = {}
        self._foreign_inodes: set[str] = set()

    def run(self) -> RollbackResult:
        self._unlock_directories()
        differences = find_differences(self._history, self._store, self._plan.output_inodes)
        changes = [difference for difference in differences if difference.is_run_change]
        foreign = [difference for difference in differences if not difference.is_run_change]
        self._foreign_inodes = {difference.state.inode for difference in foreign}
        for change in changes:
            self._keep_run_version(change)
        for change in reversed(changes):
            with self._record_error(change.path):
                self._clear_path(change)
        for change in changes:
            with self._record_error(change.path):
                self._restore_path(change)
        for change in reversed(changes):  # last, since a directory's mode may forbid writing
            if change.original.state.kind == "directory" and change.path not in self._errors:
                with contextlib.suppress(OSError):
                    os.chmod(change.path, change.original.state.mode)
        result = self._create_result(changes)
        if self._keep_unused_originals(foreign, result):
            self._store.remove_backups()
        return result

    def _unlock_directories(self) -> None:
        """Give the owner full access to each directory whose mode the run may have reduced."""
        for path in sorted(self._history.originals):
            with contextlib.suppress(OSError):
                state = get_state(path)
                is_locked = state.kind == "directory" and ~state.mode & stat.S_IRWXU
                if is_locked and self._history.is_run_state(path, state):
                    os.chmod(path, state.mode | stat.S_IRWXU)
                    self._history.apply(StateObserved(path, get_state(path)))

    def _keep_run_version(self, change: Difference) -> None:
        path, state = change.path, change.state
        if not self._plan.keeps_run_versions or change.has_same_content:
            return
        is_new = change.original.state.kind == "absent"
        is_moved_original = is_new and any(
            get_state(self._store.get_path(original.backup_name)).inode == state.inode
            for original in self._history.originals_by_inode.get(state.inode, [])
        )
        if state.kind not in ("file", "link") or is_moved_original:
            return
        try:
            self._store.create()
            version_path = self._store.allocate_path(RUN_VERSIONS, path)
            if state.kind == "link":
                os.symlink(state.link_target, version_path)
            elif os.stat(path).st_nlink == 1:
                copying.link_or_copy(path, version_path)
            else:
                copying.copy_file(path, version_path)
            self._run_versions[path] = version_path
        except OSError as error:
            if is_new:  # it stays; an original has priority over the run's version
                self._errors[path] = f"a new file that cannot be moved: {error.strerror}"

    def _clear_path(self, change: Difference) -> None:
        """Remove what is at the path, unless the original can replace it in one step."""
        original_kind, kind = change.original.state.kind, change.state.kind
        if change.path in self._errors or kind == "absent" or kind == original_kind != "link":
            return
        if kind != "directory":
            os.remove(change.path)
        elif original_kind != "absent" or not os.listdir(change.path):
            os.rmdir(change.path)

    def _restore_path(self, change: Difference) -> None:
        path, original = change.path, change.original
        if original.state.kind == "absent":
            return
        parent = os.path.dirname(path)
        if os.path.realpath(parent) != parent:
            raise NotADirectoryError("its directory has become a symbolic link")
        if original.state.kind == "directory":
            os.makedirs(path, exist_ok=True)
        elif original.state.kind == "link":
            os.symlink(original.state.link_target, path)
        elif change.has_same_content:
            _set_metadata(path, original.state)
        elif original.backup_name:
            os.makedirs(parent, exist_ok=True)
            self._restore_file(change)

    def _restore_file(self, change: Difference) -> None:
        path, original_state = change.path, change.original.state
        if get_state(path).inode not in ("", change.state.inode):
            raise FileExistsError("another process has just replaced it")
        source = self._prepare_backup(change.original)
        inode = get_state(source).inode
        if inode == get_state(path).inode:
            return
        try:
            copying.replace_atomically(source, path, as_link=inode not in self._foreign_inodes)
        except OSError:  # a mounted file, a read-only directory, or no space for both versions
            if change.state.inode != original_state.inode:
                raise
            self._detach_run_version(path)
            copying.copy_content(source, path)
            _set_metadata(path, original_state)

    def _detach_run_version(self, path: str) -> None:
        """The run's version may be a hard link to the file that is about to be overwritten."""
        if version_path := self._run_versions.get(path):
            try:
                copying.replace_atomically(version_path, version_path, as_link=False)
            except OSError:
                os.remove(self._run_versions.pop(path))

    def _prepare_backup(self, original: Original) -> str:
        """Return the path in the store to restore from, with its original metadata."""
        backup_path = self._store.get_path(original.backup_name)
        shared_path = self._store.get_shared_path(original.backup_name)
        state = get_state(backup_path)
        if state.kind != "file":
            return backup_path
        # Another process may have written through a hard link, and that write keeps its time.
        if state.inode != original.state.inode or self._history.is_run_content(state):
            _set_metadata(backup_path, original.state)
        if self._history.is_run_content(get_state(shared_path)):
            copying.copy_content(backup_path, shared_path)  # in place, for all of its hard links
            _set_metadata(shared_path, original.state)
        return shared_path if have_same_content(shared_path, backup_path) else backup_path

    def _create_result(self, changes: list[Difference]) -> RollbackResult:
        result = RollbackResult()
        for change in changes:
            if change.path in self._errors or change.has_same_content:
                continue
            file = RestoredFile(change.path, self._run_versions.get(change.path))
            if change.original.state.kind in ("file", "link"):
                result.restored.append(file)
            elif file.run_version:
                result.moved.append(file)
        return result

    def _keep_unused_originals(self, foreign: list[Difference], result: RollbackResult) -> bool:
        """List the unrestored files in `result` and keep their content. Return whether all is."""
        foreign_paths = {difference.path for difference in foreign}
        is_all_kept = True
        for path, originals in self._history.originals.items():
            with self._record_error(path):
                get_state(path)
            is_left = path in foreign_paths and not self._history.is_unchanged_by_run(path)
            if not (is_left or path in self._errors):
                originals = originals[:-1]
            unused = [original for original in originals if original.state.kind == "file"]
            if not unused and path not in self._errors:
                continue
            kept_path = None
            for original in reversed(unused):
                try:
                    kept_path = self._keep_original(original) or kept_path
                except OSError:
                    kept_path, is_all_kept = self._store.get_path(original.backup_name), False
            result.unrestored.append(UnrestoredFile(path, kept_path, self._errors.get(path)))
        return is_all_kept

    def _keep_original(self, original: Original) -> str | None:
        backup_path = self._store.get_path(original.backup_name)
        if has_prefix(original.path, backup_path):  # as in a log that has only grown
            return None
        kept_path = self._store.allocate_path(ORIGINALS, original.path)
        copying.link_or_copy(backup_path, kept_path)
        return kept_path

    @contextlib.contextmanager
    def _record_error(self, path: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._errors.setdefault(path, error.strerror or str(error))


def _set_metadata(path: str, state: FileState) -> None:
    with contextlib.suppress(OSError):  # only the owner may
        os.utime(path, ns=(os.stat(path).st_atime_ns, state.modified_ns))
        os.chmod(path, state.mode)
