"""A memory-mapped table of the env calls in progress, shared by all processes of a run."""

from __future__ import annotations

import binascii
import mmap
import os
import threading
from time import perf_counter_ns

_FILE_NAME = "calls"
_ROW_COUNT = 1024
# The table is stored by column: three columns of bytes, then four of 64-bit words.
_TABLE_BYTES = _ROW_COUNT * (3 + 4 * 8)
_ACTIVE = b"\x01"


class CallTable:
    """Holds a row for each instance that publishes its calls. The oldest row is reused first.

    Times are `perf_counter_ns` values, which are comparable between the processes of one machine.
    """

    def __init__(self, run_directory: str) -> None:
        """Map the table in `run_directory`, creating it if necessary. Raises OSError."""
        self._path = os.path.join(run_directory, _FILE_NAME)
        self._process_id = os.getpid()
        with open(self._path, "a+b") as file:
            file.write(bytes(max(_TABLE_BYTES - file.tell(), 0)))
            file.flush()
            self._mapping = mmap.mmap(file.fileno(), _TABLE_BYTES)
        view = memoryview(self._mapping)
        self._active_flags = view[:_ROW_COUNT]
        self.proxy_flags = view[_ROW_COUNT : 2 * _ROW_COUNT]
        self.delayed_flags = view[2 * _ROW_COUNT : 3 * _ROW_COUNT]  # until the row's next call
        words = view[3 * _ROW_COUNT :].cast("q")
        self._thread_keys = words[:_ROW_COUNT]
        self._start_times = words[_ROW_COUNT : 2 * _ROW_COUNT]
        self.end_times = words[2 * _ROW_COUNT : 3 * _ROW_COUNT]
        self.class_keys = words[3 * _ROW_COUNT :]

    def allocate_row(self, class_name: str) -> int:
        """Return the index of a row for an env of `class_name`. Raises OSError on a full disk."""
        # Appending is atomic, so the file's length is a counter that needs no lock.
        with open(self._path, "ab", buffering=0) as file:
            file.write(b"\0")
            row = file.tell() % _ROW_COUNT
        self.proxy_flags[row] = 0
        self.class_keys[row] = binascii.crc32(class_name.encode())
        return row

    def begin_call(self, row: int) -> None:
        """Mark `row` as in a call on the current thread."""
        self._thread_keys[row] = self._get_thread_key()
        self._start_times[row] = perf_counter_ns()
        self.delayed_flags[row] = 0
        self._active_flags[row] = 1

    def end_call(self, row: int, is_step: bool) -> None:
        """Mark the call of `row` as ended. `end_times` keeps that of the latest undelayed step."""
        if is_step and not self.delayed_flags[row]:
            self.end_times[row] = perf_counter_ns()
        self._active_flags[row] = 0

    def find_concurrent_calls(self) -> dict[int, int]:
        """Return the start time of each call in progress on another thread, by row."""
        start_times, thread_key = {}, self._get_thread_key()
        row = -1
        while (row := self._mapping.find(_ACTIVE, row + 1, _ROW_COUNT)) >= 0:
            if self._thread_keys[row] != thread_key:
                start_times[row] = self._start_times[row]
        return start_times

    def is_in_progress(self, row: int, start_time: int) -> bool:
        """Return whether the call that `row` began at `start_time` is still in progress."""
        return bool(self._active_flags[row]) and self._start_times[row] == start_time

    def _get_thread_key(self) -> int:
        return hash((self._process_id, threading.get_ident()))
