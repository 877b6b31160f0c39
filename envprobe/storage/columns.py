"""Packs a run of events column by column, and unpacks only the columns that are asked for.

A packed chunk is a header, then one zlib stream for each column. A stream holds byte planes: the
lowest byte of every value, then the next byte of every value, and so on. That compresses far better
than whole numbers do. High planes that are all zero are left out.
"""

from __future__ import annotations

import os
import struct
import tempfile
import weakref
import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import IO, NamedTuple

import numpy as np

MOST_EVENTS = 2**19  # in one chunk
LARGEST_CHUNK_BYTES = MOST_EVENTS * 32  # an event takes 26 bytes before it is compressed
# The order is part of the format.
DTYPES: dict[str, np.dtype[np.generic]] = {
    "instance": np.dtype("<u4"),
    "iteration": np.dtype("<u4"),
    "flags": np.dtype("<u2"),
    "detail": np.dtype("<u4"),
    "reward": np.dtype("<f4"),
    "seed": np.dtype("<i8"),
}

# The header is the number of events, then for each column its planes and the size of its stream.
EVENT_COUNT = struct.Struct("<I")
_COLUMN_HEADER = struct.Struct("<BI")
_HEADER_BYTES = EVENT_COUNT.size + len(DTYPES) * _COLUMN_HEADER.size
_SPOOL_MEMORY_BYTES = 2**24
_SAMPLE_BYTES = 2**13


class DamagedChunk(ValueError):
    """The bytes are not a chunk that `pack` wrote."""


class _PackedColumn(NamedTuple):
    planes: int
    stream: bytes | memoryview


def pack(columns: Mapping[str, np.ndarray]) -> bytes:
    """Pack at most MOST_EVENTS events, given as an array for each name in DTYPES."""
    packed = [_pack_column(columns[name], dtype) for name, dtype in DTYPES.items()]
    headers = [_COLUMN_HEADER.pack(column.planes, len(column.stream)) for column in packed]
    streams = [column.stream for column in packed]
    return b"".join([EVENT_COUNT.pack(len(columns["flags"])), *headers, *streams])


def _pack_column(values: np.ndarray, dtype: np.dtype[np.generic]) -> _PackedColumn:
    column = np.ascontiguousarray(values, dtype)
    used_bits = int(np.bitwise_or.reduce(column.view(f"<u{dtype.itemsize}")))
    used_bytes = (used_bits.bit_length() + 7) // 8
    if used_bytes == 0:
        return _PackedColumn(0, b"")
    bytes_by_value = column.view(np.uint8).reshape(len(column), dtype.itemsize)
    planes = bytes_by_value[:, :used_bytes].T
    return _PackedColumn(used_bytes, _compress(planes.tobytes()))


def _compress(content: bytes) -> bytes:
    """Looking for repeats takes much of the time, and finds none in noisy rewards."""
    sample = content[:_SAMPLE_BYTES]
    has_repeats = len(zlib.compress(sample, zlib.Z_BEST_SPEED)) < len(sample)
    strategy = zlib.Z_DEFAULT_STRATEGY if has_repeats else zlib.Z_RLE
    compressor = zlib.compressobj(zlib.Z_BEST_SPEED, strategy=strategy)
    return compressor.compress(content) + compressor.flush()


class Chunk:
    """An EventChunk over packed bytes. A column is unpacked when it is first asked for."""

    def __init__(self, packed: bytes) -> None:
        if len(packed) < _HEADER_BYTES:
            raise DamagedChunk("a chunk of events is cut short")
        self.packed = packed
        self._count: int = EVENT_COUNT.unpack_from(packed)[0]
        if not 0 < self._count <= MOST_EVENTS:
            raise DamagedChunk("a chunk of events has an impossible size")

        self._packed_columns: dict[str, _PackedColumn] = {}
        self._unpacked_columns: dict[str, np.ndarray] = {}
        headers = _COLUMN_HEADER.iter_unpack(packed[EVENT_COUNT.size : _HEADER_BYTES])
        start = _HEADER_BYTES
        for name, (planes, size) in zip(DTYPES, headers, strict=True):
            stream = memoryview(packed)[start : start + size]
            self._packed_columns[name] = _PackedColumn(planes, stream)
            start += size

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._unpacked_columns:
            self._unpacked_columns[name] = self._unpack(name)
        return self._unpacked_columns[name]

    def _unpack(self, name: str) -> np.ndarray:
        column = self._packed_columns[name]
        dtype = DTYPES[name]
        if column.planes > dtype.itemsize:
            raise DamagedChunk(f"the {name} column is too wide")
        content = _decompress(column.stream, column.planes * self._count)
        if content is None:
            raise DamagedChunk(f"the {name} column is damaged")
        planes = np.frombuffer(content, np.uint8).reshape(column.planes, self._count)
        bytes_by_value = np.zeros((self._count, dtype.itemsize), np.uint8)
        for index, plane in enumerate(planes):
            bytes_by_value[:, index] = plane
        return bytes_by_value.view(dtype).reshape(self._count)


def _decompress(stream: bytes | memoryview, size: int) -> bytes | None:
    """The first `size` bytes that the stream holds, or None if it does not hold so many."""
    if size == 0:  # which zlib would take for no limit
        return b""
    try:
        content = zlib.decompressobj().decompress(stream, size)
    except zlib.error:
        return None
    return content if len(content) == size else None


class Unpacked:
    """An EventChunk over arrays, of the types in DTYPES."""

    def __init__(self, columns: dict[str, np.ndarray]) -> None:
        self.columns = columns

    def __len__(self) -> int:
        return len(self.columns["flags"])

    def __getitem__(self, name: str) -> np.ndarray:
        return self.columns[name]


def as_chunks(parts: Sequence[Mapping[str, np.ndarray]]) -> list[Unpacked]:
    """The events of all parts, each an array for each name in DTYPES, in the fewest chunks."""
    count = sum(len(part["flags"]) for part in parts)
    if count == 0:
        return []
    joined = {
        name: np.concatenate([part[name] for part in parts], dtype=dtype, casting="unsafe")
        for name, dtype in DTYPES.items()
    }
    return [
        Unpacked({name: column[start : start + MOST_EVENTS] for name, column in joined.items()})
        for start in range(0, count, MOST_EVENTS)
    ]


class _FileSpan(NamedTuple):
    start: int
    size: int


class Spool:
    """Collects events as packed chunks, which can then be read any number of times.

    After the first 16 MiB, chunks go to a temporary file, so memory stays flat in a long run.
    """

    def __init__(self) -> None:
        self._chunks: list[bytes | _FileSpan] = []
        self._packed_bytes = 0
        self._file: IO[bytes] | None = None
        self._pending: list[Mapping[str, np.ndarray]] = []  # events that are not packed yet
        self._pending_events = 0

    def add(self, columns: Mapping[str, np.ndarray]) -> None:
        """Append events, given as an array for each name in DTYPES."""
        self._pending.append(columns)
        self._pending_events += len(columns["flags"])
        if self._pending_events >= MOST_EVENTS:
            self._pack_pending()

    def __iter__(self) -> Iterator[Chunk]:
        self._pack_pending()
        for chunk in self._chunks:
            yield Chunk(chunk if isinstance(chunk, bytes) else self._read(chunk))

    def _pack_pending(self) -> None:
        chunks = as_chunks(self._pending)
        self._pending = []
        self._pending_events = 0
        for chunk in chunks:
            self._store(pack(chunk.columns))

    def _store(self, packed: bytes) -> None:
        self._packed_bytes += len(packed)
        span = self._write(packed) if self._packed_bytes > _SPOOL_MEMORY_BYTES else None
        self._chunks.append(packed if span is None else span)

    def _write(self, packed: bytes) -> _FileSpan | None:
        """Append to the file. None on a full disk, where using memory beats having no report."""
        try:
            if self._file is None:
                self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            start = self._file.seek(0, os.SEEK_END)
            written = self._file.write(packed)
        except OSError:
            return None
        return _FileSpan(start, written) if written == len(packed) else None

    def _read(self, span: _FileSpan) -> bytes:
        assert self._file is not None
        self._file.seek(span.start)
        return self._file.read(span.size)
