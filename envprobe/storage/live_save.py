"""Keeps the trace file of a run up to date while the run goes on."""

from __future__ import annotations

import io
import os
import zipfile
from collections.abc import Iterable

from envprobe.model.errors import EnvprobeError
from envprobe.model.trace import EventChunk, Run
from envprobe.storage import atomic, tracefile
from envprobe.storage.archive import DOCUMENT_NAME
from envprobe.storage.growing_file import GrowingFile

_MOST_WAITING_BYTES = 2**28  # in memory, for a disk that may have room again


def check_path(path: str) -> None:
    """Raise EnvprobeError for what cannot be written in place."""
    if atomic.is_device_or_pipe(path):
        raise EnvprobeError(
            f"`run` keeps {path} up to date, so it must be a file. Give --save one."
        )


class LiveSave:
    """No method raises. While the file is behind the run, `problem` says why."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._file: GrowingFile | None = None
        self._waiting: dict[str, bytes] = {}  # chunks that are final, and not yet written
        self._chunks = 0  # that are final
        self._has_given_up = False
        self.problem: str | None = None

    def add(self, chunk: EventChunk) -> None:
        """Take the next chunk that is final."""
        if self._has_given_up:
            return
        self._chunks += 1
        self._waiting[tracefile.chunk_name(self._chunks)] = tracefile.packed(chunk)
        if self.problem and sum(map(len, self._waiting.values())) > _MOST_WAITING_BYTES:
            self._has_given_up, self._waiting = True, {}

    def write(self, run: Run, newest: Iterable[EventChunk], is_last: bool) -> None:
        """Bring the file up to this run, whose events after the final chunks are `newest`."""
        if self._has_given_up:
            return
        try:
            self._write(run, list(newest), is_last)
        except ValueError as reason:
            self._has_given_up, self._waiting = True, {}
            self.problem = f"{self._path} could not hold the whole run: {reason}."
        except OSError as error:
            self.problem = (
                f"{self._path} could not be kept up to date: {error.strerror or error}. Free some "
                "space, or save elsewhere."
            )
        else:
            self._waiting, self.problem = {}, None

    def _write(self, run: Run, newest: list[EventChunk], is_last: bool) -> None:
        if self._file is not None:
            self._write_to(self._file, run, newest, is_last)
            return
        path = os.path.realpath(self._path)
        with atomic.temporary_path(path) as temporary, open(temporary, "xb", buffering=0) as new:
            file = GrowingFile(new)
            self._write_to(file, run, newest, is_last)
        # It was closed, since Windows renames no open file.
        file.file, self._file = open(path, "r+b", buffering=0), file  # noqa: SIM115

    def _write_to(
        self, file: GrowingFile, run: Run, newest: list[EventChunk], is_last: bool
    ) -> None:
        first = self._chunks + 1 if is_last else 1
        members = {
            tracefile.chunk_name(number): tracefile.packed(chunk)
            for number, chunk in enumerate(newest, first)
        }
        if is_last:
            chunks = self._chunks + len(newest)
            document = tracefile.encode_document(
                run, format_version=tracefile.FINISHED_FORMAT, chunks=chunks
            )
            file.finish(self._waiting | members, DOCUMENT_NAME, *document)
            return
        document = tracefile.encode_document(
            run,
            format_version=tracefile.FORMAT_VERSION,
            chunks=len(newest),
            earlier_chunks=file.spans_for(self._waiting),
        )
        state = io.BytesIO()
        with zipfile.ZipFile(state, "w") as archive:
            for name, content in members.items():
                archive.writestr(zipfile.ZipInfo(name), content)
            archive.writestr(zipfile.ZipInfo(DOCUMENT_NAME), document.text, document.compression, 1)
        file.update(self._waiting, state.getvalue())
