"""The layout of a trace file that is still being written: see docs/trace-format.md.

It starts as the finished zip will, with a header and the chunks that are final. Further on lies the
state: a small zip with the rest. A new state is written beside the old one, and only then does the
header point to it. So the file can be read at any moment, and after a crash.
"""

from __future__ import annotations

import io
import os
import struct
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import BinaryIO

_HEADER_NAME = "header"
_POINTER = struct.Struct("<QQI")  # a Span
_READ_ATTEMPTS = 5  # the writer may replace the state meanwhile
_BYTES_PER_LISTED_MEMBER = 200  # more than its header and its entry in the zip's directory take


@dataclass(frozen=True)
class Span:
    """Some bytes of the file."""

    start: int
    size: int
    crc: int

    def read(self, file: BinaryIO) -> bytes | None:
        """None if the file does not hold them."""
        if min(self.start, self.size) < 0 or self.start + self.size > file.seek(0, os.SEEK_END):
            return None
        file.seek(self.start)
        content = file.read(self.size)
        return content if zlib.crc32(content) == self.crc else None


def _member(name: str, content: bytes, start: int) -> zipfile.ZipInfo:
    member = zipfile.ZipInfo(name)
    member.header_offset, member.CRC = start, zlib.crc32(content)
    member.file_size = member.compress_size = len(content)
    return member


_HEADER = _member(_HEADER_NAME, bytes(_POINTER.size), 0)
_START = _HEADER.FileHeader()


def read_state(file: BinaryIO) -> bytes | None:
    """The state of an unfinished file. None for any other."""
    for _ in range(_READ_ATTEMPTS):
        file.seek(0)
        start, pointer = file.read(len(_START)), file.read(_POINTER.size)
        if start != _START or len(pointer) < _POINTER.size:
            return None
        span = Span(*_POINTER.unpack(pointer))
        if not span.size:
            return None
        if state := span.read(file):
            return state
    return None


class GrowingFile:
    """Writes such a file. After an OSError, the file is as it was, and the call may be repeated."""

    def __init__(self, file: BinaryIO) -> None:
        self.file = file
        self._members = [_HEADER]
        self._end = len(_START) + _POINTER.size  # of those members
        self._state, self._state_start = b"", 0
        self._write(0, _START + bytes(_POINTER.size))

    def spans_for(self, members: Mapping[str, bytes]) -> list[Span]:
        """Where the contents of all members will lie, once these have been added."""
        return [
            Span(each.header_offset + len(each.FileHeader()), each.file_size, each.CRC)
            for each in (*self._members[1:], *self._placed(members)[0])
        ]

    def update(self, members: Mapping[str, bytes], state: bytes) -> None:
        """Add the members for good, and replace the state."""
        placed, end = self._placed(members)
        self._keep_state_beyond(end)
        for member in placed:
            self._write(member.header_offset, member.FileHeader() + members[member.filename])
        fits_before = end + len(state) <= self._state_start
        after_old_state = max(end, self._state_start + len(self._state))
        self._move_state(state, end if fits_before else after_old_state)
        self._members, self._end = self._members + placed, end

    def finish(
        self, members: Mapping[str, bytes], last_name: str, last_content: bytes, compression: int
    ) -> None:
        """Add `members`, then one with this `compression`, and make the file an ordinary zip."""
        listed = len(self._members) + len(members) + 1
        most_bytes = sum(map(len, members.values())) + len(last_content)
        self._keep_state_beyond(self._end + most_bytes + listed * _BYTES_PER_LISTED_MEMBER)
        self.file.seek(self._end)
        buffered = io.BufferedWriter(self.file)
        try:
            with zipfile.ZipFile(buffered, "w") as archive:
                archive.filelist += self._members
                for name, content in members.items():
                    archive.writestr(zipfile.ZipInfo(name), content)
                archive.writestr(zipfile.ZipInfo(last_name), last_content, compression)
            end = buffered.tell()
            self._sync()
            self.file.truncate(end)
            self._sync()
            self._write(len(_START), bytes(_POINTER.size))
        finally:
            buffered.close()

    def _placed(self, members: Mapping[str, bytes]) -> tuple[list[zipfile.ZipInfo], int]:
        placed, end = [], self._end
        for name, content in members.items():
            placed.append(_member(name, content, end))
            end += len(placed[-1].FileHeader()) + len(content)
        return placed, end

    def _keep_state_beyond(self, end: int) -> None:
        if self._state and self._state_start < end:
            self._move_state(self._state, max(end, self._state_start + len(self._state)))

    def _move_state(self, state: bytes, start: int) -> None:
        self._write(start, state)
        self._sync()
        self._write(len(_START), _POINTER.pack(start, len(state), zlib.crc32(state)))
        self._state, self._state_start = state, start
        self._sync()
        self.file.truncate(start + len(state))

    def _write(self, start: int, content: bytes) -> None:
        self.file.seek(start)
        rest = memoryview(content)
        while rest:  # only the write after a short one says why
            rest = rest[self.file.write(rest) :]

    def _sync(self) -> None:
        os.fsync(self.file.fileno())
