"""Refuses an algorithm that cannot act in an env, before training starts."""

from __future__ import annotations

from collections.abc import Sequence

from envprobe.model.errors import EnvprobeError
from envprobe.model.words import listed


def require(
    algorithm: str, space: object, allowed: Sequence[str] | None, alternative: str = "--algo ppo"
) -> None:
    """Raise unless the space is of a class named in `allowed`. None allows any space."""
    if allowed is None or any(base.__name__ in allowed for base in type(space).__mro__):
        return
    raise EnvprobeError(
        f"{algorithm} needs a {listed(allowed, 'or')} action space, and this env has {space}; "
        f"use {alternative}, or wrap the env's actions."
    )
