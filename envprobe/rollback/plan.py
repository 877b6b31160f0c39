"""What is to happen to the files of one run, and the result."""

from __future__ import annotations

import dataclasses
import json
import os
from dataclasses import dataclass, field

from envprobe.model.decode import decode
from envprobe.model.trace import RestoredFile

_PLAN_FILE = "rollback-plan.json"


@dataclass(frozen=True)
class Owner:
    """The process that will restore a run's files."""

    host: str
    pid: int
    start_time: float  # distinguishes it from a later process with the same pid


@dataclass(frozen=True)
class RollbackPlan:
    """How the file changes of one run are treated."""

    working_directory: str
    store_directory: str  # .envprobe/RUN, which is created on demand
    owner: Owner
    keeps_completed_run: bool = False  # nothing is restored if the program exits by itself with 0
    keeps_run_versions: bool = True  # else what the run wrote is deleted
    ignored_directories: tuple[str, ...] = ()
    output_inodes: tuple[str, ...] = ()  # of envprobe's own stdout and stderr


@dataclass(frozen=True)
class UnrestoredFile:
    """A path that the run changed, and that is not in its original state."""

    path: str
    original_path: str | None  # where the earlier content is kept, if the file now lacks it
    error: str | None = None  # None if the reason is another process's write


@dataclass
class RollbackResult:
    """What a rollback did. All paths are absolute."""

    restored: list[RestoredFile] = field(default_factory=list)
    moved: list[RestoredFile] = field(default_factory=list)  # the run's new files
    unrestored: list[UnrestoredFile] = field(default_factory=list)


def write_plan(directory: str, plan: RollbackPlan) -> None:
    """Write `plan` into `directory`."""
    with open(os.path.join(directory, _PLAN_FILE), "w", encoding="utf-8") as file:
        json.dump(dataclasses.asdict(plan), file)


def read_plan(directory: str) -> RollbackPlan | None:
    """Return the plan in `directory`, or None if it is missing or truncated."""
    try:
        with open(os.path.join(directory, _PLAN_FILE), encoding="utf-8") as file:
            return decode(RollbackPlan, json.load(file))
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
