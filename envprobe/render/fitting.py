"""Fills a screen with the most important of more lines than it has room for."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from dataclasses import dataclass

from rich.text import Text

from envprobe.render.wrapping import printable_lines


@dataclass(frozen=True)
class Form:
    """One way to show an item. An item's later forms are longer, and replace the earlier ones."""

    rank: int  # the lowest gets its room first
    lines: list[Text]


@dataclass(eq=False)
class Item:
    """Something to show. The items of a section stand together, with a blank line around them."""

    section: int
    forms: list[Form]
    kind: str = ""  # "finding" or "note", if the report is to say that it was left out


def fit(items: list[Item], room: int, encoding: str) -> dict[Item, list[Text]]:
    """The lines of each item that is shown, in the items' order."""
    shown: dict[Item, list[Text]] = {}
    offers = [(form, item) for item in items for form in item.forms if form.lines]
    for form, item in sorted(offers, key=lambda offer: offer[0].rank):
        tried = shown | {item: printable_lines(form.lines, encoding)}
        blank_lines = len({each.section for each in tried}) - 1
        if sum(map(len, tried.values())) + blank_lines <= room:
            shown = tried
    return {item: shown[item] for item in items if item in shown}


def sections_of(shown: dict[Item, list[Text]]) -> list[Iterable[Text]]:
    """The lines by section."""
    ordered = sorted(shown, key=lambda item: item.section)
    return [
        [line for item in group for line in shown[item]]
        for _, group in itertools.groupby(ordered, key=lambda item: item.section)
    ]
