"""Skips an algorithm's update, for --no-learn and for reruns."""

from __future__ import annotations

from typing import Any

from envprobe.model.errors import EnvprobeError

# By the annotation of an update's result, how many dicts of losses and statistics that is.
_DICTS_RETURNED = {"tuple[dict[str, float], dict[str, float]]": 2, "dict[str, float]": 1}


def can_skip(alg: object) -> bool:
    """True if the update is rsl-rl's own, and its annotation says what the runner expects back."""
    return _dicts_returned(alg) is not None


def require_skippable(alg: object) -> None:
    """Raise EnvprobeError unless the update can be skipped."""
    if not can_skip(alg):
        raise EnvprobeError(
            f"--no-learn cannot skip the update of this {type(alg).__name__}. Run without it."
        )


def skip_update(alg: Any) -> object:
    """Do only what the next rollout needs, and return no losses."""
    if type(alg.storage).__name__ == "RolloutStorage":  # a replay buffer overwrites itself
        alg.storage.clear()
    return ({}, {}) if _dicts_returned(alg) == 2 else {}


def _dicts_returned(alg: object) -> int | None:
    update = getattr(type(alg), "update", None)
    if not getattr(update, "__module__", "").startswith("rsl_rl."):
        return None
    return _DICTS_RETURNED.get(getattr(update, "__annotations__", {}).get("return", ""))
