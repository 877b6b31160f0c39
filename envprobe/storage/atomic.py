"""Writes a file whole or not at all."""

from __future__ import annotations

import contextlib
import os
import secrets
import shutil
from collections.abc import Iterator
from typing import BinaryIO

from envprobe.model.errors import EnvprobeError

# These may lead to a regular file that the shell has open, which must not be replaced.
_STREAM_PATHS = ("/dev/stdout", "/dev/stderr", "/dev/fd/")


def check_writable(path: str) -> None:
    """Raise EnvprobeError if `path` cannot be written, so that it is known before a long run."""
    folder = os.path.dirname(os.path.abspath(path))
    if os.path.isdir(path):
        raise EnvprobeError(f"Cannot write {path}: it is a folder. Give a file name.")
    if not os.path.isdir(folder):
        raise EnvprobeError(f"Cannot write {path}: its folder does not exist. Create it first.")
    if not os.access(path if os.path.exists(path) else folder, os.W_OK):
        raise EnvprobeError(f"Cannot write {path}: permission denied. Choose another place.")


@contextlib.contextmanager
def replacing(path: str) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only if the block ends without an error."""
    try:
        if is_device_or_pipe(path):  # renaming a file over it would destroy it
            with open(path, "ab") as file:
                yield file
        else:
            with _temporary_replacement(os.path.realpath(path)) as file:
                yield file
    except OSError as error:
        raise EnvprobeError(
            f"Cannot write {path}: {error.strerror or error}. Free some space, or write elsewhere."
        ) from None


def is_device_or_pipe(path: str) -> bool:
    """True for what can only be appended to."""
    return path.startswith(_STREAM_PATHS) or (os.path.exists(path) and not os.path.isfile(path))


@contextlib.contextmanager
def _temporary_replacement(path: str) -> Iterator[BinaryIO]:
    with temporary_path(path) as temporary, open(temporary, "xb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())  # some file systems only now say that they are full


@contextlib.contextmanager
def temporary_path(path: str) -> Iterator[str]:
    """A file that is made there takes the place of `path`, if the block ends without an error."""
    # Not from tempfile, whose files only their owner can read.
    temporary = os.path.join(os.path.dirname(path), f".envprobe-{secrets.token_hex(6)}.partial")
    try:
        yield temporary
        if os.path.exists(path):
            shutil.copymode(path, temporary)
        os.replace(temporary, path)
    finally:
        with contextlib.suppress(OSError):
            os.remove(temporary)
