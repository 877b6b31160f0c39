"""Reads the blocks of batched envs from a process's file: see runfolder/layout.py."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from envprobe.model import flags
from envprobe.runfolder import layout

_LANE_STEPS_AT_ONCE = 2**17
_MOST_BLOCKS_AT_ONCE = 512
_HEADER_WORDS = ("first", "lanes", "phase", "detail")
_STEP = [("reward", "<f4"), ("terminated", "?"), ("truncated", "?")]
_BODIES = {
    flags.RESET: [("seed", "<i8"), ("state", "u1")],
    flags.STEP: _STEP,
    layout.SOME_LANES: [("lane", "<u4"), *_STEP, ("restarts", "?")],
}


def read(file: BinaryIO) -> Iterator[np.ndarray]:
    """The finished blocks, as arrays: each of one reset, or of many like steps of one env."""
    while (blocks := _next_blocks(file)) is not None:
        yield blocks


def lanes_reached(blocks: np.ndarray) -> int:
    """How many lanes the env has at least. A step of some lanes does not say how many in all."""
    is_of_some = blocks["kind"][0] == layout.SOME_LANES
    return int(blocks["lane"].max() + 1 if is_of_some else blocks["lanes"][0])


def _next_blocks(file: BinaryIO) -> np.ndarray | None:
    start = file.tell()
    header = file.read(layout.BLOCK_HEADER.size)
    if len(header) < layout.BLOCK_HEADER.size:
        return None
    first, lanes, _, _, kind = layout.BLOCK_HEADER.unpack(header)
    if not kind:
        return None
    most = 1
    if kind != flags.RESET:
        most = min(max(_LANE_STEPS_AT_ONCE // lanes, 1), _MOST_BLOCKS_AT_ONCE)
    block_type = _block_type(kind, lanes)
    file.seek(start)
    content = file.read(most * block_type.itemsize)
    blocks = np.frombuffer(content, block_type, len(content) // block_type.itemsize)
    is_alike = (blocks["first"] == first) & (blocks["kind"] == kind) & (blocks["lanes"] == lanes)
    if not is_alike.all():
        blocks = blocks[: is_alike.argmin()]
    file.seek(start + blocks.nbytes)
    return blocks if len(blocks) else None


@functools.lru_cache(maxsize=256)
def _block_type(kind: int, lanes: int) -> np.dtype[np.void]:
    header = [(name, "<u4") for name in _HEADER_WORDS] + [("kind", "u1")]
    return np.dtype([*header, *((name, dtype, (lanes,)) for name, dtype in _BODIES[kind])])
