"""The whole report for a terminal: the answer first, then the evidence."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterable, Iterator, Sequence

from rich.text import Text

from envprobe.model.summary import Summary
from envprobe.model.trace import Trace
from envprobe.render import escape
from envprobe.render.outline import (
    HISTOGRAM_TITLE,
    INERT_KEYS_TITLE,
    WHY_TITLE,
    DriverPart,
    Outline,
    outline_of,
)
from envprobe.render.wording import phrases, verdict
from envprobe.render.wording.findings import WordedFinding
from envprobe.render.wrapping import (
    WIDTH,
    fill_lines,
    fitting_table_lines,
    join_sections,
    table_lines,
    wrapped,
)

_BAR_WIDTH = 30
_MOST_FINDINGS = 100
_LONGEST_LIST = 50  # of drivers, side effects or notes
_INDENT = 2
_DEEP_INDENT = 6
STYLES = {
    "error": "bold red",
    "warning": "yellow",
    "note": "cyan",
    "confirmed": "green",
    "refuted": "red",
    "inconclusive": "yellow",
}
# After a bracket that opens, or after a comma: a line that is broken there can still be pasted.
_INSIDE_BRACKETS = re.compile(r"(?<=\()|(?<=, )")


def render(summary: Summary, trace: Trace) -> str:
    """The report of one target, without styles."""
    return styled(summary).plain


def render_all(reports: Sequence[tuple[Summary, Trace]]) -> str:
    """The reports of several targets, without styles."""
    return styled_all([summary for summary, _ in reports]).plain


def styled(summary: Summary, encoding: str = "utf-8") -> Text:
    """The report of one target, for a terminal with this encoding."""
    return join_sections(_sections(outline_of(summary)), encoding)


def styled_all(summaries: Sequence[Summary], encoding: str = "utf-8") -> Text:
    """Each target's report under its name, and then the verdict on all of them."""
    sections: list[Iterable[Text]] = []
    for name, summary in zip(phrases.target_names(summaries), summaries, strict=True):
        title = Text(f"== {escape.one_line(name)} ".ljust(WIDTH, "="), "bold")
        answer, *others = _sections(outline_of(summary))
        sections += [[title, *answer], *others]
    sections.append(wrapped(verdict.of_all_targets(summaries), hang=_INDENT, style="bold"))
    return join_sections(sections, encoding)


def _sections(outline: Outline) -> list[Iterable[Text]]:
    return [
        wrapped(outline.answer, style="bold"),
        _iteration_counts(outline),
        _instance_counts(outline),
        _histogram(outline),
        _why(outline),
        _inert_keys(outline),
        suggestion(outline),
        _findings(outline),
        verbatim(outline.traceback),
        _last_output(outline),
        _footer(outline),
        wrapped(outline.verdict, style="green" if outline.passed else "bold red"),
    ]


def _iteration_counts(outline: Outline) -> Iterator[Text]:
    counts = outline.counts
    if counts is None:
        return
    yield from fitting_table_lines(counts.iterations)
    for remark in (counts.returns, *counts.remarks):
        yield from wrapped(remark, hang=_INDENT)


def _instance_counts(outline: Outline) -> Iterator[Text]:
    if outline.counts and outline.counts.instances:
        yield from table_lines(outline.counts.instances)


def _histogram(outline: Outline) -> Iterator[Text]:
    bars = outline.histogram
    if len(bars) < 2:
        return
    yield Text(HISTOGRAM_TITLE, "bold")
    label_width = max(len(bar.label) for bar in bars)
    most_episodes = max(bar.episodes for bar in bars)
    for bar in bars:
        marks = "#" * math.ceil(bar.episodes * _BAR_WIDTH / most_episodes)
        count = f" {bar.episodes}" if marks else str(bar.episodes)
        yield Text.assemble(f"  {bar.label:>{label_width}}  ", (marks, "cyan"), count)


def _why(outline: Outline) -> Iterator[Text]:
    if outline.drivers or outline.law_remarks:
        yield Text(WHY_TITLE, "bold")
    for driver in outline.drivers[:_LONGEST_LIST]:
        yield from _driver(driver)
    for sentence in (outline.arithmetic, *outline.law_remarks):
        yield from wrapped(sentence, _INDENT, hang=_INDENT)


def _driver(driver: DriverPart) -> Iterator[Text]:
    heading = f"{driver.setting}   {driver.source}"
    for line in wrapped(heading, _INDENT, hang=_DEEP_INDENT - _INDENT):
        line.highlight_words([driver.setting], "bold")
        yield line
    yield from wrapped(driver.reason, _DEEP_INDENT, style="dim")
    for line in wrapped(driver.proof, _DEEP_INDENT, hang=_INDENT):
        line.highlight_words([f"{driver.verdict}:"], STYLES.get(driver.verdict, ""))
        yield line


def _inert_keys(outline: Outline) -> Iterator[Text]:
    if outline.inert_keys:
        yield Text(INERT_KEYS_TITLE, "bold")
        yield from wrapped(", ".join(outline.inert_keys), _INDENT)


def suggestion(outline: Outline) -> Iterator[Text]:
    """The answer to --want."""
    part = outline.suggestion
    if part is None:
        return
    yield Text(part.title, "bold")
    if part.paste_line:
        style = "green" if part.is_verified else ""
        pieces = _INSIDE_BRACKETS.split(escape.one_line(part.paste_line))
        first, *others = fill_lines(pieces, WIDTH - _DEEP_INDENT)
        yield Text(" " * _INDENT + first, style)
        for line in others:
            yield Text(" " * _DEEP_INDENT + line, style)
    for sentence in part.sentences[:_LONGEST_LIST]:
        yield from wrapped(sentence, _INDENT, hang=_INDENT)


def _findings(outline: Outline) -> Iterator[Text]:
    # Findings in a row that have the same advice get it once, after the last of them.
    for _, group in itertools.groupby(outline.findings[:_MOST_FINDINGS], key=_advice):
        alike = list(group)
        for worded in alike:
            yield from _finding(worded)
        last = alike[-1]
        if last.finding.severity != "note":
            yield from wrapped(last.effect, _INDENT, style="dim")
            yield from wrapped(last.fix, _INDENT, hang=_INDENT)
    if len(outline.findings) > _MOST_FINDINGS:
        more = len(outline.findings) - _MOST_FINDINGS
        yield Text(f"{more} more findings are in the JSON report.")


def _advice(worded: WordedFinding) -> list[str]:
    return [worded.finding.rule, worded.finding.severity, worded.effect, worded.fix]


def _finding(worded: WordedFinding) -> Iterator[Text]:
    finding = worded.finding
    yield Text.assemble(
        (finding.severity, STYLES.get(finding.severity, "")),
        (f" {finding.rule}  {worded.where}".rstrip(), "bold"),
    )
    yield from wrapped(finding.message, _INDENT)
    if finding.severity != "note":
        yield from wrapped(worded.seen, _INDENT, style="dim")


def verbatim(text: str | None) -> Iterator[Text]:
    """The text's own lines, indented."""
    if text:
        for line in escape.safe(text).rstrip().split("\n"):
            yield Text(f"  {line}".rstrip())


def _last_output(outline: Outline) -> Iterator[Text]:
    if outline.output_tail:
        yield Text("Its last output", "bold")
        yield from verbatim(outline.output_tail)


def _footer(outline: Outline) -> Iterator[Text]:
    for sentence in (outline.trainer, *outline.notes[:_LONGEST_LIST], outline.next_step):
        yield from wrapped(sentence, hang=_INDENT, style="dim")
