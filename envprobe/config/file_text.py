"""Reads the text of a config file, however it was saved."""

from __future__ import annotations

import json
import math
import re

import charset_normalizer

from envprobe.model.errors import EnvprobeError

_LARGEST_FILE_BYTES = 2**20
# In order of preference. The last reads any bytes, such as a comment in another code page.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "cp850"]
_NO_BREAK_SPACE = "\xa0"  # web pages indent with it
_DOS_END_OF_FILE = "\x1a"
_OPENING_FENCE = re.compile(r"\A(\n*)```\w*")  # as in ```yaml, around text from a forum post
_CLOSING_FENCE = re.compile(r"```\s*\Z")
# What shows that a value was saved in another code page than the one that decoded it. Western text
# has short runs of non-ASCII letters, whereas Cyrillic, Greek and CJK text has only those.
_MISREAD_TEXT = {"cp1252": re.compile(r"[^\0-\x7f]{3}"), "cp850": re.compile(r"[^\0-\x7f]")}


def read_text(path: str) -> tuple[str, str]:
    """Return the file's text, with plain line endings and the same lines, and its encoding."""
    decoded = _decode(_read_bytes(path))
    if decoded is None:
        raise EnvprobeError(
            f"{path} is not text. Give a JSON, YAML, TOML or Python config file, saved as UTF-8."
        )
    encoding, text = decoded
    text = re.sub(r"\r\n?", "\n", text)
    text = text.replace(_NO_BREAK_SPACE, " ").rstrip(_DOS_END_OF_FILE)
    text = _OPENING_FENCE.sub(r"\1", text)
    return _CLOSING_FENCE.sub("", text), encoding


def check_code_page(path: str, encoding: str, data: object) -> None:
    """Raise EnvprobeError if `encoding` has probably garbled a key or a value in `data`."""
    pattern = _MISREAD_TEXT.get(encoding)
    if pattern and pattern.search(json.dumps(data, ensure_ascii=False, default=str)):
        raise EnvprobeError(
            f"{path} has non-ASCII settings in an unknown code page. Save it as UTF-8."
        )


def _read_bytes(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            content = file.read(_LARGEST_FILE_BYTES + 1)
    except OSError as error:
        raise EnvprobeError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if len(content) > _LARGEST_FILE_BYTES:
        raise EnvprobeError(f"{path} is refused: it is larger than 1 MiB. Is it the config file?")
    return content


def _decode(content: bytes) -> tuple[str, str] | None:
    """Return the encoding and the text of `content`, or None if it is not text."""
    matches = charset_normalizer.from_bytes(
        content,
        cp_isolation=_ENCODINGS,
        threshold=math.inf,  # the default rejects text with as much punctuation as a config has
        preemptive_behaviour=False,  # `encoding: cp1252` is a setting here, not a declaration
    )
    # Not matches.best(), which ranks by likeness to prose: it reads "name: é" in cp1252 as
    # Chinese, and "5€" in UTF-8 as cp1252. A config's keys and punctuation are ASCII.
    readings = {each.encoding: str(each) for match in matches for each in (match, *match.submatch)}
    in_order = [encoding for encoding in _ENCODINGS if encoding in readings]
    best = max(in_order, key=lambda encoding: _ascii_share(readings[encoding]), default=None)
    return (best, readings[best]) if best and _ascii_share(readings[best]) > 0 else None


def _ascii_share(text: str) -> float:
    """How much of the text is ASCII, from 0 to 1. Anything that holds a NUL is not text."""
    if "\0" in text:
        return 0
    return len(text.encode("ascii", errors="ignore")) / len(text) if text else 1
