"""Reads the events of single envs from a process's file: see runfolder/layout.py."""

from __future__ import annotations

from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from envprobe.model import flags
from envprobe.runfolder import layout

Columns = dict[str, np.ndarray]  # number, phase, flags, detail, reward, seed

# The first word is a step's reward or a reset's seed, and the flags are the head's last byte.
RECORD = np.dtype(
    {
        "names": ["reward", "seed", "detail", "number_high_bits", "head", "flags"],
        "formats": ["<f8", "<i8", "<u4", "<u4", "<i8", "u1"],
        "offsets": [0, 0, 8, 12, 16, 23],
        "itemsize": layout.RECORD_BYTES,
    }
)
_RECORDS_AT_ONCE = 2**16


def read_records(file: BinaryIO) -> Iterator[Columns]:
    """The events of single envs."""
    while content := file.read(_RECORDS_AT_ONCE * layout.RECORD_BYTES):
        records = np.frombuffer(content, RECORD, len(content) // layout.RECORD_BYTES)
        if not records["flags"].all():  # some were never written, or not to their end
            records = records[records["flags"] != 0]
        is_reset = records["flags"] & flags.RESET != 0
        with np.errstate(over="ignore", invalid="ignore"):
            reward = np.where(is_reset, 0, records["reward"]).astype(np.float32)
        number = records["head"] % 2**layout.PHASE_IN_HEAD
        if records["number_high_bits"].any():
            number |= records["number_high_bits"].astype(np.int64) << layout.PHASE_IN_HEAD
        yield {
            "number": number,
            "phase": (records["head"] >> layout.PHASE_IN_HEAD).astype(np.uint32),
            "flags": records["flags"],
            "detail": records["detail"],
            "reward": reward,
            "seed": np.where(is_reset, records["seed"], 0),
        }
