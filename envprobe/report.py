"""The Report that the public functions return. It joins analysis, the rules and the wording."""

from __future__ import annotations

import dataclasses
import os
from typing import TYPE_CHECKING, Any, NamedTuple

from envprobe.analysis.analyser import Analysis, analyse
from envprobe.analysis.summary import summarise
from envprobe.model.summary import (
    Explanation,
    Finding,
    FrameworkSummary,
    HistogramBin,
    InstanceSummary,
    IterationSummary,
    Measured,
    ResetCause,
    SchemaVersion,
    Summary,
)
from envprobe.model.trace import (
    AuditVerdict,
    BlindSpot,
    NotChecked,
    RestoredFile,
    Status,
    Suggestion,
    Trace,
)
from envprobe.redaction.boundary import redact_run, redaction_scope
from envprobe.render import formats, json
from envprobe.render.wording import changes, notes, other_drivers, phrases, verdict
from envprobe.render.wording.answer import answer
from envprobe.render.wording.turns import explanation_of_all
from envprobe.rules.catalog import RULES
from envprobe.rules.findings import add_findings, with_worded_evidence
from envprobe.storage import archive, columns, tracefile

if TYPE_CHECKING:
    from envprobe.model.diff import Diff

_FIELDS = frozenset(field.name for field in dataclasses.fields(Summary))


class Report:
    """What a run did, and why.

    Each field of the JSON report is an attribute, as in `report.iterations[0].resets`.
    """

    # As in Summary. A test compares the two.
    schema_version: SchemaVersion
    status: Status
    answer: str
    target: str | None
    framework: FrameworkSummary
    iteration_bound: str
    no_learn: bool
    setup: Measured
    iterations: list[IterationSummary]
    between_iterations: Measured
    totals: Measured
    instances: list[InstanceSummary]
    histogram: list[HistogramBin]
    reset_causes: list[ResetCause]
    discarded_steps: int
    dropped_events: int
    blind_spots: list[BlindSpot] | None
    restored_files: list[RestoredFile] | None
    external_connections: list[str] | None
    not_checked: list[NotChecked] | None
    explanation: Explanation
    suggestion: Suggestion | None
    findings: list[Finding]
    passed: bool | None
    notes: list[str]
    failure: str | None
    traceback: str | None
    output_tail: str | None
    versions: dict[str, str]
    command: str | None
    evaluation: Measured | None
    audit: list[AuditVerdict] | None

    def __init__(self, trace: Trace) -> None:
        with tracefile.errors_as_corrupt_file(trace):
            trace = dataclasses.replace(trace, run=redact_run(trace.run))
            self._fill(trace, analyse(trace))

    def _fill(self, trace: Trace, analysis: Analysis) -> None:
        self._trace, self._law_check, self._summary = trace, analysis.check, summary_of(analysis)

    if not TYPE_CHECKING:  # so that a type checker knows only the fields above

        def __getattr__(self, name: str) -> Any:
            if name in _FIELDS:
                return getattr(self._summary, name)
            raise AttributeError(f"a Report has no {name!r}")

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *_FIELDS]

    def to_dict(self) -> dict[str, Any]:
        """The JSON report."""
        return json.as_dict(self._summary)

    @redaction_scope()
    def render(self, format: str = "text") -> str:
        """The report in one of the formats of `--format`."""
        with tracefile.errors_as_corrupt_file(self._trace):
            return formats.render(format, self._summary, self._trace)

    @redaction_scope()
    def save(self, path: str | os.PathLike[str]) -> None:
        """Keep the trace, for `envprobe.load` and `envprobe report`."""
        trace = Trace(with_worded_evidence(self._trace.run), self._trace.events)
        tracefile.save(trace, os.fspath(path))

    def __repr__(self) -> str:
        return "\n".join(phrases.present(verdict.with_rules(self._summary), self.render().rstrip()))

    def _repr_html_(self) -> str:
        from envprobe.render import html

        with tracefile.errors_as_corrupt_file(self._trace):
            return html.for_notebook(self._summary, self._trace)


class Contents(NamedTuple):
    """What a Report is made of."""

    summary: Summary
    trace: Trace


def contents_of(report: Report) -> Contents:
    """The report's parts, for the commands. A method of Report would be public."""
    return Contents(report._summary, report._trace)


def report_of(analysis: Analysis, trace: Trace) -> Report:
    """The report on a trace that has been redacted and analysed already."""
    report = Report.__new__(Report)
    report._fill(trace, analysis)
    return report


@redaction_scope()
def load(path: str | os.PathLike[str]) -> Report:
    """Open a saved trace. None of its content is run."""
    try:
        return Report(tracefile.load(os.fspath(path)))
    except columns.DamagedChunk as error:
        raise archive.damaged(os.fspath(path), error) from None


def summary_of(analysis: Analysis) -> Summary:
    """Everything that a report says: the numbers, then the sentences, then the findings."""
    law_check = analysis.check
    summary = summarise(law_check)
    summary.answer = answer(law_check)
    summary.explanation = explanation_of_all(law_check)
    other_drivers.add_to(summary.explanation, analysis)
    summary.restored_files = law_check.run.restored_files
    summary.external_connections = law_check.run.external_connections
    summary.audit = law_check.run.audit
    summary.notes[:0] = other_drivers.more_iterations(analysis)
    summary.course = analysis.course
    summary.notes += notes.from_analysis(law_check)
    add_findings(summary, analysis)
    summary.notes[:0] = changes.notes(analysis, summary.findings)
    return summary


def diff_of(old: Report, new: Report) -> Diff:
    """What changed from one run to the other."""
    from envprobe.analysis.diff import ComparedRun, compare
    from envprobe.render.wording.comparison import diff_report

    old_run, new_run = (
        ComparedRun(old._summary, old._law_check),
        ComparedRun(new._summary, new._law_check),
    )
    by_message = {name for name, rule in RULES.items() if rule.one_finding_per_message}
    return diff_report(compare(old_run, new_run, rules_told_apart_by_message=by_message))
