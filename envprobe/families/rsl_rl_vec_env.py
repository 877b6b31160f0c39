"""The VecEnv of rsl-rl."""

from __future__ import annotations

from typing import TYPE_CHECKING

from envprobe.families.family import Family
from envprobe.families.support import batches, objects
from envprobe.families.support.batch_players import BatchPlayer
from envprobe.families.support.results import Outcome, Start
from envprobe.families.support.spaces import Space

if TYPE_CHECKING:
    from envprobe.model.trace import Autoreset


class _VecEnvPlayer(BatchPlayer):
    def single_action_space(self) -> Space:
        import gymnasium

        count = objects.attribute(self.env, "num_actions")
        if count is None:
            raise self.error("it has no num_actions", "Give it one")
        return gymnasium.spaces.Box(-1, 1, (count,))

    def start(self) -> Start:
        """As rsl-rl's runner does, which never calls `reset`."""
        return Start(self.env.get_observations())


class RslRlVecEnv(Family):
    """`step` returns (observations, rewards, dones, extras), and restarts a lane as it ends.

    It need not have a `reset`.
    """

    name = "batched"
    bases = ("rsl_rl.env.vec_env:VecEnv",)
    distributions = ("rsl-rl-lib",)
    contract = "own"
    is_batched = True
    needs_reset = False
    batch_player_class = _VecEnvPlayer

    def read(self, env: object, result: object) -> Outcome:
        return batches.read_step(batches.in_gyms_order(result))

    def autoreset(self, env: object) -> Autoreset:
        return "same_step"
