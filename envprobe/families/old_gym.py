"""The Env of the old gym package."""

from __future__ import annotations

from envprobe.families import gymnasium_env
from envprobe.families.family import Family
from envprobe.families.support import shortcuts
from envprobe.families.support.results import Outcome


class OldGymEnv(Family):
    """Before version 0.26, `step` returns (observation, reward, done, info)."""

    name = "gym"
    bases = ("gym.core:Env",)
    distributions = ("gym",)
    contract = "gym"
    unwatched_classes = frozenset(("gym", name) for name in gymnasium_env.UNWATCHED)
    autoreset_wrappers = frozenset({("gym", "AutoResetWrapper")})
    own_packages = ("gym",)
    passing_modules = ("gym.",)
    checker_modules = ("gym.utils.env_checker",)

    def shortcut(self, env: object, outcome: Outcome) -> shortcuts.Shortcut:
        return shortcuts.for_tuple(outcome)
