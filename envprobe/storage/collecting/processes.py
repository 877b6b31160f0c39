"""Reads the messages that each recording process wrote."""

from __future__ import annotations

import contextlib
import glob
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, BinaryIO, TypeVar

import numpy as np

from envprobe.model import messages
from envprobe.model.messages import Message
from envprobe.runfolder import layout
from envprobe.storage.collecting import log_files, raw_events

MessageT = TypeVar("MessageT", bound=Message)


@dataclass
class Process:
    """One process's messages, and what its own numbers stand for in the Run."""

    stem: str  # the path of its files, without their endings
    is_copied: bool = True  # see log_files.open_log
    with_events: set[int] | None = None  # the numbers of its single envs that have at least one
    instances: dict[int, int] = field(default_factory=dict)  # indexes into Run.instances
    origins: dict[int, int] = field(default_factory=dict)  # indexes into Run.origins
    # The numbers that turned out to be inside another instance: in any object, or in an adapter.
    inner: set[int] = field(default_factory=set)
    adapted: set[int] = field(default_factory=set)
    _by_kind: dict[type, list[Any]] = field(default_factory=dict)
    _bytes_read: int = 0  # of its messages

    @property
    def pid(self) -> int:
        """Its process id, on its own node."""
        return int(self.stem.rpartition("-")[2])

    def open_log(self, ending: str) -> BinaryIO:
        """Its records or its blocks."""
        return log_files.open_log(self.stem + ending, self.is_copied)

    def numbers_with_events(self) -> set[int]:
        """`with_events`, which is read from its records unless it has been filled in."""
        if self.with_events is None:
            self.with_events = set()
            with self.open_log(layout.RECORDS) as file:
                for columns in raw_events.read_records(file):
                    self.with_events.update(np.unique(columns["number"]).tolist())
        return self.with_events

    def sent(self, kind: type[MessageT]) -> list[MessageT]:
        """Its messages of one kind, in order."""
        return self._by_kind.get(kind, [])

    def read_messages(self) -> None:
        """Take in those that it has sent since the last time."""
        with contextlib.suppress(FileNotFoundError), open(f"{self.stem}.messages", "rb") as file:
            file.seek(self._bytes_read)
            for line in file:
                if not line.endswith(b"\n"):  # the rest may follow
                    return
                self._bytes_read += len(line)
                with contextlib.suppress(ValueError):  # cut short by a full disk
                    message = messages.from_line(line)
                    self._by_kind.setdefault(type(message), []).append(message)


def stems_in(folder: str) -> list[str]:
    """Those of the processes that wrote into the folder, in the order in which they started."""
    paths = glob.glob(os.path.join(glob.escape(folder), "[0-9]*-*.*"))
    return sorted({os.path.splitext(path.removesuffix(layout.RING))[0] for path in paths})


def read_all(folder: str, is_copied: bool = True) -> list[Process]:
    """Those processes, with their messages."""
    found = [Process(stem, is_copied) for stem in stems_in(folder)]
    for process in found:
        process.read_messages()
    return found


def sent_by_any(processes: Iterable[Process], kind: type[MessageT]) -> list[MessageT]:
    """The messages of one kind, process by process."""
    return [message for process in processes for message in process.sent(kind)]
