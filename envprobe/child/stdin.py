"""Notes what a script reads from a pipe or a terminal, so that its rerun can read the same.

Each line of layout.INPUT_FILE is one read, in hex. An empty one is an end of input.
"""

from __future__ import annotations

import collections
import contextlib
import io
import os
import sys
import threading
from collections.abc import Callable, Iterator

from envprobe.recording.session import Session
from envprobe.runfolder import layout

_STDIN = 0
_MOST_RECORD_BYTES = 2**27


def connect(current: Session) -> None:
    """Make `sys.stdin` begin with what earlier runs read. It stays the same object."""
    path = os.path.join(current.folder, layout.INPUT_FILE)
    if current.job.stdin_is_closed:
        os.close(_STDIN)
        vars(sys).update(stdin=None, __stdin__=None)
    elif os.path.exists(path):
        raw = getattr(sys.stdin.buffer, "raw")  # noqa: B009
        reader = _Reader(raw.readinto, path, current.control)
        raw.readinto, raw.readall = reader.readinto, reader.readall


class _Reader:
    """The two methods through which `sys.stdin` reads its descriptor."""

    def __init__(
        self, read_into: Callable[[memoryview], int | None], path: str, control: memoryview
    ) -> None:
        self._read_into, self._path, self._control = read_into, path, control
        with open(path, encoding="ascii") as record:
            whole_lines = record.read().split("\n")[:-1]
        self._earlier = collections.deque(map(bytes.fromhex, whole_lines))

    def readinto(self, buffer: memoryview) -> int | None:
        if self._earlier:
            chunk = self._earlier.popleft()
            if len(chunk) > len(buffer):
                self._earlier.appendleft(chunk[len(buffer) :])
                chunk = chunk[: len(buffer)]
            buffer[: len(chunk)] = chunk
            return len(chunk)
        with self._awaiting_user():
            size = self._read_into(buffer)
        if size is not None:
            self._record(buffer[:size])
        return size

    def readall(self) -> bytes:
        content, buffer = bytearray(), memoryview(bytearray(io.DEFAULT_BUFFER_SIZE))
        while size := self.readinto(buffer):
            content += buffer[:size]
        return bytes(content)

    @contextlib.contextmanager
    def _awaiting_user(self) -> Iterator[None]:
        """Have envprobe show the prompt. A thread that listens for a key holds nothing up."""
        if threading.current_thread() is not threading.main_thread() or not os.isatty(_STDIN):
            yield
            return
        self._control[layout.AWAITS_INPUT] = 1
        try:
            yield
        finally:
            self._control[layout.AWAITS_INPUT] = 0

    def _record(self, chunk: memoryview) -> None:
        with contextlib.suppress(OSError), open(self._path, "a", encoding="ascii") as record:
            if record.tell() < _MOST_RECORD_BYTES:
                record.write(chunk.hex() + "\n")
