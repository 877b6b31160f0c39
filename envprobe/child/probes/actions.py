"""Seeded random actions, drawn without touching the env's own spaces or any global generator."""

from __future__ import annotations

import copy
import math
import random
from dataclasses import dataclass
from typing import Literal

import numpy as np

from envprobe.families.support.results import Value
from envprobe.families.support.spaces import Space
from envprobe.rules.support import space_kinds

# An action is drawn for every step, held for a random number of steps, or held for ever.
Style = Literal["uniform", "sticky", "constant"]

_POOL_SIZE = 256  # drawing from a Box costs more than most steps, so draws are reused
_LONGEST_HOLD = 30
_CORNER_SHARE = 0.5  # of the held actions from a Box
_LARGEST_BOUND = 1e6

_pools: dict[str, list[Value]] = {}  # by the repr of the space


@dataclass
class _HeldAction:
    action: Value
    steps_left: float


class RandomActions:
    """Chooses actions for a Player. Uniform ones stay near the start; held ones reach far."""

    def __init__(self, seed: int, style: Style = "uniform", obeys_masks: bool = True) -> None:
        self._obeys_masks = obeys_masks
        self.has_seen_mask = False
        self._random = random.Random(seed)
        self._style = style
        self._held: dict[object, _HeldAction] = {}  # by agent
        self._pool_by_agent: dict[object, tuple[Space, list[Value]]] = {}

    @classmethod
    def for_episode(cls, number: int) -> RandomActions:
        """Uniform actions for even numbers, and sticky ones for odd numbers."""
        return cls(number, "sticky" if number % 2 else "uniform")

    def choose(self, agent: object, space: Space, mask: Value) -> Value:
        """The agent's next action. A mask is obeyed if it fits a Discrete space."""
        is_discrete = space_kinds.kind_of(space) == "Discrete"
        if mask is not None and is_discrete and np.shape(mask) == (space.n,) and np.any(mask):
            self.has_seen_mask = True
            if self._obeys_masks:
                return space.start + np.int64(self._random.choice(np.flatnonzero(mask).tolist()))
        held = self._held.get(agent)
        if held is None or held.steps_left <= 0:
            action = self._draw_discrete(space) if is_discrete else self._draw(agent, space)
            held = self._held[agent] = _HeldAction(action, self._steps_to_hold())
        held.steps_left -= 1
        if is_discrete:
            return held.action
        # The env may change its action in place.
        if isinstance(held.action, np.ndarray):
            return held.action.copy()
        return copy.deepcopy(held.action)

    def _steps_to_hold(self) -> float:
        if self._style == "sticky":
            return self._random.randint(1, _LONGEST_HOLD)
        return 1 if self._style == "uniform" else math.inf

    def _draw_discrete(self, space: Space) -> Value:
        return space.start + np.int64(self._random.randrange(int(space.n)))

    def _draw(self, agent: object, space: Space) -> Value:
        pooled_space, pool = self._pool_by_agent.get(agent, (None, []))
        if pooled_space is not space:
            pool = _pool_for(space)
            self._pool_by_agent[agent] = space, pool
        action = self._random.choice(pool)
        if self._style == "uniform" or space_kinds.kind_of(space) != "Box":
            return action
        return action if self._random.random() < _CORNER_SHARE else _nearest_corner(space, action)


def _nearest_corner(box: Space, action: np.ndarray) -> np.ndarray:
    # Both sides are halved, since the sum of the bounds may overflow.
    with np.errstate(invalid="ignore"):  # an unbounded element has no middle
        is_above_middle = action / 2 > box.low / 4 + box.high / 4
    corner = np.where(is_above_middle, box.high, box.low)
    return np.where(np.abs(corner) < _LARGEST_BOUND, corner, action)


def _pool_for(space: Space) -> list[Value]:
    key = repr(space)
    if key not in _pools:
        own = copy.deepcopy(space)
        own.seed(0)
        _pools[key] = [own.sample() for _ in range(_POOL_SIZE)]
    return _pools[key]
