"""Small pieces of English that messages and reports share."""

from __future__ import annotations

from collections.abc import Iterable, Mapping


def plural(count: float, noun: str) -> str:
    """A count with its noun, as in "1 step" and "2 steps"."""
    return f"1 {noun}" if count == 1 else f"{number(count)} {noun}s"


def number(value: float) -> str:
    """A whole number as it is, and any other with one decimal."""
    return str(int(value)) if float(value).is_integer() else f"{value:.1f}"


def amount_of(value: float) -> str:
    """A return or a mean, with four digits unless it has more before the point."""
    return f"{value:.0f}" if 1000 <= abs(value) < 1e9 else f"{value + 0.0:.4g}"


def listed(words: Iterable[str], conjunction: str = "and") -> str:
    """Join words as in "a, b and c"."""
    *first, last = words
    return f"{', '.join(first)} {conjunction} {last}" if first else last


def sentence(text: str) -> str:
    """End the text with a full stop, which an exception's message may lack."""
    return text if text.endswith((".", "!", "?")) else f"{text}."


def place(file: str | None, line: int | None) -> str:
    """Write "file:line", or as much of it as is known."""
    if file is None:
        return ""
    return file if line is None else f"{file}:{line}"


def assignments(settings: Mapping[str, object]) -> str:
    """Write settings as in "a=1, b=2"."""
    return ", ".join(f"{key}={value}" for key, value in settings.items())
