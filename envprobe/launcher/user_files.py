"""Plans the rollback of each run, and reports what became of the user's files."""

from __future__ import annotations

import contextlib
import os
import tempfile
import time
from collections.abc import Iterator

from envprobe.model.errors import EnvprobeError
from envprobe.model.job import Job
from envprobe.model.trace import MOST_RESTORED_FILES, RestoredFile, Run
from envprobe.render.wording import files as wording
from envprobe.rollback import journal, other_runs
from envprobe.rollback.backup_store import ROOT_NAME, BackupStore
from envprobe.rollback.file_state import format_inode, is_inside
from envprobe.rollback.plan import RollbackPlan, RollbackResult, UnrestoredFile, read_plan
from envprobe.rollback.restore import restore_files
from envprobe.runfolder import layout
from envprobe.side_effects.result import SideEffects

_OUTPUT_DESCRIPTORS = (1, 2)
_VIRTUAL_DIRECTORIES = ("/proc", "/sys")


class UserFiles:
    """The user's files, over all runs of one target.

    With `runs_again`, they are restored even if the program exits by itself.
    """

    def __init__(self, runs_again: bool) -> None:
        self._runs_again = runs_again
        self._working_directory = os.path.realpath(os.curdir)
        self._root = os.path.realpath(os.path.join(self._working_directory, ROOT_NAME))
        self._output_inodes = _get_output_inodes()
        self._recovery_notes = self._recover_killed_runs()
        self._traced = SideEffects()  # of the run that the report is about
        self._unrestored: list[UnrestoredFile] = []

    def create_plan(self, job: Job, scratch_directory: str, supervisor_pid: int) -> RollbackPlan:
        """Return the plan for one run of `job`."""
        name = f"{time.strftime('%Y-%m-%d-%H%M%S')}-{os.urandom(2).hex()}"
        return RollbackPlan(
            working_directory=self._working_directory,
            store_directory=os.path.join(self._root, name),
            owner=other_runs.create_owner(supervisor_pid),
            keeps_completed_run=not (self._runs_again or _changes_program(job)),
            keeps_run_versions=not (job.rerun or job.probe),
            ignored_directories=self._list_ignored_directories(scratch_directory),
            output_inodes=self._output_inodes,
        )

    def add_result(self, plan: RollbackPlan, side_effects: SideEffects) -> None:
        """Take in the result of the run that had `plan`."""
        self._unrestored += side_effects.rollback.unrestored
        if plan.keeps_run_versions:
            self._traced = side_effects

    def add_to(self, run: Run) -> None:
        """Have the report say what was restored, and what was not."""
        run.restored_files = self._list_restored_files()
        run.notes += self._list_notes()

    @contextlib.contextmanager
    def adding_to_refusal(self) -> Iterator[None]:
        """Have a refusal say the same, since no report follows it."""
        try:
            yield
        except EnvprobeError as refusal:
            restored_note = wording.restored(self._list_restored_files())
            notes = list(filter(None, [restored_note, *self._list_notes()]))
            if not notes:
                raise
            raise EnvprobeError(wording.after_refusal(str(refusal), notes)) from None

    def _list_restored_files(self) -> list[RestoredFile]:
        return self._format_files(self._traced.rollback.restored[:MOST_RESTORED_FILES])

    def _list_notes(self) -> list[str]:
        notes, rollback = list(self._recovery_notes), self._traced.rollback
        if len(rollback.restored) > MOST_RESTORED_FILES:
            notes.append(wording.more_restored(len(rollback.restored)))
        if rollback.moved:
            notes.append(wording.format_moved(self._format_files(rollback.moved)))
        notes += wording.format_unrestored(self._format_unrestored(self._unrestored))
        if self._traced.used_snapshot and (rollback.restored or rollback.moved):
            notes.append(wording.WRITERS_UNKNOWN)
        if not self._traced.is_snapshot_complete:
            notes.append(wording.SNAPSHOT_INCOMPLETE)
        return notes

    def _recover_killed_runs(self) -> list[str]:
        """Restore for each envprobe that was killed along with its supervisor. Return notes."""
        notes = []
        for store in other_runs.list_unfinished_stores(self._root):
            try:
                notes += self._recover_if_killed(store)
            except OSError:
                notes.append(wording.unfinished_run(self._format_path(store.backup_directory)))
        return notes

    def _recover_if_killed(self, store: BackupStore) -> list[str]:
        plan = read_plan(store.backup_directory)
        has_exited = other_runs.has_exited(plan.owner) if plan else None
        if has_exited is False:
            return []
        # Its paths are valid only on its own host, and while the directory has not been moved.
        if not (plan and has_exited and plan.store_directory == store.directory):
            return [wording.unfinished_run(self._format_path(store.backup_directory))]
        history = journal.read_history(store.backup_directory)
        history.discard_open_calls()
        result = restore_files(plan, history)
        return wording.format_recovery(
            RollbackResult(
                self._format_files(result.restored),
                self._format_files(result.moved),
                self._format_unrestored(result.unrestored),
            )
        )

    def _list_ignored_directories(self, scratch_directory: str) -> tuple[str, ...]:
        directories = [
            *_VIRTUAL_DIRECTORIES,
            scratch_directory,
            os.path.join(scratch_directory, layout.SOCKET_FOLDER),
            os.path.join(tempfile.gettempdir(), "ray"),  # the logs of a cluster that it joins
        ]
        paths = map(os.path.realpath, directories)
        return tuple(path for path in paths if not is_inside(self._working_directory, path))

    def _format_path(self, path: str) -> str:
        if is_inside(path, self._working_directory):
            return os.path.relpath(path, self._working_directory)
        return path

    def _format_files(self, files: list[RestoredFile]) -> list[RestoredFile]:
        """Return `files` with display paths, those in the working directory first."""
        return [
            RestoredFile(
                self._format_path(file.path),
                file.run_version and self._format_path(file.run_version),
            )
            for file in sorted(
                files, key=lambda file: not is_inside(file.path, self._working_directory)
            )
        ]

    def _format_unrestored(self, files: list[UnrestoredFile]) -> list[UnrestoredFile]:
        return [
            UnrestoredFile(
                self._format_path(file.path),
                file.original_path and self._format_path(file.original_path),
                file.error,
            )
            for file in files
        ]


def recover_run(plan: RollbackPlan) -> SideEffects:
    """Restore the files of a run whose supervisor has just been killed."""
    store = BackupStore(plan.store_directory)
    return SideEffects(restore_files(plan, journal.read_history(store.backup_directory)))


def _changes_program(job: Job) -> bool:
    """Return whether `job` asks for anything other than the program as it is."""
    chooses_trainer = job.algo or job.framework or job.python_config
    return bool(chooses_trainer or job.overrides or job.no_learn or job.predict)


def _get_output_inodes() -> tuple[str, ...]:
    """Return the inodes of the files that a shell has redirected envprobe's own output to."""
    inodes = []
    for descriptor in _OUTPUT_DESCRIPTORS:
        with contextlib.suppress(OSError):
            inodes.append(format_inode(os.fstat(descriptor)))
    return tuple(inodes)
