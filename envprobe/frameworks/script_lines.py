"""Finds the lines of the user's script that set a trainer's keys, and tells envprobe of them."""

from __future__ import annotations

from collections.abc import Mapping
from types import FrameType

from envprobe.frameworks import saved_settings
from envprobe.model import messages
from envprobe.recording import callers, session
from envprobe.source_analysis import key_lines


def announce(
    framework: str, values: Mapping[str, object], frame: FrameType
) -> list[messages.SettingAssigned]:
    """Tell envprobe that the user's innermost line on this stack has set these values.

    envprobe cites the line if the trainer, which may be in another process, has the same value.
    Returns the messages that were sent.
    """
    call = callers.user_site(frame)
    if call.file is None or call.line is None:
        return []
    assigned = dict(values)
    env_config = values.get("env_config")
    if isinstance(env_config, dict):
        assigned |= {f"env_config.{key}": value for key, value in env_config.items()}
    sent = []
    for key, value in assigned.items():
        line = key_lines.find_line_near_call(key, value, call) or call.line
        plain = saved_settings.plain(value)
        sent.append(messages.SettingAssigned(framework, key, plain, call.file, line))
        session.require().send(sent[-1])
    return sent
