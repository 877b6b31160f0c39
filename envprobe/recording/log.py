"""The event logs of this process."""

from __future__ import annotations

import struct
import threading
from collections.abc import Iterable
from typing import Any

from envprobe.model import flags
from envprobe.recording.free_threading import IS_FREE_THREADED
from envprobe.recording.session import Session
from envprobe.runfolder import layout
from envprobe.runfolder.rings import RingWriter

_WORD: Any = "N" if struct.calcsize("N") == 8 else "Q"  # CPython stores a size_t faster
_WAIT_WORTH_A_NOTE = 1.0  # seconds
# A record's head holds the instance numbers below this. The higher bits of any other go into the
# upper half of the detail word, which only `EventLog.write` fills.
HEAD_NUMBER_LIMIT = 1 << layout.PHASE_IN_HEAD


class Window:
    """Free records, with a view for each of their words. Past the end, a view raises IndexError.

    With a GIL, threads share it without a lock, since `slot = w.last = w.last + 1` is atomic.
    On a free-threaded build, a writer holds `EventLog.lock` until its record is complete.
    """

    __slots__ = ("details", "heads", "last", "rewards", "seeds")

    def __init__(self, records: memoryview) -> None:
        words = records.cast(_WORD)
        self.rewards: Any = records.cast("d")[::3]
        self.seeds, self.details, self.heads = words[::3], words[1::3], words[2::3]
        self.last = -1


class EventLog:
    """One record for each call on a single env. The fast path writes into `window` itself."""

    __slots__ = (
        "_records",
        "_ring",
        "_session",
        "_unused",
        "blocks",
        "is_sample_due",
        "lock",
        "other_events",
        "phase_words",
        "records_to_sample",
        "window",
    )
    phase_words: memoryview  # those of the session's Phases

    def open(self, session: Session) -> None:
        """Start new files, for a new session or a new process."""
        self._session, self._ring = session, session.new_ring(layout.RECORDS)
        session.phases.keep_up_to_date(self)
        self.blocks = BlockLog(session)
        self._unused = memoryview(b"")  # of the latest segment
        self.window = Window(self._unused)
        self.lock = threading.RLock()
        self._records = 0  # in all windows so far
        self.other_events = 0  # all but counted steps
        # Where calls are sampled, a window has so many records, and its end makes a sample due.
        self.records_to_sample = 1 if session.only_watches else None
        self.is_sample_due = False

    def write(self, number: int, bits: int, value: float = 0, detail: int = 0) -> int:
        """Write one event, and return its phase. `value` is a step's reward or a reset's seed."""
        is_step = bits & (flags.STEP | flags.UNCOUNTED) == flags.STEP
        phase = self._session.phases.current()
        if is_step:
            self.phase_words[layout.STEPPED_PHASE] = phase
        if number >= HEAD_NUMBER_LIMIT:
            high_bits, number = divmod(number, HEAD_NUMBER_LIMIT)
            detail |= high_bits << 32
        while True:
            window = self.window
            slot = window.last = window.last + 1
            if slot < len(window.heads):
                break
            if not self._advance(window, is_step):
                self._session.count_dropped(1)
                return phase
        if bits & flags.STEP:
            window.rewards[slot] = value
        else:
            window.seeds[slot] = int(value)
        window.details[slot] = detail
        window.heads[slot] = layout.head(number, phase, bits)
        if not is_step:
            self.other_events += 1
        return phase

    def write_values(self, number: int, bits: int, values: Iterable[float]) -> None:
        """Write a record that is no event for each of the values."""
        if number >= HEAD_NUMBER_LIMIT:
            for value in values:
                self.write(number, bits, value)
            return
        window = self.window
        head = layout.head(number, self.phase_words[layout.PHASE], bits)
        for value in values:
            slot = window.last = window.last + 1
            if slot < len(window.heads):
                window.rewards[slot] = value
                window.heads[slot] = head
                self.other_events += 1
            else:
                self.write(number, bits, value)

    def _advance(self, used_up: Window, is_step: bool) -> bool:
        """Open the next window. It ends at the step limit, so that no step has to check that."""
        with self.lock:
            if self.window is not used_up:
                return True
            allowed = self._session.job.max_steps - (self._records - self.other_events)
            if allowed <= 0 and is_step:
                self._session.stop("step_limit")
            if not self._unused:
                segment = self._ring.take_segment()
                _note_long_wait(self._ring, self._session)
                if segment is None:
                    return False
                self._unused = segment
            if self.records_to_sample:
                allowed, self.is_sample_due = self.records_to_sample, True
            size = min(max(allowed, 1) * layout.RECORD_BYTES, len(self._unused))
            records, self._unused = self._unused[:size], self._unused[size:]
            self._records += size // layout.RECORD_BYTES
            self.window = Window(records)
            return True


class LockingEventLog(EventLog):
    """The EventLog of a free-threaded build."""

    __slots__ = ()

    def write(self, number: int, bits: int, value: float = 0, detail: int = 0) -> int:
        with self.lock:
            return super().write(number, bits, value, detail)

    def write_values(self, number: int, bits: int, values: Iterable[float]) -> None:
        with self.lock:
            super().write_values(number, bits, values)


class BlockLog:
    """One block for all lanes of a batched call."""

    def __init__(self, session: Session) -> None:
        self._session, self._ring = session, session.new_ring(layout.BLOCKS)
        self._lock = threading.Lock()

    def append(self, block: bytes, lanes: int) -> None:
        """Write a block of so many lanes."""
        self.append_parts((block,), len(block), lanes)

    def append_parts(self, parts: Iterable[Any], size: int, lanes: int) -> None:
        """The same for a block in parts, which have `size` bytes in all."""
        with self._lock:
            if not self._ring.append_parts(parts, size):
                self._session.count_dropped(lanes)
            if self._ring.waited_seconds:
                _note_long_wait(self._ring, self._session)


def _note_long_wait(ring: RingWriter, session: Session) -> None:
    if ring.waited_seconds > _WAIT_WORTH_A_NOTE and session.only_watches:
        session.add_note("The program made events faster than envprobe took them, and had to wait.")


LOG = LockingEventLog() if IS_FREE_THREADED else EventLog()
