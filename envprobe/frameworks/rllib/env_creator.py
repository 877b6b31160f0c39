"""Makes copies of the user's env for RLlib's runners."""

from __future__ import annotations

import multiprocessing
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from envprobe import families
from envprobe.families.support import objects
from envprobe.families.support.objects import Env
from envprobe.frameworks.env_copies import ChosenCopies
from envprobe.targets import as_gymnasium
from envprobe.targets.source import EnvSource

if TYPE_CHECKING:
    from ray.rllib.env.env_context import EnvContext

ASYNC_WORKER_NAME = re.compile(r"Worker<.*>-(?P<slot>\d+)")  # as AsyncVectorEnv names a process


@dataclass
class EnvCreator:
    """RLlib's env creator. It numbers the copies, since RLlib's own vector_index is always 0."""

    source: EnvSource
    copies: ChosenCopies
    envs_per_runner: int

    def __call__(self, context: EnvContext) -> Env:
        # Remote runners count from 1. The local one, 0, makes the same copies as the first.
        runner = max(getattr(context, "worker_index", 0) or 0, 1) - 1
        position = runner * self.envs_per_runner + _next_slot(context)
        index = self.copies.indices[position % len(self.copies.indices)]
        return _in_rllib_api(self.source.make(context, index, self.copies.total))


def _next_slot(context: EnvContext) -> int:
    """The slot, within its runner, of the env that is being made."""
    if worker := ASYNC_WORKER_NAME.fullmatch(multiprocessing.current_process().name):
        return int(worker["slot"])
    if not hasattr(context, "vector_index"):
        return 0
    # A runner passes one context for all its slots; the old API stack passes a copy for each.
    made = vars(context).get("_copies_made", 0)
    context._copies_made = made + 1
    return int(context.vector_index + made)


def _in_rllib_api(env: Env) -> Env:
    family = families.of(env)
    if family.is_batched:
        return env
    if not family.has_agents:
        return as_gymnasium.convert(env)
    from ray.rllib.env.multi_agent_env import MultiAgentEnv

    if isinstance(env, MultiAgentEnv) or isinstance(objects.root_of(env), MultiAgentEnv):
        return env
    from ray.rllib.env.wrappers.pettingzoo_env import ParallelPettingZooEnv, PettingZooEnv

    return PettingZooEnv(env) if family.takes_turns else ParallelPettingZooEnv(env)
