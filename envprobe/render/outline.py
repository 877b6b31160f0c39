"""What a report for people says, whatever its format. Text, Markdown and HTML each lay it out."""

from __future__ import annotations

from dataclasses import dataclass

from envprobe.model.summary import Driver, HistogramBin, Summary
from envprobe.model.trace import Suggestion, Verdict
from envprobe.model.words import place
from envprobe.render.document import Table
from envprobe.render.wording import counts, findings, notes, phrases, trainers, verdict
from envprobe.render.wording.findings import WordedFinding

# Titles that all formats use.
WHY_TITLE = "Why"
HISTOGRAM_TITLE = "Episode lengths"
INERT_KEYS_TITLE = "You set these, and they change no count"


@dataclass(frozen=True)
class CountsPart:
    """The counts that were measured."""

    iterations: list[Table]  # the same counts in ever narrower forms
    returns: str | None  # what the table leaves out of them
    remarks: list[str]
    instances: Table | None


@dataclass(frozen=True)
class HistogramBar:
    """How many episodes had a length in one range."""

    label: str
    episodes: int


@dataclass(frozen=True)
class DriverPart:
    """A key that decided a count."""

    setting: str  # as "key = value"
    source: str
    reason: str
    verdict: Verdict
    proof: str  # it begins with the verdict; empty if there was no rerun


@dataclass(frozen=True)
class SuggestionPart:
    """The answer to --want."""

    title: str
    paste_line: str | None
    is_verified: bool
    sentences: list[str]


@dataclass(frozen=True)
class Outline:
    """The parts of a report, worded, as plain text. A part with nothing to say is None or empty."""

    answer: str
    target: str | None
    trainer: str | None
    verdict: str | None
    passed: bool | None
    counts: CountsPart | None
    histogram: list[HistogramBar]
    drivers: list[DriverPart]
    arithmetic: str | None
    law_remarks: list[str]
    inert_keys: list[str]
    suggestion: SuggestionPart | None
    findings: list[WordedFinding]
    traceback: str | None
    output_tail: str | None
    notes: list[str]
    next_step: str | None


def outline_of(summary: Summary) -> Outline:
    """Word every part of the report."""
    explanation = summary.explanation
    has_trained = bool(summary.instances or summary.iterations)
    return Outline(
        answer=summary.answer,
        target=summary.target,
        trainer=trainers.description(summary) if has_trained else None,
        verdict=verdict.of_target(summary),
        passed=summary.passed,
        counts=_counts(summary),
        histogram=[_histogram_bar(each) for each in summary.histogram],
        drivers=[_driver(each, summary) for each in explanation.drivers],
        arithmetic=explanation.arithmetic,
        law_remarks=explanation.remarks,
        inert_keys=explanation.inert_keys,
        suggestion=_suggestion(summary.suggestion) if summary.suggestion else None,
        findings=findings.worded(summary),
        traceback=summary.traceback,
        output_tail=summary.output_tail,
        notes=notes.shown(summary),
        next_step=notes.next_step(summary),
    )


def _counts(summary: Summary) -> CountsPart | None:
    if summary.status == "predicted" or not summary.instances:
        return None
    return CountsPart(
        iterations=counts.iteration_tables(summary),
        returns=counts.on_returns(summary),
        remarks=list(counts.remarks(summary)),
        instances=counts.instance_table(summary),
    )


def _histogram_bar(lengths: HistogramBin) -> HistogramBar:
    label = str(lengths.low) if lengths.low == lengths.high else f"{lengths.low}-{lengths.high}"
    return HistogramBar(label, lengths.episodes)


def _driver(driver: Driver, summary: Summary) -> DriverPart:
    if driver.typed_as:
        source = ", ".join(phrases.present(driver.typed_as, place(driver.file, driver.line)))
    elif driver.origin == "user":
        source = place(driver.file, driver.line) or driver.source
    elif driver.source != "default":
        source = " at ".join(phrases.present(driver.source, place(driver.file, driver.line)))
    elif algorithm := summary.framework.algorithm:
        source = f"{algorithm}'s default; you did not set it"
    else:
        source = "the default"
    return DriverPart(
        setting=f"{driver.key} = {phrases.setting_value(driver.value)}",
        source=source,
        reason=driver.reason,
        verdict=driver.verdict,
        proof=f"{driver.verdict}: {driver.proof}" if driver.proof else "",
    )


def _suggestion(suggestion: Suggestion) -> SuggestionPart:
    wanted = ",".join(f"{name}={count}" for name, count in suggestion.wanted.items())
    return SuggestionPart(
        title=f"For {wanted}",
        paste_line=suggestion.line,
        is_verified=suggestion.verified,
        sentences=phrases.present(suggestion.message, *suggestion.side_effects),
    )
