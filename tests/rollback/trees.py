"""Reads a folder's whole tree, to compare it before and after a run."""

import os
import stat
from pathlib import Path


def read_tree(top):
    """Each path below `top`, apart from .envprobe, with all that restoring must bring back."""
    found = {}
    for folder, folders, files in os.walk(top):
        folders[:] = [name for name in folders if name != ".envprobe"]
        for name in (*folders, *files):
            path = Path(folder, name)
            status = path.lstat()
            if path.is_symlink():
                entry = ("link", os.readlink(path))
            elif path.is_dir():
                entry = ("folder", stat.S_IMODE(status.st_mode))
            else:
                entry = (path.read_bytes(), stat.S_IMODE(status.st_mode), status.st_mtime_ns)
            found[path.relative_to(top).as_posix()] = entry
    return found
