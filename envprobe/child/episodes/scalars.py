"""Reads the scalars that the user's own code writes to TensorBoard."""

from __future__ import annotations

from dataclasses import dataclass
from types import FrameType, ModuleType

from envprobe.child.episodes.guard import guarded
from envprobe.model import paths
from envprobe.model.episode_notes import EpisodeLog, LoggedValue
from envprobe.recording import imports, log_entries, watch
from envprobe.recording.calls import Arguments

_MODULES = ("torch.utils.tensorboard.writer", "tensorboardX.writer")
_MOST_TAGS = 50
_MOST_VALUES = 500  # of one tag


@dataclass
class _Tag:
    log: EpisodeLog
    token: int
    values: int = 0


_tags: dict[str, _Tag] = {}


def install() -> None:
    """Watch `SummaryWriter.add_scalar`, once its module is imported."""
    for module in _MODULES:
        imports.after_import(module, _watch_writer)


def _watch_writer(module: ModuleType) -> None:
    watch.before_calls(module.SummaryWriter, "add_scalar", _add)


@guarded
def _add(writer: object, args: Arguments, frame: FrameType | None) -> None:
    if frame is None or not paths.is_user_file(frame.f_code.co_filename):
        return
    tag, value = args[0], log_entries.as_number(args[1])
    if value is None or not isinstance(tag, str):
        return
    if tag not in _tags:
        if len(_tags) >= _MOST_TAGS:
            return
        log = EpisodeLog("scalar", tag, frame.f_code.co_filename, frame.f_lineno)
        _tags[tag] = _Tag(log, log_entries.announce(log))
    known = _tags[tag]
    known.values += 1
    if known.values <= _MOST_VALUES:
        log_entries.add(known.token, LoggedValue(value))
    elif known.log.is_whole:
        known.log.is_whole = False
        log_entries.announce(known.log, known.token)
