"""Lays text out for an 80-column terminal."""

from __future__ import annotations

import bisect
import itertools
import re
import textwrap
from collections.abc import Iterable, Iterator

from rich.cells import cell_len, get_character_cell_size
from rich.text import Text

from envprobe.render import escape
from envprobe.render.document import Row, Table

WIDTH = 80
_LONGEST_TEXT = 4000
_COLUMN_GAP = "  "
_TAB_WIDTH = 4
_CUT = " ..."

# For a line that has to be broken a second time.
_MOST_CHARACTERS = 2 * WIDTH  # in one line; some characters take no column
_SHORTEST_LINE = WIDTH // 4  # if the last space comes before this, a word is broken instead
_HANG = 2
_DEEPEST_MARGIN = 12


def wrapped(text: str | None, indent: int = 0, hang: int = 0, style: str = "") -> list[Text]:
    """Break text into lines. Those after the first are indented by `hang` more."""
    lines = textwrap.wrap(
        escape.clipped(escape.safe(text or ""), _LONGEST_TEXT),
        WIDTH,
        initial_indent=" " * indent,
        subsequent_indent=" " * (indent + hang),
        break_on_hyphens=False,
    )
    return [Text(line, style) for line in lines]


def first_lines(lines: list[Text], most: int) -> list[Text]:
    """Cut wrapped text off after so many lines, at a word, and mark that."""
    if len(lines) <= most:
        return lines
    last = lines[most - 1].copy()
    if len(last) > WIDTH - len(_CUT):
        space = last.plain.rfind(" ", _SHORTEST_LINE, WIDTH - len(_CUT))
        last.truncate(space if space > 0 else WIDTH - len(_CUT))
    return [*lines[: most - 1], last.append(_CUT)]


def table_lines(table: Table) -> list[Text]:
    """Align the columns. The last one may hold a list, which is broken between its items."""
    widths = [max(map(len, column)) for column in zip(table.header, *table.rows, strict=True)]
    lines = _row_lines(table.header, table, widths, "dim")
    for row in table.rows:
        lines += _row_lines(row, table, widths)
    return lines


def fitting_table_lines(forms: list[Table]) -> list[Text]:
    """The first form of a table in which no row has to be broken, or else the last."""
    for table in forms:
        lines = table_lines(table)
        if len(lines) == 1 + len(table.rows) and all(len(line) <= WIDTH for line in lines):
            break
    return lines


def fill_lines(pieces: Iterable[str], width: int) -> list[str]:
    """Put as many pieces on each line as fit. A piece is never broken."""
    lines = [""]
    for piece in pieces:
        if lines[-1] and len(lines[-1] + piece.rstrip()) > width:
            lines.append("")
        lines[-1] += piece
    return [line.rstrip() for line in lines]


def join_sections(sections: Iterable[Iterable[Text]], encoding: str) -> Text:
    """Join sections with a blank line between them, and make each line safe to print.

    Every line of a text report passes through here.
    """
    joined = []
    for section in sections:
        if lines := printable_lines(section, encoding):
            joined.append(Text("\n").join(lines))
    return Text("\n\n").join(joined).append("\n")


def printable_lines(lines: Iterable[Text], encoding: str) -> list[Text]:
    """The lines as `join_sections` prints them."""
    return [part for line in lines for part in _printable(line, encoding)]


def _row_lines(row: Row, table: Table, widths: list[int], style: str = "") -> list[Text]:
    *cells, last_cell = row
    start = ""
    for column, cell in enumerate(cells):
        align = str.rjust if column in table.number_columns else str.ljust
        start += align(cell, widths[column]) + _COLUMN_GAP
    items = re.split("(?<=, )", last_cell)
    first, *others = fill_lines(items, WIDTH - len(start))
    # Further lines begin under the last cell, or as far to the left of it as they need.
    further = [Text(line.rjust(min(len(start) + len(line), WIDTH))) for line in others]
    return [Text((start + first).rstrip(), style), *further]


def _printable(line: Text, encoding: str) -> Iterator[Text]:
    """Escape the line, and break it again if escapes or wide characters have made it too long."""
    text = escape.safe(line.plain).replace("\n", " ").expandtabs(_TAB_WIDTH)
    text = escape.for_logs(escape.encodable(text, encoding))
    if text == line.plain and cell_len(text) <= WIDTH:
        yield line  # with the styles of its parts
        return
    indent = len(text) - len(text.lstrip(" "))
    margin = " " * min(indent + _HANG, _DEEPEST_MARGIN)
    while len(text) > _MOST_CHARACTERS or cell_len(text) > WIDTH:
        end = _break_point(text)
        yield Text(text[:end].rstrip(), line.style)
        rest = text[end:].lstrip(" ")
        # The break may have put "::" first. The rest of the text has been escaped already.
        text = escape.for_logs(margin + rest[:2]) + rest[2:]
    yield Text(text, line.style)


def _break_point(text: str) -> int:
    """Where the first line of this text ends: at its last space, or else at the last column."""
    columns_so_far = itertools.accumulate(map(get_character_cell_size, text[:_MOST_CHARACTERS]))
    fitting = bisect.bisect_right(list(columns_so_far), WIDTH)
    space = text.rfind(" ", _SHORTEST_LINE, fitting + 1)
    return space if space > 0 else fitting
