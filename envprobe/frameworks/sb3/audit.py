"""How --audit treats SB3."""

from __future__ import annotations

from envprobe.model.framework import Advice
from envprobe.model.trace import SettingValue, Trainer

_STEPS = 384  # before the first update
_FEWEST_STEPS_OF_ENV = 32


def settings_of_reruns(trainer: Trainer) -> dict[str, SettingValue]:
    """Bring the first update forward."""
    values = trainer.values
    most = {"learning_starts": _STEPS}
    if "learning_starts" not in values:  # off-policy, n_steps is the length of a return
        most = {"n_steps": max(_STEPS // (values.get("n_envs") or 1), _FEWEST_STEPS_OF_ENV)}
    return {key: limit for key, limit in most.items() if (values.get(key) or 0) > limit}


def setting_at_fault(trainer: Trainer, rule: str) -> Advice | None:
    """The replay buffer can be told to take timeouts for ends."""
    given = trainer.values.get("replay_buffer_kwargs")
    ignores_timeouts = isinstance(given, dict) and not given.get("handle_timeout_termination", True)
    if rule != "truncation-not-bootstrapped" or not ignores_timeouts:
        return None
    fix = "Leave handle_timeout_termination at True."
    if trainer.values.get("optimize_memory_usage"):
        fix += " SB3 then needs optimize_memory_usage=False."
    return Advice("replay_buffer_kwargs", fix, mode="handle_timeout_termination=False")
