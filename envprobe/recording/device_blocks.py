"""Keeps the flags of batched calls on their GPU, and fetches those of many calls at once.

Reading a tensor makes the CPU wait for the GPU. Copying it on the GPU does not.
"""

from __future__ import annotations

import contextlib
import os
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from envprobe.families.support.arrays import is_on_device
from envprobe.families.support.results import Value
from envprobe.recording import session
from envprobe.runfolder import layout

CALLS_AT_ONCE = 256


class _Waiting(NamedTuple):
    write: Callable[..., None]
    values: list[Value]  # its arguments
    events: int


WAITING: list[_Waiting] = []
_lock = threading.RLock()


def forget_all() -> None:
    """Drop what waits, which after a fork is the parent's to write."""
    global _lock
    _lock = threading.RLock()
    WAITING.clear()


def must_wait(values: Sequence[Value]) -> bool:
    """True if a value is on a device, or if earlier calls wait, since the order has to be kept."""
    return bool(WAITING) or any(map(is_on_device, values))


def is_capturing(values: Sequence[Value]) -> bool:
    """True while a CUDA graph is captured. Such a call has no results yet."""
    is_cuda = any(getattr(each, "is_cuda", False) for each in values)
    return is_cuda and bool(sys.modules["torch"].cuda.is_current_stream_capturing())


def write_later(write: Callable[..., None], values: Sequence[Value], events: int) -> None:
    """Call `write` with the values, once they have been fetched."""
    current = session.require()
    current.before_stop = fetch
    layout.beat(current.control)
    with _lock:
        WAITING.append(_Waiting(write, [_copy(each) for each in values], events))
        _count_unfetched(events)
        if len(WAITING) >= CALLS_AT_ONCE:
            fetch()


def fetch() -> None:
    """Write all that waits. What cannot be fetched stays counted as such, for the report."""
    with _lock:
        calls, WAITING[:] = WAITING[:], []
        with contextlib.suppress(Exception):  # after one error on a GPU, every use of it fails
            _move_to_cpu([call.values for call in calls])
            for call in calls:
                call.write(*call.values)
                _count_unfetched(-call.events)


def _copy(value: Value) -> Value:
    """An env may write its next step into the same tensors."""
    if hasattr(value, "detach"):
        return value.detach().clone()
    return value.copy() if hasattr(value, "copy") else value


def _move_to_cpu(value_lists: list[list[Value]]) -> None:
    """Replace each tensor in the lists, with one transfer for all that are alike."""
    alike: dict[tuple[Value, ...], list[tuple[list[Value], int]]] = defaultdict(list)
    for values in value_lists:
        for index, value in enumerate(values):
            if is_on_device(value):
                alike[value.device, value.dtype, value.shape].append((values, index))
    for (device, _, _), places in alike.items():
        torch = sys.modules["torch"]
        if device.type == "cuda":  # the copies may have been made on another stream
            torch.cuda.synchronize(device)
        fetched = torch.stack([values[index] for values, index in places]).cpu()
        for (values, index), value in zip(places, fetched, strict=True):
            values[index] = value


def _count_unfetched(events: int) -> None:
    control, slot = session.require().control, layout.UNFETCHED + os.getpid() % layout.PROCESS_SLOTS
    control[slot] = (control[slot] + events) % 2**32
