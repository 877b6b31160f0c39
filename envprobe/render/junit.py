"""JUnit XML: a suite for each target, with a case for the run and one for each finding."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal
from xml.etree import ElementTree

from envprobe.model.summary import Summary
from envprobe.model.trace import Trace
from envprobe.render import escape
from envprobe.render.wording import counts, findings, notes, phrases, verdict
from envprobe.render.wording.findings import WordedFinding

_DECLARATION = '<?xml version="1.0" encoding="utf-8"?>'
_Result = Literal["passed", "failure", "error"]


@dataclass(frozen=True)
class _Case:
    name: str
    result: _Result
    type: str
    message: str
    text: str
    file: str | None = None
    line: int | None = None


def render(summary: Summary, trace: Trace) -> str:
    """A document with one suite."""
    return render_all([(summary, trace)])


def render_all(reports: Sequence[tuple[Summary, Trace]]) -> str:
    """A document with a suite for each target."""
    names = phrases.target_names(summary for summary, _ in reports)
    suites, all_cases = [], []
    for name, (summary, trace) in zip(names, reports, strict=True):
        cases = [_run_case(summary), *map(_finding_case, findings.worded(summary))]
        suites.append(_suite(name, cases, trace.run.seconds))
        all_cases += cases
    root = _element("testsuites", name="envprobe", **_totals(all_cases))
    root.extend(suites)
    ElementTree.indent(root)
    # In ASCII, so that any locale prints it.
    xml = ElementTree.tostring(root, "us-ascii", short_empty_elements=False).decode()
    return f"{_DECLARATION}\n{escape.markup_for_logs(xml)}\n"


def _run_case(summary: Summary) -> _Case:
    result: _Result = "passed"
    if verdict.ended_early(summary) and not summary.passed:
        result = "error"
    elif verdict.fails_unexplained(summary):
        result = "failure"
    details = [
        summary.answer,
        counts.last_episodes(summary),
        summary.traceback,
        summary.output_tail,
        *notes.shown(summary),
    ]
    return _Case(
        name="run",
        result=result,
        type=summary.status,
        message=summary.failure or summary.answer,
        text="\n".join(phrases.present(*details)),
    )


def _finding_case(worded: WordedFinding) -> _Case:
    finding = worded.finding
    title = f"{finding.severity} {finding.rule}  {worded.where}".rstrip()
    return _Case(
        name=finding.rule,
        result="failure" if finding.fails else "passed",
        type=finding.severity,
        message=finding.message,
        text="\n".join([title, *worded.sentences]),
        file=finding.file,
        line=finding.line,
    )


def _suite(name: str, cases: list[_Case], seconds: float) -> ElementTree.Element:
    suite = _element("testsuite", name=name, **_totals(cases), time=f"{seconds:.3f}")
    # CI services merge cases that share a name.
    titles = phrases.made_distinct(case.name for case in cases)
    for title, case in zip(titles, cases, strict=True):
        if case.result == "passed":
            content = _element("system-out")
        else:
            content = _element(case.result, message=case.message, type=case.type)
        content.text = escape.safe(case.text)
        testcase = _element("testcase", classname=name, name=title, file=case.file, line=case.line)
        testcase.append(content)
        suite.append(testcase)
    return suite


def _totals(cases: list[_Case]) -> dict[str, int]:
    results = Counter(case.result for case in cases)
    return {"tests": len(cases), "failures": results["failure"], "errors": results["error"]}


def _element(tag: str, /, **attributes: object) -> ElementTree.Element:
    """An element with those of the attributes that are not None."""
    given = {name: value for name, value in attributes.items() if value is not None}
    return ElementTree.Element(tag, {name: escape.one_line(str(given[name])) for name in given})
