"""EnvPool, in its Gymnasium flavour and in its dm_env flavour."""

from __future__ import annotations

from typing import TYPE_CHECKING

from envprobe.families.family import Family
from envprobe.families.support import objects
from envprobe.families.support.batch_players import BatchPlayer
from envprobe.families.support.objects import Env
from envprobe.families.support.results import Outcome, Start, Unreadable, Value, describe
from envprobe.families.support.spaces import Space, SpaceName
from envprobe.model import flags

if TYPE_CHECKING:
    from envprobe.model.trace import Autoreset

_FIRST, _LAST = 0, 2  # dm_env's step types


class _PoolPlayer(BatchPlayer):
    def single_action_space(self) -> Space:
        if self.env.is_async:
            raise self.error_for_some_lanes("batch_size")
        return self.env.spec.gymnasium_action_space


class EnvPool(Family):
    """`step` and `recv` return rows for the envs that are ready, each with its `env_id`."""

    name = "batched"
    bases = ("envpool.python.envpool:EnvPoolMixin",)
    distributions = ("envpool",)
    contract = "own"
    is_batched = True
    ignores_seed = True
    batch_player_class = _PoolPlayer
    own_packages = ("envpool",)
    unseen_methods = (("xla", "its steps through xla() run in compiled code, and are not counted"),)

    def read(self, env: object, result: Value) -> Outcome:
        try:
            if hasattr(result, "step_type"):
                outcome, players = _read_time_step(result), result.observation.players.env_id
            else:
                observation, reward, terminated, truncated, info = result
                outcome = Outcome(observation, reward, terminated, truncated, info)
                outcome.lanes, outcome.restarts = info["env_id"], info["elapsed_step"] == 0
                players = info["players"]["env_id"]
        except (TypeError, ValueError, LookupError, AttributeError):
            raise Unreadable(f"its step returned {describe(result)}") from None
        if len(players) != len(outcome.lanes):
            import numpy as np

            # A game of several players has a reward for each.
            outcome.reward = np.bincount(players, outcome.reward)[outcome.lanes]
        return outcome

    def read_reset(self, env: object, result: Value) -> Start:
        if result is None:  # async_reset, whose observations `recv` brings
            return Start(None, lanes=[])
        if hasattr(result, "step_type"):
            return Start(result.observation, lanes=result.observation.env_id)
        observation, info = result
        return Start(observation, info, info["env_id"])

    def watched_methods(self, cls: type, is_outermost: bool) -> dict[str, int]:
        resets = dict.fromkeys(("reset", "async_reset"), flags.RESET)
        return resets | dict.fromkeys(("step", "recv"), flags.STEP)

    def space_to_show(self, env: Env, name: SpaceName) -> object | None:
        space: object = objects.attribute(env.spec, f"gymnasium_{name}")
        return space

    def lanes(self, env: Env) -> int:
        return len(env)

    def autoreset(self, env: object) -> Autoreset:
        return "next_step"

    def lanes_are_envs(self, env: object, workers_record: bool) -> bool:
        return False


def _read_time_step(step: Value) -> Outcome:
    """By dm_env's convention, a last step with a discount above 0 is a truncation."""
    is_last = step.step_type == _LAST
    terminated = is_last
    if len(step.discount) == len(is_last):  # else it is by player
        terminated = is_last & (step.discount == 0)
    outcome = Outcome(step.observation, step.reward, terminated, is_last ^ terminated, None)
    outcome.lanes, outcome.restarts = step.observation.env_id, step.step_type == _FIRST
    return outcome
