"""How --audit treats a hand-written loop."""

from __future__ import annotations

from envprobe.model.framework import Advice
from envprobe.model.trace import SettingValue, Trainer


def settings_of_reruns(trainer: Trainer) -> dict[str, SettingValue]:
    """It runs as it is written."""
    return {}


def setting_at_fault(trainer: Trainer, rule: str) -> Advice | None:
    """The rules cite its lines."""
    return None
