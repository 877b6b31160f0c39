"""Gymnasium's Env, with any wrappers."""

from __future__ import annotations

from envprobe.families.family import Family
from envprobe.families.support import shortcuts
from envprobe.families.support.results import Outcome

# Old Gym has classes of the same names.
UNWATCHED = ("Env", "Wrapper", "OrderEnforcing", "PassiveEnvChecker", "RecordEpisodeStatistics")


class GymnasiumEnv(Family):
    """`step` returns (observation, reward, terminated, truncated, info)."""

    name = "gymnasium"
    bases = ("gymnasium.core:Env",)
    distributions = ("gymnasium",)
    unwatched_classes = frozenset(("gymnasium", name) for name in UNWATCHED)
    autoreset_wrappers = frozenset({("gymnasium", "Autoreset"), ("gymnasium", "AutoResetWrapper")})
    own_packages = ("gymnasium",)
    passing_modules = ("gymnasium.",)
    checker_modules = ("gymnasium.utils.env_checker",)

    def shortcut(self, env: object, outcome: Outcome) -> shortcuts.Shortcut:
        return shortcuts.for_tuple(outcome)
