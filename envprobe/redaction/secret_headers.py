"""Finds the values of HTTP headers that carry a secret. Such a value may have several parts."""

from __future__ import annotations

import re
from collections.abc import Iterator

from envprobe.redaction.secret_names import MASK, is_secret

# The upper bounds on repeats in these patterns keep a search of a long text fast.

_HEADER_NAME = r"""
    (?: [\w-]{0,40} (?: authorization | cookie )   # Set-Cookie, HTTP_AUTHORIZATION
      | [a-z]{1,40} (?: -[a-z]{1,40} ){1,6}        # X-Api-Key, Private-Token
      | auth
    )
"""
_NAME_START = r"(?: (?<=\\[nrt]) | (?<![\w\\-]) )"  # in a repr, a line starts after \n

# A header's name, and all that follows it up to its value.
_HEADER = re.compile(
    rf"""
    {_NAME_START} (?P<name> {_HEADER_NAME} )
    \\*["']?\]? [ \t]{{0,9}} (?: :(?![:/]) | =>? (?!=) ) [ \t]{{0,40}}
    (?: b? \\*["'] )?
    """,
    re.VERBOSE | re.IGNORECASE,
)
# ("Authorization", "Token abc"), or {"name": "Authorization", "value": "Token abc"}.
_PAIR = re.compile(
    rf"""
    ["'] (?P<name> {_HEADER_NAME} ) \\*["'] , \s{{0,80}}
    (?: \\*["']value\\*["'] : [ ]? )?
    b? (?P<quote> \\*["'] ) (?P<value> (?: \\. | [^\n\\] ){{0,4000}}? ) (?P=quote)
    """,
    re.VERBOSE | re.IGNORECASE,
)

# One part of a value: a scheme, a token, or a parameter such as response="a b".
_PART = re.compile(
    r"""
    [ \t]{0,9}
    (?P<part>
        (?: (?<=[=:{,]) (?P<quote> \\*["'] ) (?![\s,)\]}]) [^\n]{0,999}? (?P=quote)
          | \\/
          | [^\s"'\\]
        ){1,9999}
    )
    """,
    re.VERBOSE,
)
_PARAMETER = re.compile(r"[^=]+=[^=]")  # unlike the padding that ends base64
_PLAIN_WORD = re.compile(r"[(]?[A-Za-z][a-z]{0,13}[.,;:!?)]*")
_SCHEME = re.compile(r"[A-Za-z][\w.-]{0,39}")
_WELL_KNOWN_SCHEME = re.compile(r"basic|bearer|digest|token|api-?key|key|bot|oauth", re.IGNORECASE)
_CODE = re.compile(r"[\w.]+[(\[]")  # as in get_token() or headers[0]
_PUNCTUATION = ".,;)]}>"  # of the text around a value


def find(text: str) -> Iterator[tuple[int, int]]:
    """The start and end of each such value. They may overlap."""
    read_up_to = 0
    for header in _HEADER.finditer(text):
        if header.start() < read_up_to or not is_secret(header["name"], "text"):
            continue
        if parts := _parts_of_value(text, header.end()):
            start, read_up_to = parts[0].start("part"), parts[-1].end()
            value = text[start:read_up_to].rstrip(_PUNCTUATION)
            if is_secret(header["name"], value) and not _CODE.match(value):
                yield start, start + len(value)
    for pair in _PAIR.finditer(text):
        if is_pair(pair["name"], pair["value"]):
            yield pair.span("value")


def is_pair(name: object, value: object) -> bool:
    """True for a header's name and its secret value, and not for two names in a list."""
    if not (isinstance(name, str) and isinstance(value, str)):
        return False
    is_header = re.fullmatch(_HEADER_NAME, name, re.VERBOSE | re.IGNORECASE)
    return bool(is_header and is_secret(name, value) and re.search(r"[ =\d]", value))


def _parts_of_value(text: str, start: int) -> list[re.Match[str]]:
    """The words from `start` on that belong to the value, and not to the text after it."""
    first = None if text.startswith(("{", "[", "(", MASK), start) else _PART.match(text, start)
    if first is None:
        return []
    parts = [first]
    has_parameters = bool(_PARAMETER.match(first["part"]))
    while following := _PART.match(text, parts[-1].end()):
        previous, word = parts[-1]["part"], following["part"]
        if has_parameters:
            belongs = previous.endswith(";") or (previous.endswith(",") and "=" in word)
        else:
            belongs = _is_credential(word, previous, len(parts), text[following.end() :][:1])
        if not belongs:
            break
        parts.append(following)
        has_parameters = has_parameters or bool(_PARAMETER.match(word))
    return parts


def _is_credential(word: str, previous: str, position: int, next_character: str) -> bool:
    """True if `word` is what the scheme before it introduces, and no part of a sentence."""
    if _WELL_KNOWN_SCHEME.fullmatch(previous):
        return True
    if position > 1 or not _SCHEME.fullmatch(previous):
        return False
    if not _PLAIN_WORD.fullmatch(word):
        return True
    return previous[0].isupper() and next_character != " "  # as in "Custom opensesame"
