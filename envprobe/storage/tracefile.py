"""Saves and loads .envprobe files: a zip of one JSON document and chunks of events."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import os
import zipfile
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

import numpy as np

from envprobe.model import flags
from envprobe.model.decode import decode
from envprobe.model.errors import EnvprobeError
from envprobe.model.trace import EventChunk, Run, Trace
from envprobe.storage import atomic, columns, limits
from envprobe.storage.archive import (
    DAMAGE_ERRORS,
    DOCUMENT_NAME,
    EVENTS_FOLDER,
    damaged,
    open_archive,
    read_member,
)
from envprobe.storage.growing_file import Span

FINISHED_FORMAT = 1
FORMAT_VERSION = 2  # the newest: that of a file which `run` has not finished
_FIRST_UNKNOWN_FLAG = flags.BETWEEN << 1


class Document(NamedTuple):
    """The JSON document of a trace file."""

    text: bytes
    compression: int  # the zip method with which `load` accepts it


def save(trace: Trace, path: str) -> None:
    """Write a trace file. If that fails, the file that was at `path` is left as it was."""
    chunk_count = 0
    with atomic.replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for chunk in trace.events:
            chunk_count += 1
            # A bare ZipInfo has a fixed date, so one run always gives the same bytes.
            archive.writestr(zipfile.ZipInfo(chunk_name(chunk_count)), packed(chunk))
        try:
            document = encode_document(
                trace.run, format_version=FINISHED_FORMAT, chunks=chunk_count
            )
        except ValueError as reason:
            raise EnvprobeError(f"Cannot write {path}: {reason}. Lower --iterations.") from None
        archive.writestr(zipfile.ZipInfo(DOCUMENT_NAME), document.text, document.compression)


def encode_document(run: Run, **fields: object) -> Document:
    """Encode `run` and the top-level `fields`. Raises ValueError if `load` would refuse them."""
    text = json.dumps({**fields, "run": run}, separators=(",", ":"), default=_get_fields).encode()
    try:
        limits.check_list_lengths(run, stored_bytes=0)
        limits.check_document_size(text, stored_bytes=0)
    except ValueError:
        limits.check_list_lengths(run, stored_bytes=len(text))
        return Document(text, zipfile.ZIP_STORED)
    return Document(text, zipfile.ZIP_DEFLATED)


def _get_fields(record: object) -> dict[str, object]:
    """Return `vars(record)`. Unlike that builtin, it lets other threads run during a long dump."""
    return vars(record)


def load(path: str) -> Trace:
    """Open a trace file. Its events are read, and checked, each time they are iterated over."""
    try:
        return _load_archive(path, *open_archive(path))
    except DAMAGE_ERRORS as error:
        raise damaged(path, error) from None
    except MemoryError:
        raise EnvprobeError(
            f"{path} is too large for the available memory. Open it on a machine with more."
        ) from None


def _load_archive(path: str, archive: zipfile.ZipFile, file: BinaryIO) -> Trace:
    # The zip's directory may claim any size.
    file_bytes = os.fstat(file.fileno()).st_size
    stored_bytes = min(archive.getinfo(DOCUMENT_NAME).compress_size, file_bytes)
    document = _read_document(archive, path, stored_bytes)
    run = decode(Run, document.get("run"))
    limits.check_list_lengths(run, stored_bytes)
    limits.check_consistency(run)
    limits.bound_free_values(run)
    earlier = decode(_EarlierChunks, document).earlier_chunks
    events = _SavedEvents(path, archive, _whole_number(document, "chunks"), run, file, earlier)
    _check_chunks(events, file_bytes)
    return Trace(run, events)


@contextlib.contextmanager
def errors_as_corrupt_file(*traces: Trace) -> Iterator[None]:
    """Report an unexpected error as damage to the files that these traces were loaded from.

    A file's free-form values can be anything. If no trace came from a file, the error is ours.
    """
    try:
        yield
    except (EnvprobeError, BrokenPipeError):
        raise
    except Exception as error:
        paths = [each.events.path for each in traces if isinstance(each.events, _SavedEvents)]
        if not paths:
            raise
        reason = f"it holds a value that makes no sense: {type(error).__name__}: {error}"
        raise damaged(" or ".join(paths), reason) from None


def chunk_name(number: int) -> str:
    """The name of a chunk's member. They are numbered from 1."""
    return f"{EVENTS_FOLDER}{number}"


def _chunk_names(chunk_count: int) -> list[str]:
    return [chunk_name(number) for number in range(1, chunk_count + 1)]


def packed(chunk: EventChunk) -> bytes:
    """The content of a chunk's member."""
    if isinstance(chunk, columns.Chunk):
        return chunk.packed
    return columns.pack({name: chunk[name] for name in columns.DTYPES})


def _read_document(archive: zipfile.ZipFile, path: str, stored_bytes: int) -> dict[str, object]:
    """The JSON document, if it is of a format that this release can read."""
    text = read_member(archive, DOCUMENT_NAME, limits.get_max_document_bytes(stored_bytes))
    parsed = limits.parse_document(text, stored_bytes)
    document = parsed if isinstance(parsed, dict) else {}
    version = _whole_number(document, "format_version")
    if version > FORMAT_VERSION:
        raise EnvprobeError(
            f"{path} has trace format {version}, and this envprobe reads formats up to "
            f"{FORMAT_VERSION}. Upgrade envprobe to open it."
        )
    return document


def _whole_number(document: dict[str, object], key: str) -> int:
    value = document.get(key)
    if type(value) is not int or value < 0:
        raise ValueError(f"{key} is not a whole number")
    return value


def _check_chunks(events: _SavedEvents, file_bytes: int) -> None:
    """Check that the chunks are those listed, and that together they fit in `file_bytes`."""
    archive, chunk_count = events.archive, events.chunk_count
    sizes = {
        member.filename: member.file_size
        for member in archive.infolist()
        if member.filename.startswith(EVENTS_FOLDER)
    }
    if len(sizes) != chunk_count or sizes.keys() != set(_chunk_names(chunk_count)):
        raise ValueError("its chunks of events are not those that it lists")
    # They are packed already, so the file holds them as they are.
    largest = max(sum(sizes.values()), sum(abs(span.size) for span in events.earlier))
    if largest > file_bytes:
        raise ValueError("its chunks of events are larger than the file")


@dataclasses.dataclass
class _EarlierChunks:
    """In an unfinished file, those that lie outside its state."""

    earlier_chunks: list[Span] = dataclasses.field(default_factory=list)


@dataclasses.dataclass
class _SavedEvents:
    """The chunks of a trace file, read one at a time."""

    path: str
    archive: zipfile.ZipFile
    chunk_count: int
    run: Run
    file: BinaryIO
    earlier: list[Span]

    def __iter__(self) -> Iterator[columns.Chunk]:
        places: list[Span | str] = [*self.earlier, *_chunk_names(self.chunk_count)]
        for place in places:
            try:
                chunk = columns.Chunk(self._read(place))
                _check_events(chunk, self.run)
            except DAMAGE_ERRORS as error:
                raise damaged(self.path, error) from None
            yield chunk

    def _read(self, place: Span | str) -> bytes:
        if isinstance(place, str):
            return read_member(self.archive, place, columns.LARGEST_CHUNK_BYTES)
        content = place.read(self.file) if place.size <= columns.LARGEST_CHUNK_BYTES else None
        if content is None:
            raise ValueError("a chunk of events is not as it was written")
        return content


def _check_events(chunk: columns.Chunk, run: Run) -> None:
    """Check that each event is one call, and refers only to what the run holds."""
    call = chunk["flags"] & (flags.RESET | flags.STEP)
    if np.any((call != flags.RESET) & (call != flags.STEP)):
        raise ValueError("an event is neither a reset nor a step")
    has_origin = (chunk["flags"] & (flags.RESET | flags.NESTED)) != 0
    if (
        chunk["instance"].max() >= len(run.instances)
        or chunk["iteration"].max() > len(run.iterations)
        or chunk["flags"].max() >= _FIRST_UNKNOWN_FLAG
        or np.any(chunk["detail"][has_origin] >= len(run.origins))
    ):
        raise ValueError("an event refers to something that the trace does not hold")
