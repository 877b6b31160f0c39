"""Writes one line as Markdown, so that neither the parser nor the site acts on its text."""

from __future__ import annotations

import re

from envprobe.render import escape
from envprobe.render.document import InlineCode, Line, Strong

LONGEST_TEXT = 1500
_LONGEST_CODE = 300

# Sites look for mentions, links and emoji after escapes are undone, and spare only code. Names
# from source code are set as code too, since escapes would make them hard to read.
_NEEDS_CODE = re.compile(
    r"""
      @ | \#\w | GH-\d                    # a mention, or a reference to an issue
    | \b(?=\d*[a-f])[a-f\d]{7,40}\b       # a commit
    | :// | www\. | mailto: | xmpp:       # a link
    | :[\w+-]+:                           # an emoji
    | \$                                  # a formula
    | [^\W_]_+[^\W_] | \.py\b | ^\(?--\w  # a name, a file or an option
    | \*\*\*                              # a masked secret
    """,
    re.IGNORECASE | re.VERBOSE,
)
# Code in backticks, as the rules write it. It counts as one word, even with spaces in it.
_QUOTED_CODE = re.compile(r"`(?P<code>[^`]+)`(?P<punctuation>[.,;:)]*)(?!\S)")
_WORD = re.compile(rf"{_QUOTED_CODE.pattern}|\S+")
_WORD_PARTS = re.compile(r"(\(?)(.*?)([.,;:]?)", re.DOTALL)  # a bracket, the word, punctuation
_ESCAPES = str.maketrans(
    {"&": "&amp;", "<": "&lt;", ">": "&gt;", **{mark: f"\\{mark}" for mark in "\\`*_[]|~#"}}
)
# It matches up to the mark that would make the line a list, a heading or a table.
_BEFORE_BLOCK_MARK = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[-+=:]))")


def line(parts: Line, longest: int = LONGEST_TEXT) -> str:
    """The line as Markdown. Each of its parts is clipped to `longest` characters."""
    written = "".join(_part(part, longest) for part in parts).strip()
    return _BEFORE_BLOCK_MARK.sub(r"\1\\", written)


def code(text: str, longest: int) -> str:
    """The text between enough backticks to hold those that it has itself."""
    text = escape.clipped(escape.one_line(text), longest) or " "
    backticks = "`" * (most_backticks_in_a_row(text) + 1)
    padding = " " if "`" in text else ""
    return f"{backticks}{padding}{text}{padding}{backticks}"


def prose(text: str, longest: int) -> str:
    """The text on one line, with each word either escaped or set as code."""
    words = _WORD.finditer(escape.clipped(escape.one_line(text), longest))
    return " ".join(_word(match.group()) for match in words)


def most_backticks_in_a_row(text: str) -> int:
    """A run of backticks cannot close code that was opened with a longer one."""
    return max(map(len, re.findall("`+", text)), default=0)


def _part(part: str | InlineCode | Strong, longest: int) -> str:
    if isinstance(part, InlineCode):
        return code(part.text, min(longest, _LONGEST_CODE))
    if isinstance(part, Strong):
        text = prose(part.text, longest)
        return f"**{text}**" if text else ""
    # `prose` drops the spaces at both ends, which set the part off from its neighbours.
    text = prose(part, longest)
    if text and part.endswith(" "):
        text += " "
    return f" {text}" if part.startswith(" ") else text


def _word(word: str) -> str:
    if quoted := _QUOTED_CODE.fullmatch(word):
        return code(quoted["code"], len(word)) + quoted["punctuation"]
    if not _NEEDS_CODE.search(word):
        return word.translate(_ESCAPES)
    parts = _WORD_PARTS.fullmatch(word)
    assert parts is not None
    before, core, after = parts.groups()
    if core.endswith(")") and "(" not in core:  # the bracket belongs to the sentence
        core, after = core.removesuffix(")"), f"){after}"
    return before + code(core, len(word)) + after
