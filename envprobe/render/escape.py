"""Keeps users' text as text, whatever reads the report: a terminal, a CI log or a browser."""

from __future__ import annotations

import html
import re

_COLOURS = re.compile(r"\x1b\[[0-9;]*m")
# Controls, line and direction marks, and what XML or UTF-8 cannot hold.
_CONTROL = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
# A CI runner obeys `::name::` at the start of a line, and `##[name]` anywhere in one.
_LEADING_COMMAND = re.compile(r"^(?P<indent>[^\S\n]*):(?=:)", re.MULTILINE)
_INLINE_COMMAND = re.compile(r"(?P<prefix>##(?:vso|teamcity)?)(?=\[)", re.IGNORECASE)
_ELLIPSIS = " ... "


def safe(text: str) -> str:
    """The text without colours, and with "?" for each control character but tab and line end."""
    return _CONTROL.sub("?", _COLOURS.sub("", text.replace("\r\n", "\n")))


def one_line(text: str) -> str:
    """Safe text, with one space for each run of white space."""
    return " ".join(safe(text).split())


def clipped(text: str, longest: int) -> str:
    """Shorten the text in its middle, since the point of a traceback is at its end."""
    if len(text) <= longest:
        return text
    half = (longest - len(_ELLIPSIS)) // 2
    return f"{text[:half]}{_ELLIPSIS}{text[-half:]}"


def encodable(text: str, encoding: str) -> str:
    """The text with a backslash escape for each character that the encoding lacks."""
    return text.encode(encoding, "backslashreplace").decode(encoding)


def for_logs(text: str) -> str:
    """Put a space into whatever a CI runner would take for a command.

    Apply it after lines are broken, since a break can put `::` first.
    """
    text = _LEADING_COMMAND.sub(r"\g<indent>: ", text)
    return _INLINE_COMMAND.sub(r"\g<prefix> ", text)


def markup_for_logs(markup: str) -> str:
    """Like `for_logs`, for HTML or XML. It uses character references, so the text is unchanged."""
    return _LEADING_COMMAND.sub(r"\g<indent>&#58;", markup).replace("[", "&#91;")


def for_html(text: str) -> str:
    """Escape text for an element or a quoted attribute. It is ASCII, so any locale prints it."""
    return markup_for_logs(html.escape(safe(text)).encode("ascii", "xmlcharrefreplace").decode())
