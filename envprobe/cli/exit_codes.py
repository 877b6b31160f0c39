"""The command's exit codes, and which one a report gets."""

from __future__ import annotations

import enum
from collections.abc import Iterable
from typing import TYPE_CHECKING

from envprobe.model.trace import WHOLE_RUN_STATUSES

if TYPE_CHECKING:
    from envprobe.report import Report


class ExitCode(enum.IntEnum):
    """The exit codes, from the best outcome to the worst."""

    OK = 0
    FAILED = 1  # an expectation, --want or check
    INCOMPLETE = 3  # the target crashed, hit a limit, called no env, or is external
    BAD_INPUT = 2  # bad usage, config or file
    INTERRUPTED = 130


def worst(codes: Iterable[ExitCode]) -> ExitCode:
    """The code of the worst outcome."""
    return max(codes, key=list(ExitCode).index)


def for_trace(report: Report) -> ExitCode:
    """The exit code of `envprobe trace`. Findings do not affect it."""
    from envprobe.report import contents_of

    if report.status == "interrupted":
        return ExitCode.INTERRUPTED
    if report.status not in WHOLE_RUN_STATUSES or contents_of(report).trace.run.skipped_as_external:
        return ExitCode.INCOMPLETE
    if report.passed is False or _has_unanswered_want(report):  # None: nothing was expected
        return ExitCode.FAILED
    return ExitCode.OK


def for_check(report: Report) -> ExitCode:
    """The exit code of `envprobe check` for one target."""
    from envprobe.report import contents_of
    from envprobe.rules.findings import ran_to_a_verdict

    if report.status == "interrupted":
        return ExitCode.INTERRUPTED
    summary, trace = contents_of(report)
    if not ran_to_a_verdict(summary, trace.run):
        return ExitCode.INCOMPLETE
    return ExitCode.OK if report.passed else ExitCode.FAILED


def _has_unanswered_want(report: Report) -> bool:
    suggestion = report.suggestion
    if suggestion is None:
        return False
    if report.status == "predicted":  # --predict makes no rerun that could verify it
        return not suggestion.found
    return not suggestion.verified
