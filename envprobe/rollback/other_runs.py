"""Finds the stores of other envprobe runs in the same working directory, live or killed."""

from __future__ import annotations

import contextlib
import os
import socket
import time

import psutil

from envprobe.rollback import journal
from envprobe.rollback.backup_store import BackupStore
from envprobe.rollback.file_state import FileState
from envprobe.rollback.history import History, Original
from envprobe.rollback.plan import Owner, read_plan

_CLOCK_TOLERANCE_SECONDS = 5  # a process's start time moves when the clock is set
_LISTING_TTL_SECONDS = 0.05


def list_unfinished_stores(root: str) -> list[BackupStore]:
    """Return the stores under `root` that still have backups, the newest first."""
    try:
        names = sorted(os.listdir(root), reverse=True)
    except OSError:
        return []
    stores = [BackupStore(os.path.join(root, name)) for name in names]
    return [store for store in stores if os.path.isdir(store.backup_directory)]


def create_owner(pid: int) -> Owner:
    """Describe the running process `pid`."""
    return Owner(socket.gethostname(), pid, psutil.Process(pid).create_time())


def has_exited(owner: Owner) -> bool | None:
    """Return whether `owner` has exited, or None if it is on another host."""
    if owner.host != socket.gethostname():
        return None
    try:
        process = psutil.Process(owner.pid)
        is_reused_pid = abs(process.create_time() - owner.start_time) > _CLOCK_TOLERANCE_SECONDS
        return is_reused_pid or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class ConcurrentRuns:
    """Looks up the originals that the other unfinished runs hold.

    Without them, the run that ends last would restore another run's version of a file.
    """

    def __init__(self, store: BackupStore) -> None:
        self._store = store
        self._other_stores: list[BackupStore] = []
        self._listing_expiry = 0.0
        self._histories: dict[str, tuple[int, History]] = {}  # with the journal's size

    def find_original(self, path: str, state: FileState) -> tuple[Original, str] | None:
        """Return the original and its backup's path, if another run brought `path` to `state`."""
        if time.monotonic() > self._listing_expiry:
            stores = list_unfinished_stores(self._store.root)
            self._other_stores = [
                store for store in stores if store.directory != self._store.directory
            ]
            self._listing_expiry = time.monotonic() + _LISTING_TTL_SECONDS
        for store in self._other_stores:
            with contextlib.suppress(OSError):  # it has just finished, or is another user's
                history = self._read_history(store)
                if path in history.originals and history.is_run_state(path, state):
                    original = history.originals[path][-1]
                    if original.state != state:
                        return original, store.get_path(original.backup_name)
        return None

    def _read_history(self, store: BackupStore) -> History:
        size = os.path.getsize(store.get_path(journal.JOURNAL_FILE))
        cached = self._histories.get(store.directory)
        if cached is None or cached[0] != size:
            plan = read_plan(store.backup_directory)
            history = journal.read_history(store.backup_directory)
            if plan is None or has_exited(plan.owner) is not False:
                history.discard_open_calls()
            cached = self._histories[store.directory] = size, history
        return cached[1]
