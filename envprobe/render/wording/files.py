"""Says what became of the user's files."""

from __future__ import annotations

import os
from collections.abc import Iterator

from envprobe.model.trace import MOST_RESTORED_FILES, RestoredFile
from envprobe.model.words import listed, plural
from envprobe.rollback.plan import RollbackResult, UnrestoredFile

_MOST_NAMED = 3

WRITERS_UNKNOWN = (
    "On this system envprobe cannot tell which process changed a file in the working directory, "
    "so it took each change for the run's."
)
SNAPSHOT_INCOMPLETE = (
    "envprobe could not back up all of the working directory in advance, so changes by a "
    "subprocess or by C code may remain."
)


def restored(files: list[RestoredFile]) -> str | None:
    """The note on the files that were put back."""
    if not files:
        return None
    note = f"Put back after the run: {_some([each.path for each in files])}."
    if versions := [each.run_version for each in files if each.run_version]:
        note += f" The run's own {_whereabouts('version', versions)}."
    return note


def more_restored(count: int) -> str:
    """The note for a run that changed more files than a report lists."""
    return f"{count} files were put back in all. The first {MOST_RESTORED_FILES} are listed."


def format_moved(files: list[RestoredFile]) -> str:
    """Return the note on the run's new files."""
    location = _whereabouts("file", [file.run_version or "" for file in files])
    return f"Moved aside: {_some([file.path for file in files])}. The run's new {location}."


def format_unrestored(files: list[UnrestoredFile]) -> Iterator[str]:
    """Yield a note for each reason why `files` are not in their original state."""
    for error in dict.fromkeys(file.error for file in files):
        reason = error or "another process wrote there too, or still may"
        yield _not_put_back([file for file in files if file.error == error], reason)


def format_recovery(result: RollbackResult) -> list[str]:
    """Return the note on an earlier run that was rolled back only now, if it changed a file."""
    sentences = []
    if result.restored:
        sentences.append(f"Put back now: {_some([file.path for file in result.restored])}.")
    if result.moved:
        sentences.append(format_moved(result.moved))
    if result.unrestored:
        sentences.append(_not_put_back(result.unrestored, "it may have changed since"))
    if not sentences:
        return []
    return [" ".join(["An earlier envprobe was killed before it put files back.", *sentences])]


def unfinished_run(folder: str) -> str:
    """The note on a run that envprobe cannot finish, or cannot tell to be over."""
    return (
        "Another envprobe, perhaps on another machine, has not put its files back. If it was "
        f"killed, the originals are in {folder}, where its journal gives their paths."
    )


def cannot_plan(error: OSError) -> str:
    """The refusal of a run whose changes could not be undone."""
    return (
        f"Cannot prepare a folder for the run: {error.strerror}. "
        "Set TMPDIR to a folder with free space."
    )


def after_refusal(message: str, notes: list[str]) -> str:
    """A refusal's message, followed by what the report would have said about files."""
    return " ".join([message if message.endswith((".", "?")) else f"{message}.", *notes])


def _not_put_back(files: list[UnrestoredFile], reason: str) -> str:
    note = f"Not put back ({reason}): {_some([each.path for each in files])}."
    if originals := [file.original_path for file in files if file.original_path]:
        note += f" The {_whereabouts('original', originals)}."
    return note


def _whereabouts(noun: str, paths: list[str]) -> str:
    if len(paths) == 1:
        return f"{noun} is {paths[0]}"
    return f"{noun}s are in {os.path.commonpath(paths)}"


def _some(paths: list[str]) -> str:
    names = list(dict.fromkeys(paths))
    if len(names) > _MOST_NAMED:
        names[_MOST_NAMED:] = [plural(len(names) - _MOST_NAMED, "more file")]
    return listed(names)
