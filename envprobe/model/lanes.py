"""What the HTML timeline draws. A lane is one instance, and a place in it is a number of calls."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

# render/assets/lanes.js lists these in the same order.
ENDING_BITS = {"terminated": 1, "truncated": 2, "both": 4, "cut_off": 8, "running": 16}

# A bar is one episode with its reset, or several in a row. Bars follow each other without gaps.
BAR = np.dtype(
    [
        ("lane", "i4"),
        ("end", "i8"),  # the number of its last call
        ("steps", "i8"),
        ("resets", "i8"),
        ("episodes", "i8"),  # finished or not
        ("longest", "i8"),  # the steps of its longest episode
        ("endings", "u1"),  # the ENDING_BITS of its episodes
        ("causes", "u1"),  # of its resets: a bit for each summary.Cause, in that order
    ]
)


class Band(NamedTuple):
    """The iterations that share one column of the timeline. Iteration 0 is the setup."""

    first: int
    last: int


@dataclass
class Pin:
    """Where a finding was first seen."""

    finding: int  # an index into Summary.findings
    lane: int
    call: int


@dataclass
class Lanes:
    """Everything that the timeline of one run draws."""

    instances: list[int]  # for each lane, an index into Summary.instances
    bands: list[Band]
    calls: np.ndarray  # by lane and band
    bars: np.ndarray  # of BAR, by lane and then in order
    calls_per_bar: int  # episodes that end within the same block of so many calls share a bar
    pins: list[Pin]
