"""Tells what a limit means that the probes found by moving a step counter forward."""

from __future__ import annotations

from typing import TYPE_CHECKING

from envprobe.model import flags

if TYPE_CHECKING:
    from envprobe.child.probes.probe_results import StepLimits

_MOST_LENGTHS_OF_TIMEOUTS = 2


def first_was_outlasted(limits: StepLimits) -> bool:
    """True if random play went past the first limit, which then counts something else."""
    rollouts = limits.rollouts
    longest = max([*rollouts.uniform.lengths, *rollouts.held.lengths, rollouts.copy.steps])
    return longest > limits.first.steps + 1


def shows_how_timeouts_end(limits: StepLimits) -> bool:
    """True if the first limit's flags are the best sign of what the env sets at a timeout."""
    endings = limits.rollouts.uniform.endings + limits.rollouts.held.endings
    lengths = {length for length, ending in endings if ending == flags.TRUNCATED}
    # Truncations at all sorts of lengths are no timeouts, but may be swapped terminations.
    saw_real_timeout = (
        0 < len(lengths) <= _MOST_LENGTHS_OF_TIMEOUTS or limits.first.steps in lengths
    )
    return not (first_was_outlasted(limits) or saw_real_timeout or limits.copy.has_one_flag)
