"""One run's directory under .envprobe.

saving/   while the run lasts: its plan, its journal, and the backups under random names
run/      the run's new files, and its versions of the restored ones
before/   originals that were not restored
"""

from __future__ import annotations

import contextlib
import os
import shutil

from envprobe.rollback import copying
from envprobe.rollback.file_state import FileState, get_state, is_inside
from envprobe.rollback.journal import JOURNAL_FILE

ROOT_NAME = ".envprobe"
BACKUPS, RUN_VERSIONS, ORIGINALS = "saving", "run", "before"
_GITIGNORE = ".gitignore"
_SHARED_SUFFIX = ".shared"


class BackupStore:
    """Holds the backups of one run.

    A backup starts as a hard link, which takes no space. It becomes a copy before the run writes
    into that file under any name.
    """

    def __init__(self, directory: str, working_directory: str | None = None) -> None:
        self.directory = directory
        self.backup_directory = os.path.join(directory, BACKUPS)
        self.root = os.path.dirname(directory)
        self._working_directory = working_directory or os.path.dirname(self.root)
        self._outside_numbers: dict[str, int] = {}

    def create(self) -> None:
        """Create the directories, and a .gitignore that excludes them."""
        os.makedirs(self.directory, 0o700, exist_ok=True)  # a file may be from a private directory
        gitignore_path = os.path.join(self.root, _GITIGNORE)
        if not get_state(gitignore_path).size:
            with open(gitignore_path, "w", encoding="utf-8") as file:
                file.write("*\n")
        os.makedirs(self.backup_directory, exist_ok=True)

    def get_path(self, backup_name: str) -> str:
        """Return the path of a backup."""
        return os.path.join(self.backup_directory, backup_name)

    def get_shared_path(self, backup_name: str) -> str:
        """Return the path of the link to a detached backup's source, if that had other links."""
        return self.get_path(backup_name) + _SHARED_SUFFIX

    def add_backup(self, path: str, as_link: bool = True) -> str:
        """Back up `path` and return the backup's name. `as_link` permits a hard link."""
        backup_name = os.urandom(8).hex()
        (copying.link_or_copy if as_link else copying.copy_file)(path, self.get_path(backup_name))
        return backup_name

    def has_link(self, backup_name: str, state: FileState) -> bool:
        """Return whether the backup keeps a hard link to the file that `state` describes."""
        paths = (self.get_path(backup_name), self.get_shared_path(backup_name))
        return any(get_state(path).inode == state.inode for path in paths)

    def detach_backup(self, backup_name: str, state: FileState, had_other_links: bool) -> None:
        """Turn the backup into a copy, if it is a hard link to the file that `state` describes."""
        backup_path, shared_path = self.get_path(backup_name), self.get_shared_path(backup_name)
        if get_state(backup_path).inode != state.inode:
            return
        has_other_links = os.stat(backup_path).st_nlink > 2  # beside the backup and the open one
        if (has_other_links or had_other_links) and not os.path.exists(shared_path):
            os.link(backup_path, shared_path)
        copying.replace_atomically(backup_path, backup_path, as_link=False)

    def allocate_path(self, section: str, path: str) -> str:
        """Return an unused path in `section` for a version of `path`, and create its parents."""
        if is_inside(path, self._working_directory):
            relative_path = os.path.relpath(path, self._working_directory)
        else:  # numbered, since the directory's name may identify the user
            parent, name = os.path.split(path)
            number = self._outside_numbers.setdefault(parent, len(self._outside_numbers) + 1)
            relative_path = os.path.join(f"outside-{number}", name)
        candidate = base_path = os.path.join(self.directory, section, relative_path)
        os.makedirs(os.path.dirname(base_path), exist_ok=True)
        count = 1
        while os.path.lexists(candidate):
            count += 1
            candidate = f"{base_path}.{count}"
        return candidate

    def remove_backups(self) -> None:
        """Delete the backups, and each of envprobe's directories that is then empty."""
        with contextlib.suppress(OSError):  # first, or a kill here would leave a recoverable run
            os.remove(self.get_path(JOURNAL_FILE))
        shutil.rmtree(self.backup_directory, ignore_errors=True)
        with contextlib.suppress(OSError):
            os.rmdir(self.directory)
        with contextlib.suppress(OSError):
            if os.listdir(self.root) in ([], [_GITIGNORE]):
                with contextlib.suppress(FileNotFoundError):
                    os.remove(os.path.join(self.root, _GITIGNORE))
                os.rmdir(self.root)
