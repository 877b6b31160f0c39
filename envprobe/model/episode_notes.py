"""What was noted about episodes beside the events. The fields are trace format: never rename."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

LogKind = Literal[
    "info",  # info["episode"], as one instance's outermost layer returned it
    "vector",  # the same for one slot, from a wrapper around a vector env
    "scalar",  # a TensorBoard tag
    "final_info",  # a loop that logs from that key, which its vector env never gives
    "trainer",  # a trainer's logger, which knows only the episodes that such an info tells it of
]
# What a wrapper does to the episodes that pass through it.
Trait = Literal[
    "repeats",  # it makes several steps for one
    "starts",  # its reset makes steps
    "ends",  # it sets done flags of its own, after which the env inside may play on
    "cuts",  # the same, after which that env is reset
    "rewards",  # it changes them
]


@dataclass
class Wrapper:
    """A layer between the one that logs and the one whose results are recorded."""

    name: str
    traits: list[Trait]
    file: str | None = None
    line: int | None = None


@dataclass
class LoggedValue:
    """One entry of a log."""

    value: float  # an episode's return, or a scalar
    length: int | None = None
    episode: int | None = None  # the instance's recorded one at whose end it came, from 1


@dataclass
class EpisodeLog:
    """The first entries that one source logged."""

    kind: LogKind
    name: str  # of the class that logs, or the tag
    file: str | None = None
    line: int | None = None
    is_wrapper: bool = True  # else the env itself logs
    instance: int | None = None  # for "info"
    slot: int | None = None  # for "vector"
    between: list[Wrapper] = field(default_factory=list)
    entries: list[LoggedValue] = field(default_factory=list)
    missed: list[int] = field(default_factory=list)  # for "info": the episodes that had no entry
    is_whole: bool = True  # for "scalar": else later entries were not kept


@dataclass
class EvaluationEpisode:
    """One of the first episodes of evaluation."""

    iteration: int
    evaluation: int  # which of its instance's evaluations in that iteration, from 1
    digest: int  # of its first and its last observation


@dataclass
class LateRead:
    """A line that reads an env's attribute at an episode's end, after a reset has replaced it."""

    attribute: str
    file: str | None = None
    line: int | None = None
