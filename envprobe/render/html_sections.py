"""Writes a document's sections as HTML, each within a limit of bytes."""

from __future__ import annotations

from envprobe.render import escape
from envprobe.render.document import (
    Block,
    BulletList,
    InlineCode,
    Line,
    Paragraph,
    Row,
    Section,
    Strong,
    Table,
)

# With the timeline's own limit, these keep a page under 2 MB.
_BYTES_PER_WEIGHT = 18_000
_MOST_BYTES_IN_LINE = 18_000
_LONGEST_TEXT = 1500  # characters

_LEAST_OF_VERBATIM = 20  # characters
_LEAST_ROOM_FOR_VERBATIM = 200
_ROOM_FOR_TAGS = 20


def section(content: Section) -> str:
    """The section with its title. Where it is too long, its last blocks are left out."""
    room = _BYTES_PER_WEIGHT * content.weight
    blocks = []
    for block in content.blocks:
        blocks.append(_block(block, room))
        room -= len(blocks[-1])
        if room < 0:
            blocks.append("<p>The rest is left out. The JSON report has it.</p>")
            break
    body, title = "\n".join(blocks), text(content.title or "")
    if content.can_fold:
        tag = "<details open>" if content.starts_open else "<details>"
        return f"{tag}<summary>{title}</summary>{body}</details>"
    return f"<h2>{title}</h2>{body}" if title else body


def line(parts: Line) -> str:
    """The parts of a line, for use inside an element."""
    written = ""
    for part in parts:
        if len(written) > _MOST_BYTES_IN_LINE:
            return f"{written} ..."
        if isinstance(part, InlineCode):
            written += f"<code>{text(part.text)}</code>"
        elif isinstance(part, Strong):
            written += f'<strong data-tone="{text(part.tone)}">{text(part.text)}</strong>'
        else:
            written += text(part)
    return written


def text(words: str) -> str:
    """Plain text, clipped and escaped."""
    return escape.for_html(escape.clipped(words, _LONGEST_TEXT))


def _block(block: Block, room: int) -> str:
    if isinstance(block, Paragraph):
        return f"<p>{line(block.line)}</p>"
    if isinstance(block, BulletList):
        return _bullet_list(block, room)
    if isinstance(block, Table):
        return _table(block)
    return _verbatim(block.text, room)


def _bullet_list(block: BulletList, room: int) -> str:
    written = ""
    for bullet in block.bullets:
        below = "".join(f"<small>{text(each)}</small>" for each in bullet.below)
        written += f"<li>{line(bullet.line)}{below}</li>"
        if len(written) > room:
            break
    return f"<ul>{written}</ul>"


def _table(table: Table) -> str:
    def row(tag: str, cells: Row) -> str:
        written = ""
        for column, cell in enumerate(cells):
            attribute = ' class="number"' if column in table.number_columns else ""
            written += f"<{tag}{attribute}>{text(cell)}</{tag}>"
        return f"<tr>{written}</tr>"

    rows = row("th", table.header) + "".join(row("td", cells) for cells in table.rows)
    return f'<div class="wide"><table>{rows}</table></div>'


def _verbatim(words: str, room: int) -> str:
    """Escapes make text longer, so it is clipped by a quarter at a time until it fits."""
    most_bytes = max(room - _ROOM_FOR_TAGS, _LEAST_ROOM_FOR_VERBATIM)
    longest = max(room, _LEAST_OF_VERBATIM)
    while True:
        shown = escape.for_html(escape.clipped(words, longest))
        if len(shown) <= most_bytes:
            return f"<pre>{shown}</pre>"
        longest = longest * 3 // 4
