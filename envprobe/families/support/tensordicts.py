"""Reads the TensorDicts that TorchRL's envs take and return. Nothing here waits for a GPU."""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterable, Sequence
from typing import TypeAlias

from envprobe.families.support.results import Outcome, Unreadable, Value, describe

Key: TypeAlias = str | tuple[str, ...]  # of an entry, which may be nested


def is_tensordict(thing: object) -> bool:
    """True for a TensorDict of any kind, and for a tensorclass."""
    return hasattr(thing, "batch_size") and hasattr(thing, "get")


def read_step(
    result: Value, done_keys: Sequence[Key], reward_keys: Sequence[Key], rows: int
) -> Outcome:
    """Read `result["next"]`, which becomes the observation. The other values get a row each."""
    after = result.get("next", None) if is_tensordict(result) else None
    if after is None:
        raise Unreadable(f"its step returned {describe(result)}, with no entry named next")
    done, terminated, truncated = (
        any_set(after, _outermost(done_keys, name), rows)
        for name in ("done", "terminated", "truncated")
    )
    if done is None or terminated is None:
        raise Unreadable("its step returned no done flags")
    # TorchRL resets on `done` alone. Without `terminated`, that is a truncation by any name.
    terminated = done & terminated
    truncated = done ^ terminated if truncated is None else done & (truncated | ~terminated)
    entries = _entries(after, reward_keys or ["reward"])  # an env need not declare its reward
    rewards = [_by_row(each.detach(), rows).sum(1) for each in entries]
    reward = functools.reduce(operator.add, rewards) if rewards else 0.0
    return Outcome(after, reward, terminated, truncated, info=None)


def any_set(data: Value, keys: Iterable[Key], rows: int) -> Value:
    """For each row, whether a flag under these keys is set. None if there are no such entries."""
    flags = [_by_row(each, rows).any(1).bool() for each in _entries(data, keys)]
    return functools.reduce(operator.or_, flags) if flags else None


def reset_mask(data: Value, reset_keys: Sequence[Key], rows: int) -> Value:
    """The rows that a reset with this argument is for, or None for all."""
    return any_set(data, _outermost(reset_keys, "_reset"), rows) if is_tensordict(data) else None


def _outermost(keys: Sequence[Key], name: str) -> list[Key]:
    """The keys of this name. One at the root stands for those of the agents below it."""
    return [name] if name in keys else [key for key in keys if key[-1] == name]


def _entries(data: Value, keys: Iterable[Key]) -> list[Value]:
    return [entry for key in keys if (entry := data.get(key, None)) is not None]


def _by_row(tensor: Value, rows: int) -> Value:
    return tensor.reshape(rows, -1)
