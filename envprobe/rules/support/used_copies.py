"""Tells why a copy that was played before differs from a new one."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from envprobe.child.probes.probe_results import UsedCopyDiffers


def unseeded_generator(result: UsedCopyDiffers) -> str | None:
    """The label of a generator that reset should have seeded, and that accounts for it all.

    State that was kept may also make reset draw more numbers, or fewer, from a seeded one.
    """
    generator = result.unseeded_generator
    if generator is None or result.cause.at_fault or result.cause.goes_on_with_inner_game:
        return None
    return generator


def may_be_randomness(result: UsedCopyDiffers) -> bool:
    """True if a generator that has moved on, within reach or not, can account for it."""
    if result.seed_is_not_enough and not result.cause.at_fault:
        return True
    return unseeded_generator(result) is not None


def is_only_stale_observation(result: UsedCopyDiffers) -> bool:
    """True if a stale observation is certainly all that sets the used copy apart."""
    if not only_resets_differ(result):
        return False
    fresh, used = result.fresh.starts[0].values, result.used.starts[0].values
    state_differs = any(label in fresh and label in used for label in result.cause.kept)
    return result.repeats_last_observation or not state_differs


def only_resets_differ(result: UsedCopyDiffers) -> bool:
    """True if every step agrees."""
    return result.fresh.has_same_steps(result.used)
