"""Fills in what a Run says apart from its iterations, from the messages of its processes."""

from __future__ import annotations

from envprobe.model import messages
from envprobe.model.trace import Run
from envprobe.model.words import plural
from envprobe.runfolder import layout
from envprobe.storage.collecting import envs, episode_notes
from envprobe.storage.collecting.processes import Process, sent_by_any


def describe(
    run: Run,
    processes: list[Process],
    control: memoryview,
    keep: envs.Keep | None = None,
    indexes: envs.Indexes | None = None,
) -> None:
    """`keep` limits it to some of the instances. `indexes` is as for `envs.add_instances`."""
    generation = control[layout.GENERATION]
    run.has_spaces_as_data = True
    envs.add_instances(
        run, processes, generation, keep or _keep_all, {} if indexes is None else indexes
    )
    envs.add_blind_spots(run, processes, generation, keep or _keep_all)
    envs.add_vector_wrappers(run, processes)
    envs.add_origins(run, processes)
    envs.add_evidence(run, processes)
    episode_notes.add_all(run, processes)
    notes = [note.text for note in sent_by_any(processes, messages.NoteAdded)]
    run.notes = list(dict.fromkeys([*run.notes, *notes]))


def add_gaps(run: Run, control: memoryview) -> None:
    """Say how many events are missing."""
    run.dropped_events = layout.dropped_events(control)
    if run.dropped_events:
        cause = "most likely for lack of disk space"
        if run.is_watched:
            cause = "for lack of disk space or because envprobe was held up"
        run.notes.append(
            f"{plural(run.dropped_events, 'event')} could not be written, {cause}, so the counts "
            "are too low. Set TMPDIR to a folder with more room."
        )
    if unfetched := layout.unfetched_events(control):
        run.notes.append(
            f"The last {plural(unfetched, 'event')} could not be fetched from the GPU before their "
            "process ended, so the counts are too low by that many."
        )


def _keep_all(pid: int, number: int) -> bool:
    return True
