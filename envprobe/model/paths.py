"""Tells the user's files from those of libraries and of envprobe."""

from __future__ import annotations

import functools
import os
from typing import NamedTuple

OWN_FOLDER = os.path.dirname(os.path.dirname(os.path.abspath(__file__))) + os.sep
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
# Frames that have no file on this machine. The last are those of Ray's compiled core.
_WITHOUT_FILE = ("<frozen", "<string>", "python/ray/")


CELLS: list[str] = []  # the names under which linecache holds the cells of the user's notebook


class Site(NamedTuple):
    """A line of source code. Either part is None where it is not known."""

    file: str | None = None
    line: int | None = None

    @property
    def is_users(self) -> bool:
        """True if the line is in the user's own code."""
        return self.file is not None and is_user_file(self.file)


def is_own_file(path: str) -> bool:
    """True for envprobe's files, here or in the copy that was sent to a cluster node."""
    return path.startswith(OWN_FOLDER) or ("py_modules_files" in path and "/envprobe/" in path)


@functools.cache
def is_user_file(path: str) -> bool:
    """True unless the file belongs to Python, to an installed package or to envprobe."""
    return not (
        path.startswith((OWN_FOLDER, _STANDARD_LIBRARY, *_WITHOUT_FILE))
        or "site-packages" in path
        or "dist-packages" in path
    )
