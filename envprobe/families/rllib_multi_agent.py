"""RLlib's MultiAgentEnv."""

from __future__ import annotations

from envprobe.families.family import Family
from envprobe.families.support import objects, shortcuts, tuples
from envprobe.families.support.players import TeamPlayer
from envprobe.families.support.results import MOST_AGENTS, Outcome, Value
from envprobe.families.support.tuples import ALL_AGENTS
from envprobe.model.flags import TERMINATED


class RllibMultiAgentEnv(Family):
    """`step` returns five dicts by agent, and the flags under "__all__" end the episode."""

    name = "multi-agent"
    bases = ("ray.rllib.env.multi_agent_env:MultiAgentEnv",)
    has_agents = True
    needs_all_key = True
    player_class = TeamPlayer
    own_packages = ("ray",)
    unwatched_classes = frozenset({("ray", "MultiAgentEnv")})

    def recognises(self, env: object) -> bool:
        if self.is_base_of(type(env)):
            return True
        # RLlib puts these envs inside Gymnasium's wrappers.
        is_wrapper = ("gymnasium", "Env") in objects.base_names(type(env))
        return is_wrapper and self.is_base_of(type(objects.root_of(env)))

    def read(self, env: object, result: object) -> Outcome:
        return tuples.read_step(env, result, self.needs_all_key)

    def shortcut(self, env: object, outcome: Outcome) -> shortcuts.Shortcut:
        return shortcuts.for_tuple(outcome, _read_last_step)


def _read_last_step(env: object, result: Value) -> shortcuts.QuickStep | None:
    """For the commonest end of an episode, in which all agents are terminated together."""
    observations, rewards, terminated, _, _ = result
    if ALL_AGENTS not in terminated or len(terminated) > MOST_AGENTS:
        return None
    detail = len(observations) | (len(terminated) - 1) << 16
    return (rewards, detail, TERMINATED) if shortcuts.are_all_set(terminated.values()) else None
