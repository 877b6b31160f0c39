"""How a run's episodes went from its start to its end."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    import numpy as np


@dataclass(frozen=True)
class Change:
    """A sudden change in the episodes."""

    kind: Literal["length", "return", "no_more_ends"]
    part: int  # the first that shows it
    before: float = 0.0  # the usual value just before it
    after: float = 0.0
    lasts: bool = False  # to the end of the run


@dataclass
class Course:
    """The training, cut into parts. Each array has an entry for each part."""

    # A part is a row of iterations or, in a run with hardly any, a fixed number of steps.
    unit: Literal["iteration", "step"]
    start: np.ndarray  # the number of its first iteration or step
    size: np.ndarray  # in that unit
    steps: np.ndarray
    resets: np.ndarray
    # Of the episodes that ended in it.
    episodes: np.ndarray
    summed_length: np.ndarray
    summed_return: np.ndarray
    shortest: np.ndarray  # very large where none did
    longest: np.ndarray
    changes: list[Change] = field(default_factory=list)

    def place_of(self, part: int) -> str:
        """As in "in iteration 40". A part of several steps gives no exact episode."""
        first, size = int(self.start[part]), int(self.size[part])
        if self.unit == "step":
            return f"near step {first} and episode {int(self.episodes[:part].sum()) + 1}"
        if size > 1:
            return f"in iterations {first} to {first + size - 1}"
        return f"in iteration {first}"
