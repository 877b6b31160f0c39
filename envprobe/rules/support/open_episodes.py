"""Tells whether the episode that the probes' rollouts left open would ever end."""

from __future__ import annotations

from typing import TYPE_CHECKING

from envprobe.families.support import objects
from envprobe.rules.support import step_limits

if TYPE_CHECKING:
    from envprobe.child.probes.probe_results import OpenEpisode

FEWEST_STEPS = 3000  # with no end, before that says anything about the env


def is_endless(result: OpenEpisode) -> bool:
    """True if no episode ended in enough steps to tell, and no limit is still to come."""
    rollouts = result.rollouts
    if rollouts.uniform.lengths or rollouts.held.lengths or result.has_limit:
        return False
    if rollouts.open_steps < FEWEST_STEPS:
        return False
    limit = declared_limit(result)
    return limit is None or limit.steps <= rollouts.open_steps


def declared_limit(result: OpenEpisode) -> step_limits.DeclaredLimit | None:
    """The step limit that the innermost env declares."""
    return step_limits.declared_by(objects.root_of(result.rollouts.copy.env))
