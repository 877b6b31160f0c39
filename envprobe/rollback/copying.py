"""Copies and links files without losing holes, metadata or the destination's old content."""

from __future__ import annotations

import contextlib
import errno
import os
import shutil
import sys

_BLOCK_BYTES = 2**20
_STAT_BLOCK_BYTES = 512


def link_or_copy(source: str, destination: str) -> None:
    """Create `destination` as a hard link to `source`, or else as a copy."""
    try:
        os.link(source, destination)
    except OSError:
        copy_file(source, destination)


def copy_file(source: str, destination: str) -> None:
    """Create `destination` with the content and metadata of `source`, or raise and leave none."""
    try:
        copy_content(source, destination)
    except BaseException:
        with contextlib.suppress(OSError):
            os.remove(destination)
        raise
    if sys.platform != "win32":
        with contextlib.suppress(OSError):  # only root may change the owner
            status = os.stat(source)
            os.chown(destination, status.st_uid, status.st_gid)
    with contextlib.suppress(OSError):  # some file systems have no modes
        shutil.copystat(source, destination)


def copy_content(source: str, destination: str) -> None:
    """Write the bytes of `source` into `destination`. A sparse file stays sparse."""
    status = os.stat(source)
    if sys.platform == "win32" or status.st_blocks * _STAT_BLOCK_BYTES >= status.st_size:
        shutil.copyfile(source, destination)
        return
    with open(source, "rb", buffering=0) as reader, open(destination, "wb") as writer:
        offset = 0
        while (offset := _find_data(reader.fileno(), offset)) >= 0:
            end = reader.seek(offset, os.SEEK_HOLE)
            reader.seek(writer.seek(offset))
            while offset < end and (block := reader.read(min(_BLOCK_BYTES, end - offset))):
                offset += writer.write(block)
        writer.truncate(status.st_size)


def replace_atomically(source: str, destination: str, as_link: bool) -> None:
    """Replace `destination` in one step by a copy of `source` or, with `as_link`, a hard link."""
    temporary_name = f".envprobe-{os.urandom(6).hex()}.partial"
    temporary_path = os.path.join(os.path.dirname(destination), temporary_name)
    try:
        (link_or_copy if as_link else copy_file)(source, temporary_path)
        os.replace(temporary_path, destination)
    finally:
        with contextlib.suppress(OSError):
            os.remove(temporary_path)


def _find_data(descriptor: int, offset: int) -> int:
    """Return the first offset from `offset` that is not in a hole, or -1."""
    try:
        return os.lseek(descriptor, offset, os.SEEK_DATA)
    except OSError as error:
        if error.errno == errno.ENXIO:
            return -1
        raise
