"""The VecEnv of Stable-Baselines3."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from envprobe.families.family import Family
from envprobe.families.support import batches, objects, spaces
from envprobe.families.support.batch_players import BatchPlayer
from envprobe.families.support.results import Outcome, Start
from envprobe.families.support.spaces import Space
from envprobe.model import flags

if TYPE_CHECKING:
    from multiprocessing.process import BaseProcess

    from envprobe.model.trace import Autoreset

_WRAPPER = ("stable_baselines3", "VecEnvWrapper")
_WITH_WORKERS = ("stable_baselines3", "SubprocVecEnv")


class _VecEnvPlayer(BatchPlayer):
    def single_action_space(self) -> Space:
        return spaces.to_gymnasium(self.env.action_space)

    def start(self) -> Start:
        self.env.seed(self.seed)
        return Start(self.env.reset())


class Sb3VecEnv(Family):
    """`step` returns (observations, rewards, dones, infos), and resets a lane as it ends."""

    name = "batched"
    bases = ("stable_baselines3.common.vec_env.base_vec_env:VecEnv",)
    contract = "own"
    is_batched = True
    batch_player_class = _VecEnvPlayer
    own_packages = ("stable_baselines3",)
    worker_functions = ("_worker",)
    passing_modules = ("stable_baselines3.common.vec_env.",)

    def read(self, env: object, result: object) -> Outcome:
        return batches.read_step(result)

    def watched_methods(self, cls: type, is_outermost: bool) -> dict[str, int]:
        if not is_outermost and _WRAPPER in objects.base_names(cls):
            return {}
        # Its callers use either step(), or step_async() and step_wait(). Both end in the last.
        return {"reset": flags.RESET, "step_wait": flags.STEP}

    def autoreset(self, env: object) -> Autoreset:
        return "same_step"

    def lanes_are_envs(self, env: object, workers_record: bool) -> bool | None:
        if workers_record and objects.class_name(type(env)) == _WITH_WORKERS:
            return True
        return None

    def worker_processes(self, env: object) -> Sequence[BaseProcess]:
        if _WITH_WORKERS not in objects.base_names(type(env)):
            return ()
        return objects.own_attribute(env, "processes") or ()
