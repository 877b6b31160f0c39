"""Persists a History, so that another process can restore the files if the supervisor is killed.

The file has one line of JSON for each entry, written before the change that it announces.
"""

from __future__ import annotations

import json
import os
from typing import BinaryIO, get_args

from envprobe.rollback.file_state import FileState
from envprobe.rollback.history import Entry, History

JOURNAL_FILE = "rollback-journal"
_ENTRY_TYPES = {entry_type.__name__: entry_type for entry_type in get_args(Entry)}


class Journal:
    """Applies entries to `history`, and buffers them until `flush` has written them."""

    def __init__(self) -> None:
        self.history = History()
        self._buffer = bytearray()
        self._file: BinaryIO | None = None

    @property
    def is_open(self) -> bool:
        """Whether `open` has succeeded."""
        return self._file is not None

    def open(self, directory: str) -> None:
        """Create the journal file in `directory`."""
        self._file = open(os.path.join(directory, JOURNAL_FILE), "ab", buffering=0)  # noqa: SIM115

    def close(self) -> None:
        """Close the journal file."""
        if self._file is not None:
            self._file.close()

    def append(self, entry: Entry) -> None:
        """Apply `entry`, and buffer it."""
        self.history.apply(entry)
        self._buffer += json.dumps([type(entry).__name__, *entry]).encode() + b"\n"

    def flush(self) -> None:
        """Write the buffered entries, if the file is open. After an OSError they stay buffered."""
        while self._file is not None and self._buffer:
            del self._buffer[: self._file.write(self._buffer)]


def read_history(directory: str) -> History:
    """Return the history of the journal in `directory`, or an empty one if there is none."""
    history = History()
    try:
        with open(os.path.join(directory, JOURNAL_FILE), "rb") as file:
            *lines, _incomplete_line = file.read().split(b"\n")
    except (FileNotFoundError, NotADirectoryError):
        return history
    for line in lines:
        try:
            name, *fields = json.loads(line)
        except ValueError:  # a power failure can leave a block of zeros
            break
        entry = _ENTRY_TYPES[name](*fields)
        if "state" in entry._fields:
            entry = entry._replace(state=FileState(*entry.state))
        history.apply(entry)
    return history
