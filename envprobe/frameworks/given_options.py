"""Tells envprobe of the program's own options, so that a setting can be named as it is typed."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from types import FrameType, ModuleType

from envprobe.frameworks.hooking import Original
from envprobe.model import messages, paths
from envprobe.model.messages import GivenOption
from envprobe.recording import callers, imports, session

_MOST_OPTIONS = 2000  # in one process
_LONGEST_TEXT = 200
_DEEPEST = 8
_YAML_ENDINGS = (".yaml", ".yml")

_sent: list[GivenOption] = []


def send(options: Iterable[GivenOption]) -> None:
    """Send those whose value is a number or a word."""
    plain = (each for each in options if _is_plain(each.value))
    if new := list(itertools.islice(plain, _MOST_OPTIONS - len(_sent))):
        _sent.extend(new)
        session.require().send(messages.OptionsRead(new))


def leaves(table: object, depth: int = 0) -> Iterator[tuple[list[str], object]]:
    """Each value in nested dicts or dataclasses, with the keys that lead to it."""
    if dataclasses.is_dataclass(table):
        table = getattr(table, "__dict__", {})
    if not isinstance(table, Mapping) or depth > _DEEPEST:
        yield [], table
        return
    for key, inner in table.items():
        yield from (([str(key), *path], value) for path, value in leaves(inner, depth + 1))


def hook_yaml(yaml: ModuleType) -> None:
    """See the user's files that PyYAML reads, as it does for OmegaConf and Hydra too."""
    imports.replace(yaml, "load", _load_yaml)  # safe_load and full_load call it


def _is_plain(value: object) -> bool:
    return type(value) in (int, float) or (type(value) is str and len(value) <= _LONGEST_TEXT)


def _load_yaml(load: Original, /, *args: object, **kwargs: object) -> object:
    document = load(*args, **kwargs)
    stream = args[0] if args else kwargs.get("stream")
    name = _file_with(stream) if isinstance(stream, str) else getattr(stream, "name", None)
    if isinstance(name, str) and paths.is_user_file(file := os.path.abspath(name)):
        found = ((path, value) for path, value in leaves(document) if path)
        send(GivenOption("yaml", path, value, f"{path[-1]}: ", file) for path, value in found)
    return document


def _file_with(text: str) -> str | None:
    """Among the YAML files that the program names, the one that it has read this text from."""
    frames = callers.frames_from(sys._getframe())
    users = [each for each in frames if paths.is_user_file(each.f_code.co_filename)]
    named = [*sys.argv, *(each.value for each in _sent), *_constants_in(users)]
    for name in [each for each in named if type(each) is str and each.endswith(_YAML_ENDINGS)]:
        with contextlib.suppress(OSError, ValueError):
            if os.path.isfile(name) and Path(name).read_text("utf-8") == text:
                return name
    return None


def _constants_in(frames: list[FrameType]) -> list[object]:
    return [constant for frame in frames for constant in frame.f_code.co_consts]
