"""Reads the folder of a run that goes on, in memory that does not grow with its events.

A later message can change what an event means, as when the object around an env turns out to be an
env too. So the newest events stay as they were written, and each snapshot translates them anew. The
older ones are settled: translated for good, and handed on in chunks.
"""

from __future__ import annotations

import copy
import dataclasses
import io
import os
from collections import deque
from collections.abc import Iterator

import numpy as np

from envprobe.model import messages
from envprobe.model.trace import EnvType, Evidence, Run
from envprobe.runfolder import files, layout, rings
from envprobe.storage import columns
from envprobe.storage.collecting import (
    describing,
    envs,
    log_files,
    processes,
    raw_blocks,
    raw_events,
    trainers,
)
from envprobe.storage.collecting.autoresets import Autoresets
from envprobe.storage.collecting.processes import Process, sent_by_any
from envprobe.storage.collecting.raw_events import Columns
from envprobe.storage.collecting.translating import Piece, Translator

# Once twice so many events or pieces are unsettled, the oldest are settled.
_NEWEST_EVENTS = 2**17
_NEWEST_PIECES = 256
_SMALL_PIECE = 2**13  # records; later ones of its process are added to it
_CHUNK_EVENTS = 2**18


class LiveCollector:
    """`start` has what is known of the run before it begins."""

    def __init__(self, folder: str, start: Run) -> None:
        self._folder, self._start = folder, start
        self._control = files.map_control(folder)
        self._rings = rings.FolderReader(folder)
        self._processes: dict[str, Process] = {}
        self._autoresets = Autoresets()
        self._newest: deque[Piece] = deque()
        self._newest_events = 0
        self._due: list[Piece] = []  # older than those, and the next to be settled
        self._small_pieces: dict[str, Columns] = {}  # by process
        # What the settled events refer to.
        self._translator = Translator()
        self._numbering = trainers.Numbering(has_trainer=False)
        self._settled_run = Run()
        self._indexes: envs.Indexes = {}
        self._unchunked: list[Columns] = []
        self._types_as_announced: list[EnvType] = []  # before an autoreset mode was worked out

    @property
    def processes(self) -> list[Process]:
        """In the order in which they started."""
        return [self._processes[stem] for stem in sorted(self._processes)]

    def read(self, is_last: bool = False) -> bool:
        """Empty the rings. False if they held nothing."""
        taken = self._rings.take(is_last)
        for name, content in taken.items():
            stem, ending = os.path.splitext(os.path.join(self._folder, name))
            add = self._add_records if ending == layout.RECORDS else self._add_blocks
            add(self._process(stem), io.BytesIO(content))
            if self._control[layout.KEEPS_LOGS]:
                log_files.append(self._folder, name, content)
        log_files.end_round(self._control)
        return bool(taken)

    def settle(self) -> Iterator[tuple[Run, columns.Unpacked]]:
        """The chunks that are final by now, each with a Run that has all that it refers to."""
        # They wait for one more round, since a small piece may have been added to just now.
        due, self._due = self._due, self._take_oldest()
        if not due:
            return
        self._read_messages()
        run = self._describe_for_good(due)
        for piece in due:
            self._unchunked.append(self._translator.translate(piece))
            if sum(len(each["flags"]) for each in self._unchunked) >= _CHUNK_EVENTS:
                if self._translator.last_iteration > len(run.iterations) or not run.iterations:
                    self._add_iterations(run, self._translator)
                chunks, self._unchunked = columns.as_chunks(self._unchunked), []
                yield from ((run, chunk) for chunk in chunks)
        self._unchunked = [each.columns for each in columns.as_chunks(self._unchunked)]

    def snapshot(self) -> tuple[Run, list[columns.Unpacked]]:
        """The run so far, and those of its events that `settle` has not given."""
        translator = self._translator.copy()
        self._read_messages()
        run = self._describe(dict(self._indexes), translator)
        unsettled = map(translator.translate, [*self._due, *self._newest])
        chunks = columns.as_chunks([*self._unchunked, *unsettled])
        self._add_iterations(run, translator)
        translator.add_to(run)
        run.evidence = [_with_iteration(each, run) for each in run.evidence]
        describing.add_gaps(run, self._control)
        return run, chunks

    def _process(self, stem: str) -> Process:
        if stem not in self._processes:
            self._processes[stem] = Process(stem, with_events=set())
        return self._processes[stem]

    def _add_records(self, process: Process, file: io.BytesIO) -> None:
        for records in raw_events.read_records(file):
            if not len(numbers := records["number"]):
                continue
            process.numbers_with_events().update(Piece(process, records).numbers())
            self._newest_events += len(numbers)
            small = self._small_pieces.pop(process.stem, None)
            if small is None:
                small = {name: column.copy() for name, column in records.items()}
                self._newest.append(Piece(process, small))
            else:
                small |= {name: np.concatenate([small[name], records[name]]) for name in small}
            if len(small["flags"]) < _SMALL_PIECE:
                self._small_pieces[process.stem] = small

    def _add_blocks(self, process: Process, file: io.BytesIO) -> None:
        for blocks in raw_blocks.read(file):
            self._autoresets.look_at(process.stem, blocks)
            self._newest.append(Piece(process, blocks))
            self._newest_events += self._newest[-1].size

    def _take_oldest(self) -> list[Piece]:
        oldest: list[Piece] = []
        if self._newest_events < 2 * _NEWEST_EVENTS and len(self._newest) < 2 * _NEWEST_PIECES:
            return oldest
        while self._is_oldest_due():
            oldest.append(piece := self._newest.popleft())
            self._newest_events -= piece.size
            if self._small_pieces.get(piece.process.stem) is piece.content:
                del self._small_pieces[piece.process.stem]
        return oldest

    def _is_oldest_due(self) -> bool:
        others = self._newest_events - self._newest[0].size
        return others >= _NEWEST_EVENTS or len(self._newest) > _NEWEST_PIECES

    def _read_messages(self) -> None:
        for stem in processes.stems_in(self._folder):
            self._process(stem).read_messages()

    def _describe_for_good(self, due: list[Piece]) -> Run:
        """A Run whose instances keep their indexes: those with events here, or settled before.

        Any other may still turn out to be inside another env, and must then leave no gap.
        """
        indexes = dict(self._indexes)
        run = self._describe(indexes, self._translator)
        settled = self._settled_run = copy.copy(run)
        settled.env_types = self._types_as_announced
        if len(indexes) == len(self._indexes):
            self._indexes = indexes
            return run
        used = {each.process.instances.get(number) for each in due for number in each.numbers()}
        kept = sorted(
            (index, key)
            for key, index in indexes.items()
            if index in used or index < len(self._indexes)
        )
        self._indexes = {key: place for place, (_, key) in enumerate(kept)}
        settled.instances = [run.instances[index] for index, _ in kept]
        run = self._describe(dict(self._indexes), self._translator)
        run.instances = run.instances[: len(kept)]
        return run

    def _describe(self, indexes: envs.Indexes, translator: Translator) -> Run:
        """A new Run without iterations, which the translator then goes by."""
        recorded, run, settled = self.processes, copy.deepcopy(self._start), self._settled_run
        run.instances, run.origins = list(settled.instances), list(settled.origins)
        run.env_types = list(settled.env_types)
        describing.describe(run, recorded, self._control, indexes=indexes)
        self._types_as_announced = list(run.env_types)
        self._autoresets.settle(run, recorded)
        if self._control[layout.HAS_TRAINER] and not self._numbering.has_trainer:
            self._numbering = trainers.Numbering(True, self._settled_loop_iterations())
        trainers.add_trainers(run, recorded, self._numbering)
        translator.follow(run, recorded, self._numbering)
        return run

    def _settled_loop_iterations(self) -> int:
        if not self._translator.last_iteration:
            return 0
        ended = sent_by_any(self.processes, messages.IterationEnded)
        of_loop = [each.number for each in ended if not each.in_trainer]
        return max([self._translator.last_iteration, *of_loop])

    def _add_iterations(self, run: Run, translator: Translator) -> None:
        last_seen = max(translator.last_iteration, self._numbering.begun_by_trainer(self._control))
        trainers.add_iterations(run, self.processes, self._numbering, last_seen)


def _with_iteration(evidence: Evidence, run: Run) -> Evidence:
    """A process knows only the row that a sample was taken in."""
    row = evidence.details.get("sampled_in")
    if row is None:
        return evidence
    details = evidence.details | {"sampled_in": run.first_iteration_in(row)}
    return dataclasses.replace(evidence, details=details)
