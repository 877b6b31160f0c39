"""The default report for a terminal, on one screen. text.py has the whole report."""

from __future__ import annotations

import dataclasses
import enum
from collections import Counter
from collections.abc import Iterator, Sequence

from rich.text import Text

from envprobe import frameworks
from envprobe.model.summary import LawState, Summary
from envprobe.model.trace import LOOP, Run, Trace
from envprobe.model.words import listed, plural
from envprobe.render import escape, fitting, text
from envprobe.render.fitting import Form, Item
from envprobe.render.outline import WHY_TITLE, DriverPart, Outline, outline_of
from envprobe.render.wording import audit, changes, counts, notes, phrases, verdict
from envprobe.render.wording.findings import WordedFinding
from envprobe.render.wrapping import (
    WIDTH,
    first_lines,
    fitting_table_lines,
    join_sections,
    table_lines,
    wrapped,
)

HEIGHT = 24
_FOOTER_HEIGHT = 2  # with the blank line above it
_LEAST_HEIGHT_OF_TARGET = 2  # among several
_WHY_INDENT = len(WHY_TITLE) + 2
_MOST_ITEMS = 20  # of one kind; no more could be shown
_INERT_KEYS_NAMED = 3
_LONGEST_PLACE = 36
_FINDING_LINES = (1, 2, 4)
_TRACEBACK_LINES = (1, 6, 14)

_Section = enum.IntEnum(
    "_Section", "ANSWER FIRST_FINDINGS COUNTS OUTLIERS WHY WANT FINDINGS CRASH NOTES"
)


class _Rank(enum.IntEnum):
    """What gets room first."""

    ANSWER = enum.auto()
    DOUBT = enum.auto()  # what was not seen, and what was done to the user's files
    FAILING = enum.auto()  # what fails the run, and the answer to --want
    COUNTS = enum.auto()
    CAUSE = enum.auto()
    FINDING = enum.auto()  # each in a line
    WARNING_IN_TWO_LINES = enum.auto()  # or an error
    WHOLE_WARNING = enum.auto()
    NOTE = enum.auto()
    ARITHMETIC = enum.auto()
    WHOLE_MESSAGE = enum.auto()
    FIX = enum.auto()
    REASON = enum.auto()  # of each further driver, and more on the returns
    DETAIL = enum.auto()
    SPARE = enum.auto()


def styled(summary: Summary, run: Run, encoding: str = "utf-8") -> Text:
    """The report of one target, for a terminal with this encoding."""
    items = list(_items(summary, run))
    shown = fitting.fit(items, HEIGHT - _FOOTER_HEIGHT, encoding)
    suggests_want = bool(notes.next_step(summary)) and _shows_counts(summary, run)
    footer = _footer(_left_out(items, shown), suggests_want)
    return join_sections([*fitting.sections_of(shown), footer], encoding)


def styled_all(reports: Sequence[tuple[Summary, Trace]], encoding: str = "utf-8") -> Text:
    """The verdict on all targets, and then each one's. Very many need more than one screen."""
    overall = wrapped(
        verdict.of_all_targets([summary for summary, _ in reports]), hang=2, style="bold"
    )
    items = [Item(0, [Form(_Rank.ANSWER, first_lines(overall, 2))])]
    notes_seen: set[str] = set()
    for summary, trace in reports:
        for item in sorted(_items(summary, trace.run), key=lambda item: item.section):
            words = "".join(line.plain for line in item.forms[-1].lines)
            if item.kind != "note" or words not in notes_seen:
                items.append(dataclasses.replace(item, section=1))
            notes_seen.add(words)
    room = max(HEIGHT - _FOOTER_HEIGHT, _LEAST_HEIGHT_OF_TARGET * (len(reports) + 1))
    shown = fitting.fit(items, room, encoding)
    footer = _footer(_left_out(items, shown), suggests_want=False)
    return join_sections([*fitting.sections_of(shown), footer], encoding)


def _items(summary: Summary, run: Run) -> Iterator[Item]:
    outline = outline_of(summary)
    is_check = run.gate is not None and run.gate.check
    shows_counts = _shows_counts(summary, run)
    if is_check:
        yield _verdict(outline, f"{phrases.target(summary)}: ")
    if shows_counts or verdict.ended_early(summary):
        lines = wrapped(outline.answer, style="" if is_check else "bold")
        section = _Section.COUNTS if is_check and shows_counts else _Section.ANSWER
        rank = _Rank.FAILING if is_check else _Rank.ANSWER
        yield Item(section, [Form(rank, first_lines(lines, 4)), Form(_Rank.DETAIL, lines)])
    if outline.verdict and not is_check:
        yield _verdict(outline, "")
    if shows_counts:
        yield from _counts(summary, outline)
        yield from _why(outline, summary.explanation.law)
        want = list(text.suggestion(outline))
        yield Item(
            _Section.WANT, [Form(_Rank.FAILING, first_lines(want, 6)), Form(_Rank.DETAIL, want)]
        )
    for worded in outline.findings:
        yield _finding(worded, _Section.FIRST_FINDINGS if is_check else _Section.FINDINGS)
    yield from _crash(outline)
    yield from _notes(summary, outline)


def _shows_counts(summary: Summary, run: Run) -> bool:
    """`check` shows them only where an expectation or a trainer was asked for."""
    if run.gate is None or not run.gate.check or run.gate.expect:
        return True
    has_trainer = summary.framework.name not in (frameworks.DEFAULT.name, LOOP)
    return has_trainer or "--framework" in run.command


def _verdict(outline: Outline, start: str) -> Item:
    lines = wrapped(
        f"{escape.clipped(start, WIDTH // 2)}{outline.verdict}",
        style="green" if outline.passed else "bold red",
    )
    return Item(_Section.ANSWER, [Form(_Rank.ANSWER, lines)])


def _counts(summary: Summary, outline: Outline) -> Iterator[Item]:
    if outline.counts is None:
        return
    has_setup = summary.setup.resets or summary.setup.steps

    def table(at_each_end: int) -> list[Text]:
        forms = counts.iteration_tables(summary, at_each_end)
        return fitting_table_lines(
            [each if has_setup else dataclasses.replace(each, rows=each.rows[1:]) for each in forms]
        )

    yield Item(_Section.COUNTS, [Form(_Rank.COUNTS, table(1)), Form(_Rank.SPARE, table(3))])
    yield Item(_Section.COUNTS, [Form(_Rank.REASON, wrapped(outline.counts.returns, hang=2))])
    if outline.counts.instances and any(each.outlier for each in summary.instances):
        outliers = table_lines(outline.counts.instances)
        yield Item(
            _Section.OUTLIERS, [Form(_Rank.NOTE, outliers[:3]), Form(_Rank.DETAIL, outliers)]
        )
    for remark in outline.counts.remarks:
        yield Item(_Section.COUNTS, [Form(_Rank.DETAIL, wrapped(remark, hang=2))])


def _why(outline: Outline, law: LawState) -> Iterator[Item]:
    for index, driver in enumerate(outline.drivers[:_MOST_ITEMS]):
        yield _driver(driver, is_first=index == 0)
    indent = _WHY_INDENT if outline.drivers else 0
    yield Item(_Section.WHY, [Form(_Rank.ARITHMETIC, wrapped(outline.arithmetic, indent, hang=2))])
    if keys := outline.inert_keys:
        more = len(keys) - _INERT_KEYS_NAMED
        names = ", ".join(keys[:_INERT_KEYS_NAMED]) + (f", +{more}" if more > 0 else "")
        yield Item(
            _Section.WHY,
            [Form(_Rank.ARITHMETIC, wrapped(f"Not the cause: {names}", indent, hang=2))],
        )
    for remark in outline.law_remarks[:_MOST_ITEMS]:
        rank = _Rank.SPARE if outline.drivers else _Rank.ARITHMETIC
        if law in ("disagrees", "clock"):
            rank = _Rank.CAUSE
        yield Item(_Section.WHY, [Form(rank, wrapped(remark, indent, hang=2))])


def _driver(driver: DriverPart, is_first: bool) -> Item:
    title = WHY_TITLE if is_first else ""
    source = " ".join(map(_short_place, driver.source.partition(";")[0].split(" ")))
    proof = "" if driver.verdict == "not_run" else f", {driver.verdict}"
    lines = wrapped(f"{driver.setting}   {source}{proof}", _WHY_INDENT, hang=2)
    lines[0] = Text(title.ljust(_WHY_INDENT) + lines[0].plain[_WHY_INDENT:])
    for line in lines:
        line.highlight_words([driver.setting, WHY_TITLE], "bold")
        line.highlight_words([driver.verdict], text.STYLES.get(driver.verdict, ""))
    with_reason = [*lines, *wrapped(driver.reason, _WHY_INDENT + 2, style="dim")]
    # The answer gives the first one's reason.
    rank = _Rank.SPARE if is_first else _Rank.REASON
    return Item(_Section.WHY, [Form(_Rank.CAUSE, first_lines(lines, 2)), Form(rank, with_reason)])


def _finding(worded: WordedFinding, section: int) -> Item:
    finding = worded.finding
    label = f"{finding.severity} {finding.rule}"
    heading = "  ".join(phrases.present(label, _short_place(worded.where)))
    run_on = wrapped(f"{heading}  {escape.one_line(finding.message)}", hang=2)
    apart = [*wrapped(heading, hang=2), *wrapped(finding.message, 2)]
    for lines in (run_on, apart):
        lines[0].highlight_words([finding.rule], "bold")
        lines[0].stylize(text.STYLES.get(finding.severity, ""), 0, len(finding.severity))
    ranks = [_Rank.FINDING, _Rank.WARNING_IN_TWO_LINES, _Rank.WHOLE_WARNING]
    if finding.fails:
        ranks[0] = _Rank.FAILING
    elif finding.severity == "note":
        ranks[1:] = _Rank.NOTE, _Rank.WHOLE_MESSAGE
    forms = [
        # The message gets lines of its own where that costs none.
        Form(rank, apart if len(apart) <= min(most, len(run_on)) else first_lines(run_on, most))
        for rank, most in zip(ranks, _FINDING_LINES, strict=True)
    ]
    if finding.severity != "note":
        fix = wrapped(worded.fix, 2, hang=2, style="dim")
        forms.append(Form(_Rank.FIX, forms[-1].lines + fix))
    return Item(section, forms, "finding")


def _short_place(place: str) -> str:
    """The end of a long path, which has the file's name and the line."""
    if len(place) <= _LONGEST_PLACE:
        return place
    end = place[-_LONGEST_PLACE:]
    return f"...{end[max(end.find('/'), 0) :]}"


def _crash(outline: Outline) -> Iterator[Item]:
    ranks = (_Rank.FINDING, _Rank.NOTE, _Rank.DETAIL)
    lines = [line for line in text.verbatim(outline.traceback or outline.output_tail) if line]
    sizes = zip(ranks, _TRACEBACK_LINES, strict=True)
    yield Item(_Section.CRASH, [Form(rank, _last_frames(lines, most)) for rank, most in sizes])


def _last_frames(lines: list[Text], most: int) -> list[Text]:
    """So many last lines, but from the start of a frame if they hold one."""
    last = lines[-most:]
    starts = (at for at, line in enumerate(last) if line.plain.lstrip().startswith('File "'))
    return last[next(starts, 0) :]


def _notes(summary: Summary, outline: Outline) -> Iterator[Item]:
    doubts = notes.doubts(summary)
    passed = audit.passed(summary)  # the audit's totals stand for these
    for note in (note for note in outline.notes if note not in passed):
        lines = wrapped(note, hang=2, style="" if note in doubts else "dim")
        rank = _Rank.DOUBT if note in doubts else _Rank.NOTE
        if note.startswith(changes.START):
            lines, rank = wrapped(note, hang=2), _Rank.FINDING
        forms = [Form(rank, first_lines(lines, 2)), Form(_Rank.WHOLE_MESSAGE, lines)]
        yield Item(_Section.NOTES, forms, "note")


def _left_out(items: list[Item], shown: dict[Item, list[Text]]) -> Counter[str]:
    return Counter(item.kind for item in items if item.kind and item not in shown)


def _footer(left_out: Counter[str], suggests_want: bool) -> list[Text]:
    more = [plural(count, f"more {kind}") for kind, count in sorted(left_out.items())]
    line = f"{phrases.capitalised(listed([*more, 'details']))}: --verbose."
    with_want = f"{line}  For another count: --want resets=1"
    return wrapped(with_want if suggests_want and len(with_want) <= WIDTH else line, style="dim")
