"""Where two playthroughs with the same seeds and actions part."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Difference:
    """The first thing that differs. As text it is a clause, for several rules' messages."""

    part: Literal["observation", "reward", "flags", "episode_count"]
    episode: int = 0  # from 1
    step: int = 0  # 0 is the reset
    expected: str = ""  # the start of the value in the first playthrough,
    found: str = ""  # and in the second

    def __str__(self) -> str:
        if self.part == "episode_count":
            return "the episodes differ in number"
        call = f"step {self.step}" if self.step else "the reset"
        return f"at {call} of episode {self.episode}, {self._contrast()}"

    def _contrast(self) -> str:
        if self.part == "flags":
            return "the done flags differ"
        if self.expected == self.found:
            return f"the {self.part}s differ"
        return f"the {self.part} is {self.found}, not {self.expected}"
