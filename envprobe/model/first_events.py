"""How the calls on one instance began, with repeats folded."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class RepeatedCall:
    """A call, and how often the same call came in a row."""

    flags: int
    seed: int | None = None
    inner_flags: int = 0  # the RESET and STEP flags of the calls that were made inside it
    times: int = 1


@dataclass
class CallGroup:
    """The calls of an episode, or of its part in one iteration, and how often they came so."""

    iteration: int
    phase_flags: int  # EVALUATION and BETWEEN
    calls: list[RepeatedCall]
    times: int = 1


@dataclass
class FirstEvents:
    """The first groups of calls on one instance."""

    groups: list[CallGroup]
    is_whole: bool  # else more calls follow
