"""Copies the rings into files that keep the whole run, and opens those."""

from __future__ import annotations

import contextlib
import io
import os
import threading
import time
from collections.abc import Iterator
from typing import BinaryIO

from envprobe.model import flags
from envprobe.runfolder import files, layout, rings

_COPY_SECONDS = 0.02
_LONGEST_WAIT_SECONDS = 5
_CALL_BITS = bytes(byte & (flags.RESET | flags.STEP | flags.UNCOUNTED) for byte in range(256))


class Copier:
    """Copies in a thread. It counts the resets and steps roughly: the report counts anew."""

    def __init__(self, folder: str) -> None:
        self._folder, self._control = folder, files.map_control(folder)
        self._rings = rings.FolderReader(folder)
        self.resets = self.steps = 0

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Copy during the block, and after it all that is left."""
        is_over = threading.Event()

        def keep_copying() -> None:
            while not is_over.wait(_COPY_SECONDS):
                self._copy(is_last=False)

        thread = threading.Thread(target=keep_copying, daemon=True)
        thread.start()
        try:
            yield
        finally:
            is_over.set()
            thread.join()
            self._copy(is_last=True)

    def _copy(self, is_last: bool) -> None:
        with contextlib.suppress(OSError):  # the folder has been deleted
            for name, content in self._rings.take(is_last).items():
                self._count(name, content)
                if not append(self._folder, name, content):
                    layout.count_dropped(self._control, layout.events_in(name, content))
        end_round(self._control)

    def _count(self, name: str, content: bytes) -> None:
        if name.endswith(layout.RECORDS):
            calls = content[layout.RECORD_BYTES - 1 :: layout.RECORD_BYTES].translate(_CALL_BITS)
            self.resets += calls.count(flags.RESET)
            self.steps += calls.count(flags.STEP)
            return
        for kind, lanes, end in layout.whole_blocks(content):
            if kind == flags.RESET:
                self.resets += lanes - content.count(0, end - lanes, end)
            else:
                self.steps += lanes


def append(folder: str, name: str, content: bytes) -> bool:
    """Add all of the content to the file of this name, or nothing if there is no room."""
    with contextlib.suppress(OSError), open(os.path.join(folder, name), "ab", buffering=0) as file:
        start = file.tell()
        if file.write(content) == len(content):
            return True
        file.truncate(start)
    return False


def end_round(control: memoryview) -> None:
    """Say that all rings have been copied once more."""
    control[layout.COPY_ROUNDS] = (control[layout.COPY_ROUNDS] + 1) % 2**32


def wait_until_copied(control: memoryview) -> None:
    """In one of the run's processes, wait until the files have all that is in the rings now."""
    before, deadline = control[layout.COPY_ROUNDS], time.monotonic() + _LONGEST_WAIT_SECONDS
    # The round that is under way may have passed this process's ring already.
    while (control[layout.COPY_ROUNDS] - before) % 2**32 < 2 and time.monotonic() < deadline:
        time.sleep(_COPY_SECONDS)


def open_log(path: str, is_copied: bool) -> BinaryIO:
    """One process's records or blocks. Where nothing copies a ring, that holds all of them."""
    try:
        file = open(path if is_copied else path + layout.RING, "rb")  # noqa: SIM115
    except FileNotFoundError:
        return io.BytesIO()
    file.seek(0 if is_copied else rings.HEADER_BYTES)
    return file
