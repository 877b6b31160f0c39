"""What the packages above this one want to be told. They fill in LISTENERS at start-up."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from types import FrameType
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from envprobe.families.support.results import Outcome, Start
    from envprobe.recording.calls import Call
    from envprobe.recording.instances import TrackedEnv


class Inspector(Protocol):
    """Looks closely at the first calls of one instance."""

    def before(self, call: Call) -> None:
        """A call is about to run."""

    def after(self, call: Call) -> bool:
        """It has returned or raised. Returns False to end the inspection of this instance."""

    def cancel(self) -> None:
        """It has ended with nothing to look at."""


class Sampler(Protocol):
    """Goes on looking at some of the calls, once the first ones have been inspected."""

    def look_at(self, call: Call) -> int:
        """Judge one call that has returned. Returns after how many records it wants the next."""

    def inspector_for(self, instance: TrackedEnv) -> Inspector:
        """An inspector for the calls from the reset that is about to run."""

    def look_at_batch(self, call: Call) -> int:
        """Judge a batched env's step. Returns after how many of its steps it wants the next."""


class EndingListener(Protocol):
    """Looks at the first episodes of single envs: see endings.py. It never raises."""

    def on_early_ending(self, env: object, instance: TrackedEnv, outcome: Outcome) -> None:
        """One of the instance's first episodes has ended. None before it was left out."""

    def on_evaluation_start(self, instance: TrackedEnv, start: Start) -> None:
        """The instance was reset during evaluation."""

    def on_evaluation_ending(self, instance: TrackedEnv, outcome: Outcome) -> None:
        """An episode has ended during evaluation."""


@dataclass
class Listeners:
    """Functions that the recorder calls."""

    make_inspector: Callable[[TrackedEnv], Inspector | None] | None = None
    make_sampler: Callable[[], Sampler] | None = None
    endings: EndingListener | None = None
    # Each gets the env and the caller's frame, at the first step of each instance.
    first_step: list[Callable[[object, FrameType | None], None]] = field(default_factory=list)
    # The same for a vector env's first step after a reset, which may be in another loop.
    first_step_after_reset: Callable[[object, FrameType | None], None] | None = None
    # Each gives the index of the runner that is making the call, and whether it evaluates.
    find_runner: list[Callable[[], tuple[int, bool] | None]] = field(default_factory=list)


LISTENERS = Listeners()
