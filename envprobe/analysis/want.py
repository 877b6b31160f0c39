"""Answers --want: which change gives the wanted counts, and what else it changes."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from envprobe.analysis.lawcheck import LawCheck
from envprobe.analysis.want_search import Candidate, Search, distance
from envprobe.model.diff import Change
from envprobe.model.law import Changes, Law, Prediction
from envprobe.model.trace import Counts, Rerun
from envprobe.model.words import place

WantResult = Literal[
    "already_met",
    "found",
    # There is no candidate.
    "no_law",
    "clock_decides",
    # The candidate is only the nearest.
    "needs_code_edit",
    "zero_steps_wanted",
    "lengths_unknown",
    "out_of_reach",
]


@dataclass(frozen=True)
class Solution:
    """What the law says about the wanted counts. A rerun has yet to verify it."""

    wanted: dict[str, int]
    result: WantResult
    measured: Counts | None = None  # where the traced run has the counts already
    best: Candidate | None = None
    paste_line: str | None = None  # the law's own way to write the candidate's changes
    keys_in_code: list[str] = field(default_factory=list)  # drivers that no setting can change
    # What else the candidate changes.
    first_update: Change | None = None  # the iteration of the first gradient update
    steps: Change | None = None  # of an iteration


def solve(law_check: LawCheck, wanted: dict[str, int]) -> Solution:
    """Find the change that gives these counts in each iteration, or else the nearest."""
    law, traced = law_check.law, law_check.prediction
    if law_check.finished and distance(law_check.finished, wanted) == 0:
        return Solution(wanted, "already_met", measured=law_check.finished[0])
    if law is None or traced is None or law_check.state == "disagrees":
        return Solution(wanted, "no_law")
    best = Search(law_check, law, wanted).best()
    if best is None:
        return Solution(wanted, "clock_decides")
    return Solution(
        wanted,
        "found" if best.distance == 0 else _why_not_found(law_check, wanted),
        best=best,
        paste_line=_as_typed(law, best.changes) if best.changes else None,
        keys_in_code=law_check.drivers_in_code,
        first_update=_first_update_change(traced, best.prediction),
        steps=None if "steps" in wanted else _steps_change(traced, best.prediction),
    )


def is_verified(rerun: Rerun, wanted: dict[str, int]) -> bool:
    """True if the rerun went well, and each of its iterations has the wanted counts."""
    return not rerun.failure and first_miss(rerun, wanted) is None


def first_miss(rerun: Rerun, wanted: dict[str, int]) -> Counts | None:
    """The first iteration of the rerun that does not have the wanted counts, if there is one."""
    return next((row for row in rerun.measured if distance([row], wanted)), None)


def _as_typed(law: Law, changes: Changes) -> str:
    """Each change as the option that gave its key, and the others in the law's own way."""
    on_command_line, in_files, others = [], [], {}
    for key, value in changes.items():
        setting = law.trainer.settings.get(key)
        if setting is None or setting.typed_as is None or not isinstance(value, (int, str)):
            others[key] = value
        elif setting.typed_as.endswith(": "):
            in_files.append(f"{setting.typed_as}{value} in {place(setting.file, setting.line)}")
        else:
            on_command_line.append(f"{setting.typed_as}{value}")
    parts = [" ".join(on_command_line), *in_files, law.paste_line(others) if others else ""]
    return "; ".join(filter(None, parts))


def _why_not_found(law_check: LawCheck, wanted: dict[str, int]) -> WantResult:
    if law_check.drivers_in_code:
        return "needs_code_edit"
    if wanted.get("steps") == 0:
        return "zero_steps_wanted"
    if not law_check.episode_model.knows_lengths and wanted.keys() != {"steps"}:
        return "lengths_unknown"
    return "out_of_reach"


def _first_update_change(traced: Prediction, changed: Prediction) -> Change | None:
    if traced.clock or not changed.first_update or changed.first_update == traced.first_update:
        return None
    return Change("first_update", traced.first_update, changed.first_update)


def _steps_change(traced: Prediction, changed: Prediction) -> Change | None:
    old, new = traced.iterations[0].steps, changed.iterations[0].steps
    if traced.clock or old == new:
        return None
    return Change("steps", old, new)
