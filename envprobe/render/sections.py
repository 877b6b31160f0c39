"""Arranges the outline as a document of sections, for the two formats that have markup."""

from __future__ import annotations

from collections.abc import Iterator

from envprobe.model.summary import Summary
from envprobe.model.trace import Trace
from envprobe.render.document import (
    Block,
    Bullet,
    BulletList,
    InlineCode,
    Line,
    Paragraph,
    Section,
    Strong,
    Verbatim,
)
from envprobe.render.outline import INERT_KEYS_TITLE, WHY_TITLE, CountsPart, Outline, SuggestionPart
from envprobe.render.wording import details, phrases
from envprobe.render.wording.findings import WordedFinding

_MOST_FINDINGS = 200


def subject_line(outline: Outline) -> Line:
    """The line under the answer: the verdict, and what ran."""
    line: Line = []
    if outline.verdict:
        line += [Strong(outline.verdict, "passed" if outline.passed else "failed"), " "]
    if outline.target:
        line += [InlineCode(outline.target), ". "]
    if outline.trainer:
        line.append(outline.trainer)
    return line


def main_sections(outline: Outline) -> list[Section]:
    """The counts, their explanation, the findings and the notes."""
    sections = []
    if outline.counts:
        sections.append(Section(None, list(_counts(outline.counts)), weight=2))
    sections.append(Section(WHY_TITLE, list(_why(outline)), weight=3))
    if outline.suggestion:
        sections.append(Section(outline.suggestion.title, list(_suggestion(outline.suggestion))))
    if outline.findings:
        sections.append(Section("Findings", [_findings(outline.findings)], weight=8))
    if outline.notes:
        sections.append(Section("Notes", [BulletList([Bullet([note]) for note in outline.notes])]))
    return [section for section in sections if section.blocks]


def folded_sections(summary: Summary, trace: Trace) -> list[Section]:
    """The details that a maintainer would ask for next."""
    settings = "\n".join(details.changed_settings(trace.run))
    env_types = "\n".join([*details.vector_wrappers(trace.run), *details.env_types(trace.run)])
    first_calls = "\n".join(details.first_calls(summary, trace))
    versions = "\n".join(f"{name}: {version}" for name, version in summary.versions.items())
    sections = [
        _folded("Traceback", summary.traceback, "pytb", weight=4, starts_open=True),
        _folded("Last output", summary.output_tail),
        _folded("Settings that differ from the defaults", settings, weight=3),
        _folded("Spaces and wrappers", env_types, weight=2),
        _folded("First events", first_calls, weight=2),
        _folded("Versions", versions),
        _folded("Command to reproduce", summary.command, "sh"),
    ]
    return [section for section in sections if section.blocks]


def _folded(
    title: str, text: str | None, language: str = "text", weight: int = 1, starts_open: bool = False
) -> Section:
    blocks: list[Block] = [Verbatim(text.rstrip(), language)] if text else []
    return Section(title, blocks, weight, can_fold=True, starts_open=starts_open)


def _counts(counts: CountsPart) -> Iterator[Block]:
    yield counts.iterations[0]
    for remark in phrases.present(counts.returns, *counts.remarks):
        yield Paragraph([remark])
    if counts.instances:
        yield counts.instances


def _why(outline: Outline) -> Iterator[Block]:
    if outline.drivers:
        bullets = [
            Bullet(
                [InlineCode(driver.setting), f" ({driver.source}): {driver.reason}"],
                below=phrases.present(driver.proof),
            )
            for driver in outline.drivers
        ]
        yield BulletList(bullets)
    for text in phrases.present(outline.arithmetic, " ".join(outline.law_remarks)):
        yield Paragraph([text])
    if outline.inert_keys:
        first, *others = outline.inert_keys
        line: Line = [f"{INERT_KEYS_TITLE}: ", InlineCode(first)]
        for key in others:
            line += [", ", InlineCode(key)]
        yield Paragraph(line)


def _suggestion(suggestion: SuggestionPart) -> Iterator[Block]:
    if suggestion.paste_line:
        yield Verbatim(suggestion.paste_line)
    for sentence in suggestion.sentences:
        yield Paragraph([sentence])


def _findings(findings: list[WordedFinding]) -> BulletList:
    bullets = [_finding(each) for each in findings[:_MOST_FINDINGS]]
    if len(findings) > _MOST_FINDINGS:
        bullets.append(Bullet([f"{len(findings) - _MOST_FINDINGS} more are in the JSON report."]))
    return BulletList(bullets)


def _finding(worded: WordedFinding) -> Bullet:
    finding = worded.finding
    line: Line = [Strong(finding.severity, tone=finding.severity), " ", InlineCode(finding.rule)]
    if finding.file:
        line += [" at ", InlineCode(worded.where)]
    first, *others = worded.sentences or [""]
    return Bullet([*line, f": {first}"], below=others)
