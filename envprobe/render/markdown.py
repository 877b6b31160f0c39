"""The report for a thread on GitHub or Discourse. All room is counted in bytes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from envprobe.model.summary import Summary
from envprobe.model.trace import Trace
from envprobe.render import escape, sections
from envprobe.render import markdown_inline as inline
from envprobe.render.document import (
    Block,
    Bullet,
    BulletList,
    InlineCode,
    Line,
    Paragraph,
    Row,
    Section,
    Strong,
    Table,
    Verbatim,
)
from envprobe.render.outline import outline_of
from envprobe.render.wording import phrases, verdict

# GitHub takes 65,536 characters. This leaves some for the poster's own words.
_ROOM = 60_000
_ROOM_FOR_TARGET_LIST = _ROOM // 4
_ROOM_FOR_TARGET_TITLE = 300
_LEAST_ROOM_FOR_TARGET = 5000
_ROOM_PER_HEAD_CHARACTER = 40  # keeps a head small in a small room, however much is escaped
_BLANK_LINE = "\n\n"

# Lengths in characters.
_LEAST_OF_ANSWER = 300
_LEAST_OF_VERBATIM = 20
_LONGEST_TARGET_NAME = 60
_LONGEST_TITLE = 100
_LONGEST_CELL = 200
_SHORTEST_FENCE = 3

_LEFT_OUT = "(The rest is left out, to fit a comment. The HTML and JSON reports have it.)"


def render(summary: Summary, trace: Trace) -> str:
    """The report of one target."""
    return _report(summary, trace, _ROOM)


def render_all(reports: Sequence[tuple[Summary, Trace]]) -> str:
    """A list of the targets, and then as many of their reports as fit."""
    summaries = [summary for summary, _ in reports]
    names = phrases.target_names(summaries)
    head = _target_list(names, summaries)
    room = _ROOM - _size(head)
    share = max(room // max(len(reports), 1) - _ROOM_FOR_TARGET_TITLE, _LEAST_ROOM_FOR_TARGET)

    def titled_report(index: int) -> str:
        summary, trace = reports[index]
        title = inline.code(names[index], _LONGEST_TARGET_NAME)
        return f"## {title}\n\n{_report(summary, trace, share)}"

    # The targets that failed come first, in case there is no room for all.
    order = sorted(range(len(reports)), key=lambda index: summaries[index].passed is not False)
    return "\n".join([head, *_while_fitting(map(titled_report, order), room)]).rstrip("\n") + "\n"


def document(answer: str, subject: Line, body: list[Section], room: int = _ROOM) -> str:
    """Write a bold answer, a line under it, and the sections, which are cut to fit the room."""
    longest = min(inline.LONGEST_TEXT, room // _ROOM_PER_HEAD_CHARACTER)
    answer_line = inline.line([Strong(answer)], max(longest, _LEAST_OF_ANSWER))
    head = "\n".join(phrases.present(answer_line, inline.line(subject, longest)))
    written = _sharing_room(body, room - _size(head))
    return escape.for_logs(_BLANK_LINE.join(phrases.present(head, *written))) + "\n"


def _target_list(names: list[str], summaries: list[Summary]) -> str:
    bullets = [
        Bullet([InlineCode(name), f": {verdict.of_target(summary) or summary.answer}"])
        for name, summary in zip(names, summaries, strict=True)
    ]
    answer = verdict.of_all_targets(summaries) or ""
    return document(answer, [], [Section(None, [BulletList(bullets)])], _ROOM_FOR_TARGET_LIST)


def _report(summary: Summary, trace: Trace, room: int) -> str:
    outline = outline_of(summary)
    body = [*sections.main_sections(outline), *sections.folded_sections(summary, trace)]
    return document(outline.answer, sections.subject_line(outline), body, room)


def _size(text: str) -> int:
    """The bytes that the text takes in the document, with the blank line after it."""
    return len(escape.for_logs(text).encode()) + len(_BLANK_LINE)


def _sharing_room(body: list[Section], room: int) -> list[str]:
    """Write the sections. Short ones are kept whole, and the long ones share what those leave."""
    written = [_section(section, room) for section in body]
    weight_left = sum(section.weight for section in body)
    shortest_first = sorted(
        range(len(body)), key=lambda index: _size(written[index]) / body[index].weight
    )
    for index in shortest_first:
        section = body[index]
        share = room * section.weight // weight_left
        if _size(written[index]) > share:
            written[index] = _section(section, share)
        room -= _size(written[index])
        weight_left -= section.weight
    return written


def _while_fitting(pieces: Iterable[str], room: int) -> Iterator[str]:
    """The first pieces, and a remark in place of those that do not fit."""
    for piece in pieces:
        room -= _size(piece)
        if room < _size(_LEFT_OUT):
            yield f"\n{_LEFT_OUT}"
            return
        yield piece


def _section(section: Section, room: int) -> str:
    title = inline.prose(section.title or "", _LONGEST_TITLE)
    start = end = ""
    if section.can_fold:
        start, end = f"<details><summary>{title}</summary>\n", "\n\n</details>"
    elif title:
        start = f"### {title}\n"
    room -= _size(start + end)
    pieces = (piece for block in section.blocks for piece in _after_blank_line(block, room))
    return (start + "\n".join(_while_fitting(pieces, room)) + end).lstrip("\n")


def _after_blank_line(block: Block, room: int) -> Iterator[str]:
    for index, piece in enumerate(_pieces(block, room)):
        yield f"\n{piece}" if index == 0 else piece


def _pieces(block: Block, room: int) -> Iterator[str]:
    """The block in pieces, between which it may be cut off."""
    if isinstance(block, Paragraph):
        yield inline.line(block.line)
    elif isinstance(block, Verbatim):
        yield _fenced(block, room - _size(_LEFT_OUT) - 2 * len(_BLANK_LINE))
    elif isinstance(block, Table):
        columns = range(len(block.header))
        alignments = ["--:" if column in block.number_columns else "---" for column in columns]
        yield f"{_row(block.header)}\n|{'|'.join(alignments)}|"
        yield from map(_row, block.rows)
    else:
        for bullet in block.bullets:
            below = "".join(f"\n  - {inline.line([text])}" for text in bullet.below)
            yield f"- {inline.line(bullet.line)}{below}"


def _row(cells: Row) -> str:
    written = (inline.prose(cell.replace("|", "/"), _LONGEST_CELL) for cell in cells)
    return f"| {' | '.join(written)} |"


def _fenced(block: Verbatim, room: int) -> str:
    """A code block. Its text is clipped by a tenth at a time until the block fits."""
    text = escape.safe(block.text)
    longest = max(room, _LEAST_OF_VERBATIM)
    while True:
        shown = escape.clipped(text, longest)
        fence = "`" * max(inline.most_backticks_in_a_row(shown) + 1, _SHORTEST_FENCE)
        fenced = f"{fence}{block.language}\n{shown}\n{fence}"
        if _size(fenced) <= room or longest <= _LEAST_OF_VERBATIM:
            return fenced
        longest = longest * 9 // 10
