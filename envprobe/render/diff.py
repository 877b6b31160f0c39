"""`envprobe diff` in text, Markdown and JSON."""

from __future__ import annotations

from collections.abc import Iterator

from rich.text import Text

from envprobe.model.diff import Change, CountChange, Diff
from envprobe.model.summary import Finding
from envprobe.model.words import place
from envprobe.render import escape, json, markdown
from envprobe.render.document import (
    Bullet,
    BulletList,
    InlineCode,
    Line,
    Paragraph,
    Row,
    Section,
    Strong,
    Table,
)
from envprobe.render.wording import phrases
from envprobe.render.wrapping import join_sections, table_lines, wrapped

FORMATS = ("text", "markdown", "json")
_MOST_ROWS = 15
_MOST_BULLETS = 60
_LONGEST_VALUE = 120


def render(format: str, diff: Diff) -> str:
    """The diff in one of FORMATS."""
    if format == "json":
        return json.dumps(diff)
    if format == "markdown":
        return markdown.document(diff.answer, [], _sections(diff))
    return styled(diff).plain


def styled(diff: Diff, encoding: str = "utf-8") -> Text:
    """The diff for a terminal with this encoding."""
    answer = wrapped(diff.answer, style="bold")
    return join_sections([answer, *map(_section_lines, _sections(diff))], encoding)


def _sections(diff: Diff) -> list[Section]:
    sections = []
    if diff.counts:
        sections.append(Section(None, [_count_table(diff.counts)]))
    if diff.remarks:
        sections.append(Section(None, [Paragraph([remark]) for remark in diff.remarks]))
    with_effect_first = sorted(diff.settings, key=lambda change: change.effect is None)
    lists = {
        "Settings": [
            Bullet(_change(each), below=phrases.present(each.effect)) for each in with_effect_first
        ],
        "Also changed": [Bullet(_change(each)) for each in diff.run],
        "Versions": [Bullet(_change(each)) for each in diff.versions],
        "New findings": [_finding(each) for each in diff.new_findings],
        "Findings that are gone": [_finding(each) for each in diff.gone_findings],
    }
    for title, bullets in lists.items():
        if bullets:
            sections.append(Section(title, [_first_bullets(bullets)]))
    return sections


def _first_bullets(bullets: list[Bullet]) -> BulletList:
    shown = bullets[:_MOST_BULLETS]
    if len(bullets) > len(shown):
        shown.append(Bullet([f"({len(bullets) - len(shown)} more)"]))
    return BulletList(shown)


def _count_table(counts: list[CountChange]) -> Table:
    """The totals are always shown, however many other counts changed."""
    totals = [change for change in counts if change.part == "run"]
    others = [change for change in counts if change.part != "run"]
    shown = others[:_MOST_ROWS]
    rows = list(_count_rows(shown))
    if len(others) > len(shown):
        rows.append([f"({len(others) - len(shown)} more)", "", "", "", ""])
    rows += _count_rows(totals)
    has_causes = any(change.keys or change.by_lengths for change in shown)
    header = ["", "", "old", "new", "because of" if has_causes else ""]
    return Table(header, rows, number_columns=range(2, 4))


def _count_rows(counts: list[CountChange]) -> Iterator[Row]:
    previous_label = None
    for change in counts:
        part = "total" if change.part == "run" else change.part
        label = f"{part} {change.iteration}" if change.iteration else part
        causes = [*change.keys, "episode lengths"] if change.by_lengths else change.keys
        shown_label = "" if label == previous_label else label
        yield [shown_label, change.count, str(change.old), str(change.new), ", ".join(causes)]
        previous_label = label


def _change(change: Change) -> Line:
    return [Strong(change.key), ": ", _value(change.old), " -> ", _value(change.new)]


def _value(value: object) -> InlineCode:
    if value is None:
        return InlineCode("unset")
    return InlineCode(escape.clipped(phrases.setting_value(value), _LONGEST_VALUE))


def _finding(finding: Finding) -> Bullet:
    line: Line = [Strong(finding.severity), " ", InlineCode(finding.rule)]
    if finding.file:
        line += [" at ", InlineCode(place(finding.file, finding.line))]
    return Bullet(line, below=[finding.message])


def _section_lines(section: Section) -> Iterator[Text]:
    if section.title:
        yield Text(section.title, "bold")
    for block in section.blocks:
        if isinstance(block, Table):
            yield from table_lines(block)
        elif isinstance(block, Paragraph):
            yield from wrapped(_plain(block.line), hang=2)
        elif isinstance(block, BulletList):
            for bullet in block.bullets:
                yield from wrapped(_plain(bullet.line), indent=2, hang=2)
                yield from wrapped(" ".join(bullet.below), indent=6, style="dim")


def _plain(line: Line) -> str:
    return "".join(part if isinstance(part, str) else part.text for part in line)
