"""The VectorEnv of Gymnasium and of old Gym: synchronous, asynchronous or truly batched."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from envprobe.families.family import Family
from envprobe.families.support import batches, objects, spaces
from envprobe.families.support.batch_players import BatchPlayer
from envprobe.families.support.results import Outcome
from envprobe.families.support.spaces import Space
from envprobe.model import flags

if TYPE_CHECKING:
    from multiprocessing.process import BaseProcess

    from envprobe.model.trace import Autoreset

_WRAPPERS = ("VectorWrapper", "VectorEnvWrapper")
_SAME_STEP_PACKAGES = ("supersuit", "gym", "gymnax")  # whose vector envs declare no mode
_AGENTS_AS_LANES = ("supersuit", "MarkovVectorEnv")
_ASYNCHRONOUS = ("gymnasium", "AsyncVectorEnv")


class _VectorPlayer(BatchPlayer):
    """Its wrappers may change the spaces, and its envs may each have their own bounds."""

    def single_action_space(self) -> Space:
        if (objects.own_attribute(self.env, "batch_size") or self.lanes) != self.lanes:  # ALE's
            raise self.error_for_some_lanes("batch_size")
        return spaces.to_gymnasium(self.env.single_action_space)

    def action_space(self) -> Space:
        return spaces.to_gymnasium(self.env.action_space)


class GymnasiumVectorEnv(Family):
    """`step` returns five values, each with a row for every lane."""

    name = "batched"
    bases: tuple[str, ...] = (
        "gymnasium.vector.vector_env:VectorEnv",
        "gym.vector.vector_env:VectorEnv",
    )
    distributions: tuple[str, ...] = ("gymnasium",)
    is_batched = True
    batch_player_class = _VectorPlayer
    worker_functions = ("_async_worker", "_worker")

    def read(self, env: object, result: object) -> Outcome:
        return batches.read_step(result)

    def watched_methods(self, cls: type, is_outermost: bool) -> dict[str, int]:
        bases = objects.base_names(cls)
        if not is_outermost and any(name in _WRAPPERS for _, name in bases):
            return {}
        # Its callers use either step(), or step_async() and step_wait(). Both end in the last.
        step = "step_wait" if is_outermost and _ASYNCHRONOUS in bases else "step"
        return {"reset": flags.RESET, step: flags.STEP}

    def leaves_unwatched(self, owner: type, cls: type, method: str) -> bool:
        # Before Gymnasium 1.0, the base's methods did the work, by way of step_wait and reset_wait.
        return objects.class_name(owner) in self.base_names and not hasattr(cls, f"{method}_wait")

    def autoreset(self, env: object) -> Autoreset:
        if any(package in _SAME_STEP_PACKAGES for package, _ in objects.base_names(type(env))):
            return "same_step"
        version = getattr(sys.modules.get("gymnasium"), "__version__", "")
        default: Autoreset = "same_step" if version.startswith("0.") else "next_step"
        return batches.declared_autoreset(env) or default

    def agents_as_lanes(self, env: object) -> int:
        return self.lanes(env) if _AGENTS_AS_LANES in objects.base_names(type(env)) else 1

    def lanes_are_envs(self, env: object, workers_record: bool) -> bool | None:
        # It spreads the agents of one env over lanes, and the trainer sees the lanes.
        if _AGENTS_AS_LANES in objects.base_names(type(env)):
            return False
        if workers_record and type(env).__name__ == "AsyncVectorEnv":
            return True
        return None

    def worker_processes(self, env: object) -> Sequence[BaseProcess]:
        if _ASYNCHRONOUS not in objects.base_names(type(env)):
            return ()
        return objects.own_attribute(env, "processes") or ()
