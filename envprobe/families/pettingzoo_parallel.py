"""PettingZoo's ParallelEnv, with SuperSuit's wrappers."""

from __future__ import annotations

from envprobe.families.family import Family
from envprobe.families.support import objects, shortcuts
from envprobe.families.support.players import TeamPlayer
from envprobe.families.support.results import Outcome, Value
from envprobe.families.support.tuples import ALL_AGENTS
from envprobe.model.flags import TERMINATED


class ParallelEnv(Family):
    """`step` returns five dicts by agent, and the episode ends when every agent has finished."""

    name = "parallel"
    bases = ("pettingzoo.utils.env:ParallelEnv",)
    distributions = ("pettingzoo", "supersuit")
    has_agents = True
    drops_finished_agents = True
    player_class = TeamPlayer
    own_packages = ("pettingzoo", "supersuit")
    passing_modules = ("pettingzoo.", "supersuit.")
    checker_modules = ("pettingzoo.test.",)

    def shortcut(self, env: object, outcome: Outcome) -> shortcuts.Shortcut:
        return shortcuts.for_tuple(outcome, _read_last_step)

    def agents_that_may_return(self, env: object) -> set[object]:
        return set(objects.attribute(env, "agents") or ())


def _read_last_step(env: Value, result: Value) -> shortcuts.QuickStep | None:
    """For the commonest end of an episode, in which all agents are terminated together."""
    observations, rewards, terminated, _, _ = result
    agents = len(observations)
    if env.agents or len(terminated) != agents or ALL_AGENTS in terminated:
        return None
    detail = agents | agents << 16
    return (rewards, detail, TERMINATED) if shortcuts.are_all_set(terminated.values()) else None
