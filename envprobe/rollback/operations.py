"""Describes a file-system call independently of how it was observed."""

from __future__ import annotations

import os
from typing import Literal, NamedTuple

from envprobe.rollback.file_state import FileState, get_state, walk_tree

OperationKind = Literal["open", "truncate", "metadata", "create", "remove", "rename", "link"]

WRITE_ACCESS_FLAGS = os.O_WRONLY | os.O_RDWR
CHANGING_OPEN_FLAGS = WRITE_ACCESS_FLAGS | os.O_CREAT | os.O_TRUNC
_EXCLUSIVE_FLAGS = os.O_CREAT | os.O_EXCL


class FileOperation(NamedTuple):
    """A call that has not taken effect yet. Its paths are canonical."""

    kind: OperationKind
    path: str
    destination: str = ""  # of "rename" and "link"
    flags: int = 0  # of "open"

    @property
    def modifies_content(self) -> bool:
        """Whether the call lets the run change the file's bytes in place."""
        return self.kind in ("open", "truncate")

    @property
    def opens_writer(self) -> bool:
        """Whether the call returns a descriptor with write access."""
        return bool(self.flags & WRITE_ACCESS_FLAGS)

    def list_affected_paths(self) -> list[str]:
        """Return the paths that the call may change: none if it is bound to fail."""
        state = get_state(self.path)
        if not self._can_change(state):
            return []
        if not self.destination:
            return [self.path]
        paths = [self.path, self.destination]
        if self.kind == "rename":
            # Both directions, since renameat2 can exchange two directories.
            for source, target in ((self.path, self.destination), (self.destination, self.path)):
                if get_state(source).kind == "directory":
                    for path in walk_tree(source):
                        paths += (path, target + path.removeprefix(source))
        return paths

    def _can_change(self, state: FileState) -> bool:
        if self.kind == "create" or self.flags & _EXCLUSIVE_FLAGS == _EXCLUSIVE_FLAGS:
            return state.kind == "absent"
        if state.kind == "absent":
            return bool(self.flags & os.O_CREAT)
        if not self.modifies_content:
            return True
        can_write = self.kind == "truncate" or self.flags & (WRITE_ACCESS_FLAGS | os.O_TRUNC)
        return bool(can_write) and state.kind == "file" and os.access(self.path, os.W_OK)
