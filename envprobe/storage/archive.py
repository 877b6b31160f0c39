"""Opens the zip of a trace file, and reads its members within limits."""

from __future__ import annotations

import contextlib
import io
import os
import stat
import struct
import weakref
import zipfile
import zlib
from typing import IO, BinaryIO

from envprobe.model.errors import EnvprobeError
from envprobe.storage import growing_file, limits

DOCUMENT_NAME = "envprobe.json"
EVENTS_FOLDER = "events/"
# What reading a damaged file can raise.
DAMAGE_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    struct.error,
    ValueError,
    LookupError,
    ArithmeticError,
    EOFError,
    OSError,
    RuntimeError,  # an encrypted member, an unknown compression, or nesting too deep
)

_REMEDY = "Make one with `envprobe trace ... --save FILE.envprobe`."
_START_BYTES = 128  # enough to hold the names of a zip's first two members
_LONGEST_REASON = 200  # characters


def damaged(path: str, reason: object) -> EnvprobeError:
    """The error for a trace file that is damaged."""
    one_line = " ".join(str(reason).split())[:_LONGEST_REASON] or "it is cut short"
    return EnvprobeError(f"{path} is damaged ({one_line}). Copy it again, or record a new trace.")


class _LimitedReader(io.BufferedReader):
    """Refuses a long read. zipfile reads the list of members whole, at any size that it claims."""

    longest_read: int | None = None

    def read(self, size: int | None = -1) -> bytes:
        if self.longest_read is not None and size is not None and size > self.longest_read:
            raise ValueError("it has too many members")
        return super().read(size)


def open_archive(path: str) -> tuple[zipfile.ZipFile, BinaryIO]:
    """Open a trace file and its zip, which in an unfinished one is its state.

    Raises an EnvprobeError that says what the file is instead.
    """
    try:
        _check_is_regular_file(path)
        raw = io.FileIO(path)
        start = raw.read(_START_BYTES)
        state = growing_file.read_state(raw)
        file_bytes = os.fstat(raw.fileno()).st_size
        file = _LimitedReader(raw)
    except OSError as error:
        raise EnvprobeError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    with contextlib.suppress(*DAMAGE_ERRORS):
        zipped = file if state is None else _LimitedReader(io.BytesIO(state))
        zipped.longest_read = limits.get_max_directory_bytes(file_bytes)
        archive = zipfile.ZipFile(zipped)
        if DOCUMENT_NAME in archive.namelist():
            zipped.longest_read = None  # from here, each read has its own limit
            weakref.finalize(archive, file.close)
            return archive, file
    file.close()
    raise _not_a_trace(path, start)


def _check_is_regular_file(path: str) -> None:
    mode = os.stat(path).st_mode
    if not stat.S_ISREG(mode):  # a pipe or a device may never end
        kind = "a folder" if stat.S_ISDIR(mode) else "not a regular file"
        raise EnvprobeError(f"{path} is {kind}, so it is not an envprobe trace. {_REMEDY}")


def _not_a_trace(path: str, start: bytes) -> EnvprobeError:
    """The error for a file that could not be opened, judged by its first bytes."""
    is_zip = start.startswith(b"PK")
    if is_zip and (EVENTS_FOLDER.encode() in start or DOCUMENT_NAME.encode() in start):
        return damaged(path, "it is cut short, or its list of contents is wrong")
    if start.lstrip(b"[ \r\n").startswith(b"{") and b"schema_version" in start:
        return EnvprobeError(f"{path} is a JSON report, not an envprobe trace. {_REMEDY}")
    return EnvprobeError(f"{path} is not an envprobe trace. {_REMEDY}")


def _open_member(archive: zipfile.ZipFile, name: str) -> IO[bytes]:
    """Open a member that is stored or deflated. Other methods cannot stop at a limit."""
    if archive.getinfo(name).compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{name} has an unknown compression")
    return archive.open(name)


def read_member(archive: zipfile.ZipFile, name: str, limit: int) -> bytes:
    """The content of a member. Raises ValueError if it has more than `limit` bytes."""
    with _open_member(archive, name) as member:
        content = member.read(limit + 1)
    if len(content) > limit:
        raise ValueError(f"{name} is too large")
    return content
