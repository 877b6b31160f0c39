"""Finds token-like text: character sequences that are more likely random than written.

Each pair of adjacent characters has a score that approximates its log-likelihood ratio, random
against written. docs/reports.md has the error rates.
"""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Iterator

from envprobe.redaction.secret_names import MASK

_MIN_TOKEN_LENGTH = 12
_MIN_TOKEN_SCORE = 13
_LONG_SEGMENT_SCORE = 6  # added for _MIN_TOKEN_LENGTH characters without a separator
_COMMON_BIGRAM_SCORE = -1
_RARE_BIGRAM_SCORE = 3
_DIGIT_TRANSITION_SCORE = 2  # a letter next to a digit
_CASE_TRANSITION_SCORE = 1.5  # an uppercase letter after a lowercase one
_SEPARATOR_SCORE = -2

# For each letter, the letters that commonly follow it. These 300 of 676 bigrams are 97% of those
# in the vocabulary of Python's standard library.
_SUCCESSORS = """
    a:bcdfgiklmnprstuvwxy b:aceijlorsuy c:acehiklorstuy d:adeilorstuy e:abcdefgilmnopqrstuvwxy
    f:aefilorstuy g:aeghilnorsu h:aeiortu i:abcdefglmnoprstvxz j:eu k:eilns l:acdefilopstuy
    m:abeilmopsu n:acdefgiklnopstuvy o:abcdfgiklmnoprstuvw p:adefhiloprstuy q:u
    r:abcdefgiklmnoprstuvwy s:acefhiklmnopstuwy t:acdefhilmoprstuwy u:abcdefgilmnoprst v:aeio
    w:aehinors x:ceipt y:eimnpst z:e
"""
_COMMON_BIGRAMS = frozenset(
    entry[0] + successor for entry in _SUCCESSORS.split() for successor in entry[2:]
)

# Most bigrams of a to f are common, so hexadecimal tokens are matched by their format.
_HEXADECIMAL_TOKEN = re.compile(
    r"""
    (?<![a-z\d])
    (?: [a-f\d]{8} (?:-[a-f\d]{4}){3} -[a-f\d]{12}   # a UUID
      | (?=\d*[a-f]) (?=[a-f]*\d) (?!\d+e[+-]) [a-f\d]{16,}   # but not a float's mantissa
    )
    (?![a-z\d])
    """,
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
# The alphabets of base64 and base64url, with the dots of a JSON web token.
_CANDIDATE = re.compile(rf"[\w+/.-]{{{_MIN_TOKEN_LENGTH},}}", re.ASCII)
SEGMENT = re.compile(r"[A-Za-z0-9]+")
ENV_ID = re.compile(r"(?:[\w.]+:)?(?:[\w-]+/)?[\w.-]+-v\d+\.?")
_MEMORY_ADDRESS = re.compile(r"0x[0-9a-fA-F]{1,16}")


def mask_tokens(text: str) -> str:
    """Return `text` with each token-like span replaced by the mask."""
    text = _HEXADECIMAL_TOKEN.sub(MASK, text)
    return _CANDIDATE.sub(lambda match: _mask_candidate(match.group()), text)


def score_segment(segment: str) -> float:
    """Return the score of the alphanumeric `segment`, which is positive if it looks random."""
    if _MEMORY_ADDRESS.fullmatch(segment):
        return 0
    return sum(itertools.starmap(_score_pair, itertools.pairwise(segment)))


@functools.cache
def _score_pair(left: str, right: str) -> float:
    if left.isdigit() or right.isdigit():
        return 0 if left.isdigit() and right.isdigit() else _DIGIT_TRANSITION_SCORE
    if left.islower() and right.isupper():
        return _CASE_TRANSITION_SCORE
    is_common = (left + right).lower() in _COMMON_BIGRAMS
    return _COMMON_BIGRAM_SCORE if is_common else _RARE_BIGRAM_SCORE


def _mask_candidate(candidate: str) -> str:
    if ENV_ID.fullmatch(candidate):
        return candidate
    parts, position = [], 0
    for start, end in _find_token_spans(candidate):
        parts += [candidate[position:start], MASK]
        position = end
    return "".join(parts) + candidate[position:]


def _find_token_spans(candidate: str) -> Iterator[tuple[int, int]]:
    """Yield the maximum-score runs of segments that reach `_MIN_TOKEN_SCORE` (Kadane's scan)."""
    start = end = 0
    total = maximum = 0.0
    for segment in SEGMENT.finditer(candidate):
        if total <= 0:
            if maximum >= _MIN_TOKEN_SCORE and end - start >= _MIN_TOKEN_LENGTH:
                yield start, end
            start, total, maximum = segment.start(), 0, 0
        total += score_segment(segment.group())
        if len(segment.group()) >= _MIN_TOKEN_LENGTH:
            total += _LONG_SEGMENT_SCORE
        if total >= maximum:
            maximum, end = total, segment.end()
        total += _SEPARATOR_SCORE
    if maximum >= _MIN_TOKEN_SCORE and end - start >= _MIN_TOKEN_LENGTH:
        yield start, end
