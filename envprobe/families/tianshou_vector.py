"""Tianshou's vector envs, and the wrappers around them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from envprobe.families.family import Family
from envprobe.families.support import batches, objects, spaces
from envprobe.families.support.batch_players import BatchPlayer
from envprobe.families.support.results import Outcome, Start, Unreadable, Value, describe
from envprobe.families.support.spaces import Space

if TYPE_CHECKING:
    from multiprocessing.process import BaseProcess

    from envprobe.model.trace import Autoreset

_WRAPPER = ("tianshou", "VectorEnvWrapper")


class _VectorPlayer(BatchPlayer):
    def single_action_space(self) -> Space:
        if self.env.is_async:
            raise self.error_for_some_lanes("wait_num and timeout")
        return spaces.to_gymnasium(self.env.get_env_attr("action_space", 0)[0])

    def start(self) -> Start:
        import numpy as np

        # One call would give all envs the same seed.
        seeds = [None if self.seed is None else self.seed + lane for lane in range(self.lanes)]
        firsts = [self.env.reset(lane, seed=seed)[0] for lane, seed in enumerate(seeds)]
        return Start(np.concatenate(firsts))

    def reset_lanes(self, done: Value) -> Start:
        self._observations[done] = self.env.reset(done.nonzero()[0])[0]
        return Start(self._observations)

    def step(self, actions: Value) -> Value:
        result = self.env.step(actions)
        self._observations = result[0].copy()
        return result


class TianshouVectorEnv(Family):
    """`step` returns five arrays, and the caller resets each env whose episode has ended."""

    name = "batched"
    bases = ("tianshou.env.venvs:BaseVectorEnv",)
    contract = "own"
    is_batched = True
    batch_player_class = _VectorPlayer
    own_packages = ("tianshou",)
    worker_functions = ("_worker",)
    passing_modules = ("tianshou.env.",)

    def read(self, env: object, result: object) -> Outcome:
        outcome = batches.read_step(result)
        try:  # a step may be for some of the envs, and an asynchronous one returns the quickest
            outcome.lanes = [info["env_id"] for info in outcome.info]
        except (TypeError, LookupError):
            raise Unreadable(f"its step returned {describe(result)}, with no env_id") from None
        return outcome

    def watched_methods(self, cls: type, is_outermost: bool) -> dict[str, int]:
        if not is_outermost and _WRAPPER in objects.base_names(cls):
            return {}
        return super().watched_methods(cls, is_outermost)

    def lanes(self, env: object) -> int:
        return len(env)  # type: ignore[arg-type]

    def autoreset(self, env: object) -> Autoreset:
        return "disabled"

    def lanes_are_envs(self, env: object, workers_record: bool) -> bool | None:
        return True if workers_record and objects.own_attribute(env, "workers") else None

    def worker_processes(self, env: object) -> Sequence[BaseProcess]:
        workers = objects.own_attribute(env, "workers") or ()
        return [worker.process for worker in workers if hasattr(worker, "process")]
