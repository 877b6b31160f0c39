"""VMAS, the vectorised multi-agent simulator."""

from __future__ import annotations

from typing import TYPE_CHECKING

from envprobe.families.family import Family
from envprobe.families.support import arrays, batches, objects, spaces, tuples
from envprobe.families.support.batch_players import BatchPlayer
from envprobe.families.support.objects import Env
from envprobe.families.support.results import Outcome, Start, Unreadable, Value, describe
from envprobe.families.support.spaces import Space
from envprobe.model import flags

if TYPE_CHECKING:
    from envprobe.model.trace import Autoreset


class _VmasPlayer(BatchPlayer):
    def single_action_space(self) -> Space:
        return spaces.to_gymnasium(self.env.action_space)

    def reset_lanes(self, done: Value) -> Start:
        # Each call returns the observations of all lanes.
        results = [self.env.reset_at(int(lane)) for lane in done.nonzero()[0]]
        return Start(results[-1])


class Vmas(Family):
    """`step` returns values by agent and one done flag for each lane, which `reset_at` restarts."""

    name = "batched"
    bases = ("vmas.simulator.environment.environment:Environment",)
    distributions = ("vmas",)
    contract = "own"
    is_batched = True
    batch_player_class = _VmasPlayer
    passing_modules = ("vmas.",)
    # They are single envs by their class, and have a reward for each agent, or rows for lanes.
    unwatched_classes = frozenset(
        ("vmas", name) for name in ("GymWrapper", "GymnasiumWrapper", "GymnasiumVectorizedWrapper")
    )

    def read(self, env: Env, result: object) -> Outcome:
        outcome = tuples.unpack(result)
        try:
            outcome.reward = batches.sum_over_agents(outcome.reward)
        except (TypeError, ValueError, RuntimeError):
            raise Unreadable(f"its step returned {describe(result)}") from None
        if outcome.tuple_length != 5 and objects.attribute(env, "max_steps") is not None:
            # The one flag is the sum of these two.
            outcome.truncated = arrays.as_array(env.steps) >= env.max_steps
            outcome.terminated = arrays.as_array(outcome.terminated) & ~outcome.truncated
        return outcome

    def read_reset(self, env: object, result: object) -> Start:
        return Start(result)

    def watched_methods(self, cls: type, is_outermost: bool) -> dict[str, int]:
        return {"reset": flags.RESET, "reset_at": flags.RESET, "step": flags.STEP}

    def autoreset(self, env: object) -> Autoreset:
        return "disabled"

    def lanes_are_envs(self, env: object, workers_record: bool) -> bool:
        return False
