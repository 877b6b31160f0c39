"""Turns the files of a run that is over into a Trace. live.py reads one that goes on."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from envprobe.model.trace import Run, Trace
from envprobe.runfolder import layout
from envprobe.storage.collecting import describing, envs, raw_blocks, raw_events, trainers, wrapped
from envprobe.storage.collecting.autoresets import Autoresets
from envprobe.storage.collecting.processes import Process
from envprobe.storage.collecting.raw_events import Columns
from envprobe.storage.collecting.translating import Piece, Translator
from envprobe.storage.columns import Spool


def collect(
    control: memoryview, run: Run, processes: list[Process], keep: envs.Keep | None = None
) -> Trace:
    """Fill in `run`, and read its events. `keep` limits both to some of the instances."""
    numbering = trainers.Numbering(has_trainer=bool(control[layout.HAS_TRAINER]))
    describing.describe(run, processes, control, keep)
    trainers.add_trainers(run, processes, numbering)
    _settle_autoresets(run, processes)

    def chunks_of(process: Process, translator: Translator) -> Iterator[Columns]:
        return map(translator.translate, _pieces(process))

    translator = Translator()
    translator.follow(run, processes, numbering)
    # Under envprobe.wrap, other envs may have had iterations before these envs, or after them.
    is_one_of_several = keep is not None and not numbering.has_trainer
    earlier = 0
    if is_one_of_several:
        earlier = wrapped.iterations_before(
            chunks_of(each, translator.copy()) for each in processes
        )
    events, last_own = Spool(), 0
    for process in processes:
        chunks = chunks_of(process, translator)
        if is_one_of_several:
            chunks = wrapped.renumbered(chunks, earlier)
        for columns in chunks:
            last_own = max(last_own, int(columns["iteration"].max(initial=0)))
            events.add(columns)
    last_seen = max(earlier + last_own, numbering.begun_by_trainer(control))
    trainers.add_iterations(run, processes, numbering, last_seen)
    translator.add_to(run)
    if is_one_of_several:
        run.iterations = run.iterations[earlier : earlier + last_own]
    describing.add_gaps(run, control)
    return Trace(run, events)


def _settle_autoresets(run: Run, processes: list[Process]) -> None:
    autoresets = Autoresets()
    if not all(each.autoreset for each in run.env_types):
        for process in processes:
            for blocks in _blocks(process):
                autoresets.look_at(process.stem, blocks)
    autoresets.settle(run, processes)


def _blocks(process: Process) -> Iterator[np.ndarray]:
    with process.open_log(layout.BLOCKS) as file:
        yield from raw_blocks.read(file)


def _pieces(process: Process) -> Iterator[Piece]:
    if not process.instances:
        return
    with process.open_log(layout.RECORDS) as file:
        yield from (Piece(process, records) for records in raw_events.read_records(file))
    yield from (Piece(process, blocks) for blocks in _blocks(process))
