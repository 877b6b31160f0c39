"""What a trace file may hold, so that the cost of opening it is proportional to its size.

Each limit on a size or a length has a base value, and grows with `stored_bytes`: the bytes that the
JSON document occupies in the file. An uncompressed document of a real run is always within the
limits, so they stop decompression bombs and no recording.

Each check raises ValueError, with a reason that completes "the file is damaged".
"""

from __future__ import annotations

import json
import math
from collections.abc import Sized

from envprobe import frameworks
from envprobe.model.trace import MOST_RESTORED_FILES, MOST_TRAINERS, Run, Trainer

_MAX_DOCUMENT_BYTES = 32 * 2**20
_MAX_DIRECTORY_BYTES = 2**20  # of the zip's list of members
_MIN_FILE_BYTES_PER_DIRECTORY_BYTE = 8
_MIN_STORED_BYTES_PER_ITEM = 16  # of a list
_MAX_MERGED_ITERATIONS = 10**9
_MAX_VALUES = 1_500_000  # in the document
_MAX_DEPTH = 40
_MAX_ROWS = 100_000  # of a list that grows with the run, such as its iterations
_MAX_ENTRIES = 10_000  # of any other list
_MAX_DETAIL_ITEMS = 1000  # of a list in the details of a piece of evidence
_MAX_TEXT = 4000  # characters
_MAX_LONG_TEXT = 100_000
_LONG_TEXT_FIELDS = ("traceback", "output_tail")
_MAX_KIND_LENGTH = 40
_MAX_COUNT = 2**63
_ELLIPSIS = " ... "


def get_max_directory_bytes(file_bytes: int) -> int:
    """Return the size limit of the list of members, in a zip of `file_bytes`."""
    return max(_MAX_DIRECTORY_BYTES, file_bytes // _MIN_FILE_BYTES_PER_DIRECTORY_BYTE)


def get_max_document_bytes(stored_bytes: int) -> int:
    """Return the size limit of the JSON document after decompression."""
    return max(_MAX_DOCUMENT_BYTES, stored_bytes)


def check_document_size(text: bytes, stored_bytes: int) -> None:
    """Check the JSON before it is parsed, since three bytes can become a hundred in memory."""
    values = text.count(b",") + text.count(b"[") + text.count(b"{")  # at most so many
    if len(text) > get_max_document_bytes(stored_bytes) or values > max(_MAX_VALUES, stored_bytes):
        raise ValueError("its description of the run is too large")


def parse_document(text: bytes, stored_bytes: int) -> object:
    """Parse a trace's JSON document, with its long strings shortened."""
    check_document_size(text, stored_bytes)
    return _truncate_strings(json.loads(text))


def _truncate_strings(value: object, depth: int = 0, longest: int = _MAX_TEXT) -> object:
    if depth > _MAX_DEPTH:
        raise ValueError("it is nested too deeply")
    if isinstance(value, dict):
        return {
            key[:_MAX_TEXT]: _truncate_strings(item, depth + 1, _longest_text_under(key))
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [_truncate_strings(item, depth + 1) for item in value]
    return _shorten(value, longest) if isinstance(value, str) else value


def _longest_text_under(key: str) -> int:
    return _MAX_LONG_TEXT if key in _LONG_TEXT_FIELDS else _MAX_TEXT


def _shorten(text: str, longest: int) -> str:
    """Cut out the middle of a text that is too long."""
    if len(text) <= longest:
        return text
    head = longest // 2
    tail = head - len(_ELLIPSIS)
    return text[:head] + _ELLIPSIS + text[-tail:]


def check_list_lengths(run: Run, stored_bytes: int) -> None:
    """Check that none of the run's lists is too long for a document of `stored_bytes`."""
    max_rows = max(_MAX_ROWS, stored_bytes // _MIN_STORED_BYTES_PER_ITEM)
    max_entries = max(_MAX_ENTRIES, stored_bytes // _MIN_STORED_BYTES_PER_ITEM)
    _check_length(run.instances, max_rows, "instances")
    _check_length(run.iterations, max_rows, "iterations")
    _check_length(run.trainers, MOST_TRAINERS, "trainers")
    for trainer in run.trainers:
        _check_length(trainer.settings, max_entries, "settings")
    _check_length(run.env_types, max_rows, "env types")
    _check_length(run.origins, max_entries, "call sites")
    _check_length(run.evidence, max_rows, "pieces of evidence")
    _check_length(run.experiments, max_entries, "reruns")
    _check_length(run.not_checked or [], max_entries, "rules that were not checked")
    _check_length(run.audit or [], max_entries, "verdicts of the audit")
    _check_length(run.restored_files or [], MOST_RESTORED_FILES, "restored files")
    _check_length(run.logs, max_entries, "logs")
    for log in run.logs:
        _check_length(log.missed, _MAX_DETAIL_ITEMS, "episodes that a log missed")
        _check_length(log.entries, _MAX_DETAIL_ITEMS, "entries in a log")
    _check_length(run.notes, max_entries, "notes")
    if run.status == "predicted" and run.iterations_asked > _MAX_ROWS:
        raise ValueError(f"it predicts more than {_MAX_ROWS} iterations")


def _check_length(items: Sized, limit: int, noun: str) -> None:
    if len(items) > limit:
        raise ValueError(f"it has more than {limit} {noun}")


def check_consistency(run: Run) -> None:
    """Check that the run's indexes lead somewhere, and that its numbers are possible."""
    if any(not 0 <= each.env_type < len(run.env_types) for each in run.instances):
        raise ValueError("an instance has no type")
    indexes = (None, *range(len(run.trainers))) if run.later_trainers else (0,)
    if not {each.trainer for each in run.iterations}.issubset(indexes):
        raise ValueError("an iteration has no trainer")
    cited = [each.instance for each in run.evidence if each.instance is not None]
    cited += [each.instance for each in run.logs if each.instance is not None]
    if any(not 0 <= index < len(run.instances) for index in cited):
        raise ValueError("it has evidence about an instance that it does not hold")
    if any(len(each.kind) > _MAX_KIND_LENGTH for each in run.origins):
        raise ValueError("a call site is of no known kind")
    if any(not 1 <= each.merged < _MAX_MERGED_ITERATIONS for each in run.iterations):
        raise ValueError("a row has an impossible number of iterations")
    times = [run.seconds, *(each.seconds for each in run.iterations if each.seconds is not None)]
    if not all(math.isfinite(seconds) for seconds in times):
        raise ValueError("a time is not a number")


def bound_free_values(run: Run) -> None:
    """Change in place the free-form values that could keep a law or a rule busy without end."""
    for trainer in run.trainers:
        _replace_bad_counts(trainer)
    for evidence in run.evidence:
        evidence.details = {key: _truncate_detail(item) for key, item in evidence.details.items()}


def _replace_bad_counts(trainer: Trainer) -> None:
    """A law multiplies and counts up to its size keys, which must not be text or negative.

    The file is not refused: a real run can crash on such a value, and its report is still wanted.
    """
    framework = frameworks.named(trainer.framework)
    if framework is None:
        return
    for key in framework.size_keys:
        setting = trainer.settings.get(key)
        if setting is None:
            continue
        if not _is_count_or_none(setting.value):
            setting.value = {"not a count": setting.value}  # any arithmetic on it fails at once
        if not _is_count_or_none(setting.default):
            setting.default = None


def _is_count_or_none(value: object) -> bool:
    return value is None or (isinstance(value, (int, float)) and 0 <= value < _MAX_COUNT)


def _truncate_detail(value: object) -> object:
    """A rule writes these into a message, so no list is long, nor a string under any name."""
    if isinstance(value, dict):
        return {key: _truncate_detail(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_truncate_detail(item) for item in value[:_MAX_DETAIL_ITEMS]]
    return _shorten(value, _MAX_TEXT) if isinstance(value, str) else value
