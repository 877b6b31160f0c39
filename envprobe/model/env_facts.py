"""An env's spaces and time limit, as data. The fields are trace format: add, never rename."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass
class TimeLimit:
    """The shortest limit among an env's TimeLimit wrappers, and the line that made it."""

    steps: int
    registered_for: str | None = None  # the id that brought it along, if the user gave none
    file: str | None = None
    line: int | None = None


@dataclass
class SpaceData:
    """One of Gymnasium's spaces."""

    kind: str  # Box, Discrete, MultiDiscrete, MultiBinary, Tuple or Dict
    shape: list[int] = field(default_factory=list)
    dtype: str | None = None
    # One for all elements, or one for each. None is no bound. A discrete space includes both.
    low: list[float | None] = field(default_factory=list)
    high: list[float | None] = field(default_factory=list)
    names: list[str] = field(default_factory=list)  # of a Dict's parts
    parts: list[SpaceData] = field(default_factory=list)


@dataclass
class Spaces:
    """The spaces of an env. The lists have one entry, or one for each agent if theirs differ."""

    observation: list[SpaceData]
    action: list[SpaceData]
    agents: int = 0
