"""Reports when a file that was open for writing is closed, by any process on this Linux host."""

from __future__ import annotations

import contextlib
import ctypes
import os
import signal
import struct
from collections.abc import Iterator

_IN_CLOSE_WRITE, _IN_IGNORED = 0x8, 0x8000
_EVENT = struct.Struct("iIII")  # watch descriptor, mask, cookie, length of the name that follows
_READ_BYTES = 2**16
_MAX_WATCH_COUNT = 2048  # all of the user's programs share one inotify limit


class CloseEvents:
    """An inotify instance. If the user's inotify limit is reached, it reports nothing."""

    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None, use_errno=True)
        self.descriptor: int = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        self._inodes: dict[int, str] = {}  # by watch descriptor, the least recently used first

    def add_watch(self, path: str, inode: str) -> None:
        """Report `inode` each time that a writer closes the file now at `path`."""
        watch = self._libc.inotify_add_watch(self.descriptor, os.fsencode(path), _IN_CLOSE_WRITE)
        if watch < 0:
            return
        self._inodes.pop(watch, None)
        self._inodes[watch] = inode
        if len(self._inodes) > _MAX_WATCH_COUNT:
            oldest_watch = next(iter(self._inodes))
            self._libc.inotify_rm_watch(self.descriptor, oldest_watch)
            del self._inodes[oldest_watch]

    def prevent_coalescing(self, path: str) -> None:
        """Watch the parent of `path` too, since inotify merges equal events that are adjacent."""
        self.add_watch(os.path.dirname(path), "")

    def read_closed_inodes(self) -> Iterator[str]:
        """Yield an inode for each close since the previous call."""
        while self._inodes:
            try:
                events = os.read(self.descriptor, _READ_BYTES)
            except BlockingIOError:
                return
            offset = 0
            while offset < len(events):
                watch, mask, _, name_length = _EVENT.unpack_from(events, offset)
                offset += _EVENT.size + name_length
                if mask & _IN_IGNORED:
                    self._inodes.pop(watch, None)
                elif inode := self._inodes.get(watch):
                    yield inode

    def close(self) -> None:
        """Release the inotify instance."""
        if self.descriptor >= 0:
            os.close(self.descriptor)


def has_no_writer(path: str) -> bool:
    """Return whether `path` is known to be neither open nor mapped for writing in any process."""
    import fcntl

    with contextlib.suppress(OSError), open(path, "rb", buffering=0) as file:
        # The kernel grants a read lease only then. Closing the file releases it.
        fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGWINCH)  # the default, SIGIO, is fatal
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        return True
    return False
