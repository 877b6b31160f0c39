"""A file of a bounded size through which one process passes a stream of bytes to another.

It is mapped, so a killed writer loses nothing. It grows up to its limit, and then the writer starts
again at its beginning, over what the reader has taken. Its header has three 64-bit words: how many
bytes have been written, how many have been read, and how many the file has room for.
"""

from __future__ import annotations

import contextlib
import functools
import glob
import math
import mmap
import os
import sys
import time
from collections.abc import Iterable
from typing import Any, BinaryIO

from envprobe.runfolder import layout

HEADER_BYTES = 4096
_WRITTEN, _READ, _SIZE = 0, 1, 2
_MOST_NEW_SEGMENTS = 32  # at once
_TRIES_BETWEEN_GROWING = 1000  # on a full disk
_WAIT_SECONDS = 0.002
# A thread fills its record at once. One that stays empty for so long was given up.
_EMPTY_RECORD_SECONDS = 1.0


@functools.lru_cache(maxsize=2)
def _zeros(size: int) -> bytes:
    return bytes(size)


def _try_to_lock(descriptor: int) -> bool:
    """False if another process has the lock, or if there are no locks here."""
    if sys.platform == "win32":
        return False
    import fcntl

    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return False
    return True


class RingWriter:
    """One thread at a time may use it.

    When the ring is full, it waits for the reader. It gives up once the reader has neither taken
    anything nor touched the file for `patience` seconds, and at once if the file has been deleted.
    """

    def __init__(self, path: str, limit: int, patience: float) -> None:
        self._path, self._limit, self._patience = path, limit, patience
        self.waited_seconds = 0.0
        self._descriptor: int | None = None
        self._size = self._written = 0
        self._tries_until_growing = 0
        self._given_up_at: int | None = None  # what the reader had read by then
        # These two are replaced whenever the file grows.
        self._bytes = memoryview(b"")
        self._header = memoryview(bytearray(HEADER_BYTES)).cast("Q")

    def append(self, content: bytes) -> bool:
        """Write all of the content. False if there is no room, and nothing was written."""
        end = self._written + len(content)
        if end > self._size and not self._make_room(end):
            return False
        start = self._written % self._size
        excess = start + len(content) - self._size
        if excess <= 0:
            self._bytes[start : start + len(content)] = content
        else:
            self._bytes[start:], self._bytes[:excess] = content[:-excess], content[-excess:]
        self._header[_WRITTEN] = self._written = end
        return True

    def append_parts(self, parts: Iterable[Any], size: int) -> bool:
        """The same for arrays of `size` bytes in all. They are joined only at the file's end."""
        start, end = self._written % (self._size or 1), self._written + size
        if not 0 < start <= self._size - size or end - self._header[_READ] > self._size:
            return self.append(b"".join(parts))
        mapped: Any = self._bytes.obj
        mapped.seek(HEADER_BYTES + start)
        for part in parts:
            mapped.write(part)
        self._header[_WRITTEN] = self._written = end
        return True

    def take_segment(self) -> memoryview | None:
        """A segment of zeros to write records into. None if there is no room."""
        if not self.append(_zeros(layout.SEGMENT_BYTES)):
            return None
        start = (self._written - layout.SEGMENT_BYTES) % self._size
        return self._bytes[start : start + layout.SEGMENT_BYTES]

    def _make_room(self, end: int) -> bool:
        has_started_again = self._written > self._size
        if not has_started_again and self._size < self._limit:
            self._grow(end)
        if end - self._written > self._size:
            return False
        return end - self._header[_READ] <= self._size or self._wait_for_reader(end)

    def _grow(self, end: int) -> None:
        if self._tries_until_growing:
            self._tries_until_growing -= 1
            return
        doubled = self._size + min(self._size, _MOST_NEW_SEGMENTS * layout.SEGMENT_BYTES)
        try:
            self._resize(min(max(doubled, end), self._limit))
        except OSError:
            self._tries_until_growing = _TRIES_BETWEEN_GROWING

    def _resize(self, least: int) -> None:
        if self._descriptor is None:
            mode = os.O_RDWR | os.O_CREAT | getattr(os, "O_BINARY", 0)
            self._descriptor = os.open(self._path, mode, 0o600)
            _try_to_lock(self._descriptor)  # held while this process lives, to tell the reader so
        size = math.ceil(least / layout.SEGMENT_BYTES) * layout.SEGMENT_BYTES
        start = os.lseek(
            self._descriptor, HEADER_BYTES + self._size if self._size else 0, os.SEEK_SET
        )
        # Real zeros, not a sparse file: a mapped page that finds the disk full is a SIGBUS.
        zeros = _zeros(HEADER_BYTES + size - start)
        end = start + os.write(self._descriptor, zeros)
        if end < HEADER_BYTES + size:
            # What little room is left is for the messages. The header stays: the reader may have
            # mapped it already, and would get a SIGBUS.
            os.ftruncate(self._descriptor, min(end, HEADER_BYTES + self._size))
            raise OSError("the disk is full")
        mapped = memoryview(mmap.mmap(self._descriptor, HEADER_BYTES + size))
        self._header, self._bytes = mapped[:HEADER_BYTES].cast("Q"), mapped[HEADER_BYTES:]
        self._header[_SIZE] = self._size = size

    def _wait_for_reader(self, end: int) -> bool:
        started = progressed = time.monotonic()
        read, mtime = self._header[_READ], None
        while end - read > self._size and read != self._given_up_at:
            time.sleep(_WAIT_SECONDS)
            previous = read, mtime
            read, mtime = self._header[_READ], self._get_mtime()
            if (read, mtime) != previous:
                progressed = time.monotonic()
            elif mtime is None or time.monotonic() - progressed > self._patience:
                self._given_up_at = read
        self.waited_seconds += time.monotonic() - started
        return end - read <= self._size

    def _get_mtime(self) -> int | None:
        """Return the file's modification time, or None if it has been deleted."""
        try:
            return os.stat(self._path).st_mtime_ns
        except OSError:
            return None


class RingReader:
    """Takes what has been written. It holds no file open, since a run may have thousands."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._has_records = path.endswith(layout.RECORDS + layout.RING)
        self._settled = 0  # an empty record before this position will stay empty
        self._next_settled, self._next_settled_since = 0, 0.0

    def take(self, is_last: bool = False) -> bytes:
        """The whole records or blocks that are new. With `is_last`, nothing more is expected.

        Once its writer has ended, this deletes the ring.
        """
        with open(self.path, "r+b", buffering=0) as file:
            if os.fstat(file.fileno()).st_size < HEADER_BYTES:
                return b""
            with mmap.mmap(file.fileno(), HEADER_BYTES) as mapped:
                header = memoryview(mapped).cast("Q")
                with header:
                    has_ended = bool(header[_WRITTEN]) and _try_to_lock(file.fileno())
                    content = self._take(file, header, is_last or has_ended)
        if has_ended:
            os.remove(self.path)
        return content

    def _take(self, file: BinaryIO, header: memoryview, is_last: bool) -> bytes:
        start, end = header[_READ], header[_WRITTEN]
        if start == end:
            return b""
        size = header[_SIZE]
        if self._has_records:
            # They are read twice, since a record may be finished while it is being copied.
            end = start + self._finished_bytes(_read(file, start, end, size), start, is_last)
        content = _read(file, start, end, size)
        header[_READ] = end
        return content

    def _finished_bytes(self, records: bytes, start: int, is_last: bool) -> int:
        last_bytes = records[layout.RECORD_BYTES - 1 :: layout.RECORD_BYTES]  # 0 in an empty record
        to_last_record = len(last_bytes.rstrip(b"\0")) * layout.RECORD_BYTES
        to_first_empty = len(last_bytes.partition(b"\0")[0]) * layout.RECORD_BYTES
        if is_last or to_first_empty == to_last_record:
            return to_last_record
        if time.monotonic() - self._next_settled_since > _EMPTY_RECORD_SECONDS:
            self._settled = self._next_settled
            self._next_settled, self._next_settled_since = start + to_last_record, time.monotonic()
        return max(to_first_empty, self._settled - start)


def _read(file: BinaryIO, start: int, end: int, size: int) -> bytes:
    file.seek(HEADER_BYTES + start % size)
    content = file.read(min(end - start, size - start % size))
    file.seek(HEADER_BYTES)
    return content + file.read(end - start - len(content))


def touch_rings(run_directory: str) -> None:
    """Restart the timeout of each writer that waits for the reader of `run_directory`."""
    for path in glob.glob(os.path.join(glob.escape(run_directory), f"*{layout.RING}")):
        with contextlib.suppress(OSError):  # the reader has deleted it
            os.utime(path)


class FolderReader:
    """Reads all the rings in a run's folder."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._readers: dict[str, RingReader] = {}

    def take(self, is_last: bool = False) -> dict[str, bytes]:
        """What is new, by the name of each ring without its last ending, oldest process first."""
        names = sorted(name for name in os.listdir(self._folder) if name.endswith(layout.RING))
        self._readers = {
            name: self._readers.get(name) or RingReader(os.path.join(self._folder, name))
            for name in names
        }
        taken = {name: reader.take(is_last) for name, reader in self._readers.items()}
        return {name.removesuffix(layout.RING): each for name, each in taken.items() if each}
