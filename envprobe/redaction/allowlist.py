"""Decides whether a setting's string value is known to be harmless, and so may be displayed."""

from __future__ import annotations

import re

from envprobe.redaction import tokens

_MAX_WORD_LENGTH = 24
_MAX_UNSCORED_SEGMENT_LENGTH = 4  # as in a2c or 3s5z: too short to score, and to be a secret
_MIN_RANDOM_SEGMENT_SCORE = 4
_MIN_RANDOM_LETTERS_SCORE = 7  # a word such as "azure" may have two rare bigrams

# The patterns accept the masks "***", "<user>" and "<tmp>", so that masking is idempotent.
_FILE_PATH = re.compile(
    r"""
      (?: [/~] | \.{1,2}[/\\] | [A-Za-z]:[/\\] | <tmp> ) [\w./\\:~=,+<>* -]*   # it has a root
    | [\w./\\=+<>*-]+ \. [a-z][a-z\d]{0,11} (?: :\w+ )?                        # or a suffix
    """,
    re.VERBOSE,
)
_UNLIMITED_FORMAT = re.compile(
    r"""
      [+-]? \d* \. \d+ (?: e[+-]?\d+ )?      # a float
    | [A-Za-z_]\w* (?: [.:][A-Za-z_]\w* )+   # package.module:Name
    | (?: [A-Z]+[a-z]+ ){2,} [A-Z]*          # a class name
    | --[\w.-]+                              # a flag
    | <\w+>                                  # an object, as saved_settings.plain writes it
    """,
    re.VERBOSE,
)
_NAME_CHARACTER = r"(?:[\w.:+-]|\*\*\*|<user>|<host>)"
_WORD = re.compile(rf"(?!.*\d{{12}}){_NAME_CHARACTER}{{0,{_MAX_WORD_LENGTH}}}")
_RELATIVE_PATH = re.compile(rf"(?:{_NAME_CHARACTER}|[/\\])*")
_LETTERS = re.compile("[A-Za-z][a-z]{0,7}")
# A list, a table or a call, as in "dict(net_arch=[64, 64])". Its end may be missing.
_COLLECTION = re.compile(r"[([{]|[\w.]+\(.*\)$")
_COLLECTION_DELIMITER = re.compile(r"""[,=()[\]{}"']|: """)


def is_file_path(text: str) -> bool:
    """Return whether `text` starts with a root directory or ends with a file suffix."""
    return _FILE_PATH.fullmatch(text) is not None


def split_items(text: str) -> list[str]:
    """Return the items of the list, table or call in `text`, or else `text` as the only item."""
    items = _COLLECTION_DELIMITER.split(text) if _COLLECTION.match(text) else re.split("[,=]", text)
    return [item.strip() for item in items]


def is_harmless(text: str) -> bool:
    """Return whether `text` is a path, or all its items are names, numbers or paths."""
    if is_file_path(text):
        return True
    return tokens.mask_tokens(text) == text and all(map(_is_harmless_item, split_items(text)))


def is_harmless_resource(resource: str) -> bool:
    """Return whether `resource`, the part of a URL after the host, is a short plain path."""
    return _is_plain_word(resource.replace("/", "."))


def _is_harmless_item(item: str) -> bool:
    if is_file_path(item) or tokens.ENV_ID.fullmatch(item) or _UNLIMITED_FORMAT.fullmatch(item):
        return True
    first_component, *_ = re.split(r"[/\\]", item, maxsplit=1)
    return _is_plain_word(first_component) and _RELATIVE_PATH.fullmatch(item) is not None


def _is_plain_word(word: str) -> bool:
    segments = tokens.SEGMENT.findall(word)
    return _WORD.fullmatch(word) is not None and not any(map(_is_random_segment, segments))


def _is_random_segment(segment: str) -> bool:
    is_letters = _LETTERS.fullmatch(segment)
    threshold = _MIN_RANDOM_LETTERS_SCORE if is_letters else _MIN_RANDOM_SEGMENT_SCORE
    is_scored = len(segment) > _MAX_UNSCORED_SEGMENT_LENGTH
    return is_scored and tokens.score_segment(segment) >= threshold
