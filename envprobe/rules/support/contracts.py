"""What a family's contract allows its envs to return."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from envprobe.families.family import Family


def follows_gym(family: Family) -> bool:
    """True if the family's envs are called, and answer, in the style of Gym."""
    return family.contract != "own"


def promises_nothing(family: Family) -> bool:
    """True for a plain class, which need only suit the loop that it was written for."""
    return family.contract == "none"


def allows_old_api(family: Family) -> bool:
    """True if the family's envs do not claim the API of Gymnasium."""
    return family.contract in ("gym", "none")


def allows_values_by_agent(family: Family) -> bool:
    """True if a reward or a done flag may be a dict with one for each agent."""
    return family.has_agents or promises_nothing(family)
