"""What a trainer's folder gets and gives when a repro script is written."""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import dataclass, field

from envprobe.model.errors import EnvprobeError
from envprobe.model.trace import Run, SettingValue


@dataclass(frozen=True)
class StandIn:
    """The script's env: a class `StandIn`, whose constructor takes a config or nothing."""

    agents: int  # they are listed in AGENTS; 0 for a single-agent env
    observation_kinds: frozenset[str]  # of its outermost spaces, such as "Box"
    agents_differ: bool  # in their spaces


@dataclass
class TrainerScript:
    """The lines that train the stand-in."""

    imports: list[str]
    lines: list[str]
    base_class: str = "gym.Env"
    # For the stand-in's constructor: an expression on `config` that tells its runner.
    runner: str = "0"
    runners: dict[int, int] = field(default_factory=dict)  # that value, by instance


def literal(value: SettingValue, words: Collection[str]) -> str | None:
    """A setting as Python source. None for any text but these words, which may be a secret."""
    if isinstance(value, list) and len(value) == 2:
        parts = [None if isinstance(each, list) else literal(each, words) for each in value]
        return None if None in parts else f"({parts[0]}, {parts[1]})"
    if isinstance(value, str):
        return f'"{value}"' if value in words else None
    is_number = isinstance(value, (int, float)) and math.isfinite(value)
    return repr(value) if is_number or value is None else None


def refusal(reason: str) -> EnvprobeError:
    """The error for a run of which no script can be written."""
    return EnvprobeError(f"No repro can be written: {reason}. Share --format markdown instead.")


def iterations_of(run: Run) -> int:
    """How many iterations the script is to run."""
    return max(sum(record.seconds is not None for record in run.iterations), 1)
