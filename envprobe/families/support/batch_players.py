"""Plays a batched env with random actions, for the native trainer."""

from __future__ import annotations

import copy
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING

from envprobe.families.support import arrays, players
from envprobe.families.support.objects import Env
from envprobe.families.support.results import Outcome, Start, Value
from envprobe.families.support.spaces import Space
from envprobe.model.errors import EnvprobeError

if TYPE_CHECKING:
    from envprobe.families.family import Family


class BatchPlayer:
    """Plays an env that is called as Gymnasium's vector envs are."""

    def __init__(self, env: Env, family: Family, seed: int | None) -> None:
        self.env, self.family, self.seed = env, family, seed
        self.lanes = family.lanes(env)
        self._device: object = None  # where its observations are, if they are tensors
        # Copies, since seeding the env's own spaces would change the env's random stream.
        self.single_space = copy.deepcopy(self.single_action_space())
        self.space_of_all = copy.deepcopy(self.action_space())
        self.single_space.seed(seed)
        self.space_of_all.seed(seed)

    def single_action_space(self) -> Space:
        """The actions of one lane, from gymnasium.spaces."""
        raise NotImplementedError

    def action_space(self) -> Space:
        """The actions of all lanes together."""
        from gymnasium.vector.utils import batch_space

        return batch_space(self.single_space, self.lanes)

    def start(self) -> Start:
        """Begin the first episode of every lane."""
        takes_seed = not self.family.ignores_seed and players.accepts_seed(self.env)
        result = self.env.reset(seed=self.seed) if takes_seed else self.env.reset()
        return self.family.read_reset(self.env, result)

    def reset_lanes(self, done: Value) -> Start:
        """Reset the lanes of a NumPy mask, in an env that has no autoreset."""
        result = self.env.reset(options={"reset_mask": self.in_envs_form(done)})
        return self.family.read_reset(self.env, result)

    def random_actions(self) -> Value:
        """The argument for the next step."""
        return self.in_envs_form(self.space_of_all.sample())

    def step(self, actions: Value) -> Value:
        """Make one step, and return its result as it is."""
        return self.env.step(actions)

    def ended_lanes(self, outcome: Outcome) -> Value:
        """A NumPy mask of the lanes whose episode that step ended."""
        import numpy as np

        flags = (outcome.terminated, outcome.truncated)
        on_cpu = (each.cpu() if arrays.is_on_device(each) else each for each in flags)
        return np.logical_or(*map(arrays.as_array, on_cpu)).reshape(self.lanes, -1).all(1)

    def note_observation(self, observation: Value) -> None:
        """An env that observes tensors is given tensors, on the same device."""
        observation = arrays.first_array(observation)
        if hasattr(observation, "detach"):
            self._device = observation.device

    def in_envs_form(self, values: Value) -> Value:
        """NumPy arrays, or dicts or tuples of them, as the env takes them."""
        if self._device is None:
            return values
        if isinstance(values, Mapping):
            return {key: self.in_envs_form(each) for key, each in values.items()}
        if isinstance(values, tuple):
            return [self.in_envs_form(each) for each in values]
        return sys.modules["torch"].as_tensor(values, device=self._device)

    def error_for_some_lanes(self, setting: str) -> EnvprobeError:
        """The error for an env that does not wait for all of its lanes."""
        return self.error("each of its steps moves only some of its envs", f"Unset {setting}")

    def error(self, cause: str, remedy: str) -> EnvprobeError:
        """The error for an env that cannot be played."""
        return EnvprobeError(
            f"The native trainer cannot step {type(self.env).__name__}: {cause}. {remedy}, or "
            "trace a script that steps it."
        )
