"""Simulators that keep many lanes in one object, and inherit from no vector env.

Isaac Lab's and ManiSkill's inherit from gymnasium.Env. legged_gym's, and most hand-written ones,
are plain classes.
"""

from __future__ import annotations

import numbers
import weakref
from typing import TYPE_CHECKING

from envprobe.families.family import Family
from envprobe.families.support import arrays, batches, objects, spaces
from envprobe.families.support.batch_players import BatchPlayer
from envprobe.families.support.results import MAPPINGS, Outcome, Unreadable
from envprobe.families.support.spaces import Space
from envprobe.model import flags

if TYPE_CHECKING:
    from envprobe.model.trace import Autoreset

_COUNT_NAMES = ("num_envs", "n_envs", "nenvs", "num_lanes", "n_lanes", "batch_size")
# Isaac Lab's public ways to reset all end in `_reset_idx`. One inside another call is not counted.
_RESET_METHODS = ("reset", "reset_to", "reset_at", "reset_idx", "_reset_idx")
# What a single env does not have, even if it keeps a `num_envs` from its config.
_SIGNS_OF_LANES = ("single_action_space", "single_observation_space", "is_vector_env")


class _LanesPlayer(BatchPlayer):
    """Without a `single_action_space`, the env's spaces may be of one lane or of all."""

    def single_action_space(self) -> Space:
        for name in ("single_action_space", "action_space"):
            if (space := self._own_space(name)) is not None:
                return space
        raise self.error("it has no action_space or single_action_space", "Give it one")

    def action_space(self) -> Space:
        observations = arrays.shape_of(self._own_space("observation_space"))
        are_of_all = len(observations) > 1 and (
            observations[:1] == arrays.shape_of(self.single_space)[:1] == (self.lanes,)
        )
        if are_of_all and self._own_space("single_action_space") is None:
            return self.single_space
        return super().action_space()

    def _own_space(self, name: str) -> Space | None:
        space = objects.attribute(objects.root_of(self.env), name)
        return None if space is None else spaces.to_gymnasium(space)


class Lanes(Family):
    """`step` returns Gym's values, or legged_gym's, with a row for each of `num_envs` lanes."""

    name = "batched"
    contract = "own"
    is_batched = True
    batch_player_class = _LanesPlayer

    def __init__(self) -> None:
        super().__init__()
        self._added_classes: weakref.WeakSet[type] = weakref.WeakSet()

    def add_class_of(self, env: object) -> None:
        """From now on, recognise the envs of this one's class before they are called."""
        self._added_classes.add(type(objects.root_of(env)))

    def recognises(self, env: object) -> bool:
        root = objects.root_of(env)
        if not self.lanes(root):
            return False
        signs = (objects.own_attribute(root, name) not in (None, False) for name in _SIGNS_OF_LANES)
        return type(root) in self._added_classes or any(signs)

    def claims(self, env: object, result: object) -> bool:
        """True if there is a reward and a done flag for each lane."""
        lanes = self.lanes(env)
        if not lanes:
            return False
        try:
            values = batches.in_gyms_order(result)
            outcome = batches.read_step(values)
        except Unreadable:
            return False
        done = values[2]
        if isinstance(done, dict):
            done = next(iter(done.values()))
        if not arrays.shape_of(done)[:1] == arrays.shape_of(outcome.reward)[:1] == (lanes,):
            return False
        # An agent's step may return arrays of numbers too, but no info beside them.
        return "bool" in arrays.type_name(done) or isinstance(outcome.info, (*MAPPINGS, list))

    def read(self, env: object, result: object) -> Outcome:
        return batches.read_step(batches.in_gyms_order(result))

    def watched_methods(self, cls: type, is_outermost: bool) -> dict[str, int]:
        resets = [name for name in _RESET_METHODS if hasattr(cls, name)]
        return dict.fromkeys(resets, flags.RESET) | {"step": flags.STEP}

    def lanes(self, env: object) -> int:
        # Not by `__getattr__`, which a wrapper warns of and a meter takes for a new key.
        for holder in (env, objects.root_of(env)):
            for name in _COUNT_NAMES:
                count = objects.own_attribute(holder, name)
                if isinstance(count, numbers.Integral) and int(count) > 0:
                    return int(count)
        return 0

    def autoreset(self, env: object) -> Autoreset | None:
        return batches.declared_autoreset(env)
