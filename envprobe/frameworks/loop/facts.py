"""What the hooks find out about a hand-written loop, and its law reads from `Trainer.facts`."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

from envprobe.model.trace import LOOP, SettingValue, Trainer

Operand: TypeAlias = str | int  # the key of a setting, or a number written out in the code

_LONGEST_SHAPE = 4000  # in characters


class LoopCounter(NamedTuple):
    """The variable that the conditions around the update test."""

    first: int  # its value when the conditions are first reached
    stride: int  # how much it grows on each pass


class Threshold(NamedTuple):
    """The update waits until the counter is at least `limit + margin`."""

    limit: Operand
    margin: int  # 1 for `counter > limit`, and 0 for `counter >= limit`


@dataclass
class LoopShape:
    """The loops around the env's step, and the conditions around the update."""

    factors: list[Operand] = field(default_factory=list)  # the bounds of the inner loops
    unit: Literal["step", "episode"] = "step"  # what the product of the factors counts
    counter: LoopCounter | None = None
    after: Threshold | None = None
    every: Operand | None = None  # the update waits until this divides the counter
    envs_key: str | None = None  # the setting that gives the number of envs


@dataclass
class LoopFacts:
    """All that is known of the loop."""

    envs: int
    lazy_reset: bool  # a reset takes the place of the slot's next step
    shape: LoopShape | None = None  # None if it could not be inferred
    changeable: list[str] = field(default_factory=list)  # the keys that are script arguments
    flags: dict[str, str | None] = field(default_factory=dict)  # by key

    def to_saved(self) -> dict[str, SettingValue]:
        """The facts as a trace holds them."""
        saved: dict[str, SettingValue] = {"envs": self.envs, "lazy_reset": self.lazy_reset}
        if self.changeable:
            saved["changeable"] = self.changeable
        if self.shape is not None:
            saved["flags"] = self.flags
            # Every trace of format 1 has this empty table in its shape.
            saved["shape"] = {"settings": {}, **dataclasses.asdict(self.shape)}
        return saved


def from_saved(saved: Mapping[str, SettingValue]) -> LoopFacts | None:
    """Read a trace's facts. None if they hold no shape, or one that no run can have left."""
    shape = saved.get("shape")
    if not isinstance(shape, dict) or len(str(shape)) > _LONGEST_SHAPE:
        return None
    try:
        return LoopFacts(
            envs=saved["envs"],
            lazy_reset=saved["lazy_reset"],
            shape=_read_shape(shape),
            changeable=list(saved.get("changeable", ())),
            flags=dict(saved.get("flags", {})),
        )
    except (KeyError, TypeError, ValueError):
        return None


def has_lazy_reset(trainer: Trainer) -> bool:
    """True for a loop over envs with next-step autoreset, even if its shape is unknown."""
    return trainer.framework == LOOP and bool(trainer.facts.get("lazy_reset"))


def _read_shape(saved: Mapping[str, SettingValue]) -> LoopShape:
    return LoopShape(
        factors=list(saved["factors"]),
        unit=saved["unit"],
        counter=LoopCounter(*saved["counter"]) if saved["counter"] else None,
        after=Threshold(*saved["after"]) if saved["after"] else None,
        every=saved["every"],
        envs_key=saved["envs_key"],
    )
