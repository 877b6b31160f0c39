"""The rule env-hangs."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from envprobe.model import paths, stack_text
from envprobe.model.paths import Site
from envprobe.model.words import number
from envprobe.rules.rule import Fault, Rule, case
from envprobe.rules.support import sites

if TYPE_CHECKING:
    from envprobe.model.job import Job
    from envprobe.model.trace import Run

_END_OF_STANDARD_LIBRARY = f"{os.sep}{Path(os.__file__).parent.name}{os.sep}"


class EnvHangs(Rule):
    """Looks for a reset or step in the stack that the probes' process had at its timeout."""

    name = "env-hangs"
    severity = "error"
    title = "A call does not return"
    detection = (
        "One reset or step ran for 60 s, not counting what it lost to a busy machine, or was "
        "still running at `--timeout`."
    )
    effect = "The trainer waits for ever, or drops this runner's samples."
    fix = "Bound the loop or wait at this line. If the env is only slow, give a longer --timeout."
    needs_probes = True
    prevents_tracing = True
    explains_stall = True

    def on_probes_ended(self, probed: Run, job: Job) -> Iterator[Fault]:
        if probed.status != "timeout":
            return
        frames = stack_text.read_first(probed.traceback or "")
        methods = [frame.function for frame in frames if frame.function in ("reset", "step")]
        if methods:
            users = [each for each in frames if _is_users(each.file)]
            site = sites.innermost([Site(each.file, int(each.line)) for each in users or frames])
            yield self.still_running(methods[0], job.seconds).at(site)

    @case
    def still_running(self, method: str, seconds: float) -> str:
        return f"{method} had not returned at the probes' limit of {number(seconds)} s."


def _is_users(file: str) -> bool:
    """The stack is masked, so the start of a path to Python's own files may have been replaced."""
    return paths.is_user_file(file) and _END_OF_STANDARD_LIBRARY not in file
