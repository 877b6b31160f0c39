"""The parts of a document, which each format writes in its own way.

Every string in them is plain text: escaping is left to the format.
"""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass
class InlineCode:
    """A name or a value, inside a line."""

    text: str


@dataclass
class Strong:
    """Words that stand out."""

    text: str
    tone: str = ""  # chooses a colour: a severity, "passed" or "failed"


Line = list[str | InlineCode | Strong]
Row = list[str]


@dataclass
class Paragraph:
    """One line of running text."""

    line: Line


@dataclass
class Bullet:
    """An entry of a list, with further sentences below it."""

    line: Line
    below: list[str] = field(default_factory=list)


@dataclass
class BulletList:
    """A list of entries."""

    bullets: list[Bullet]


@dataclass
class Table:
    """Rows of cells, each as long as the header."""

    header: Row
    rows: list[Row]
    number_columns: range  # these are aligned to the right


@dataclass
class Verbatim:
    """Text whose lines and spaces are kept."""

    text: str
    language: str = "text"


Block = Paragraph | BulletList | Table | Verbatim


@dataclass
class Section:
    """Blocks under one title."""

    title: str | None
    blocks: list[Block]
    weight: int = 1  # its share of the room, where that is short
    can_fold: bool = False
    starts_open: bool = False  # for one that can fold, on a page that has room for it
