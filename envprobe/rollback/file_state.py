"""Describes a path in enough detail to detect that it has changed."""

from __future__ import annotations

import errno
import os
import stat
from collections.abc import Iterator
from typing import Literal, NamedTuple

Kind = Literal["absent", "file", "link", "directory", "special"]

_BLOCK_BYTES = 2**20


class FileState(NamedTuple):
    """A path at one moment. The entries of a directory are not part of its state."""

    kind: Kind
    mode: int = 0
    size: int = 0
    modified_ns: int = 0
    inode: str = ""  # device and inode number, of a regular or special file
    link_target: str = ""


ABSENT = FileState("absent")


def get_state(path: str) -> FileState:
    """Return the state of `path` itself, without following a final symbolic link."""
    try:
        status = os.lstat(path)
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ENAMETOOLONG):
            return ABSENT
        raise
    mode = stat.S_IMODE(status.st_mode)
    if stat.S_ISLNK(status.st_mode):
        return FileState("link", link_target=os.readlink(path))
    if stat.S_ISDIR(status.st_mode):
        return FileState("directory", mode)
    if not stat.S_ISREG(status.st_mode):
        return FileState("special", inode=format_inode(status))
    return FileState("file", mode, status.st_size, status.st_mtime_ns, format_inode(status))


def format_inode(status: os.stat_result) -> str:
    """Return a key that identifies the file under all of its hard links."""
    return f"{status.st_dev}-{status.st_ino}"


def has_prefix(path: str, prefix_path: str) -> bool:
    """Return whether the file at `path` starts with the content of `prefix_path`."""
    try:
        if get_state(path).kind != "file" or os.path.getsize(path) < os.path.getsize(prefix_path):
            return False
        with open(path, "rb") as file, open(prefix_path, "rb") as prefix_file:
            while block := prefix_file.read(_BLOCK_BYTES):
                if file.read(len(block)) != block:
                    return False
    except OSError:
        return False
    return True


def have_same_content(path: str, other_path: str) -> bool:
    """Return whether both paths are regular files with equal bytes."""
    return get_state(path).size == get_state(other_path).size and has_prefix(path, other_path)


def is_inside(path: str, directory: str) -> bool:
    """Return whether `path` is `directory` or lies below it. Both must be canonical."""
    return path == directory or path.startswith(directory.rstrip(os.sep) + os.sep)


def walk_tree(directory: str) -> Iterator[str]:
    """Yield the paths below `directory`, parents first, without following symbolic links."""
    for parent, directory_names, file_names in os.walk(directory):
        for name in (*directory_names, *file_names):
            yield os.path.join(parent, name)
