"""Works out what to record of a step's result, alike for arrays and for tracers."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence

import jax
import jax.numpy as jnp
import numpy as np

from envprobe.families.support.results import Outcome, Value

Shape = tuple[int, ...]

_MOST_COUNTERS = 8
_MIXER = np.uint32(2654435761)


def is_tracing() -> bool:
    """True under any of JAX's transformations, even for a call that has no arguments."""
    is_clean = getattr(sys.modules.get("jax._src.core"), "trace_state_clean", None)
    return is_clean is not None and not is_clean()


def tracers_in(tree: object) -> list[Value]:
    """JAX's placeholders in a value."""
    return [leaf for leaf in _leaves(tree) if isinstance(leaf, jax.core.Tracer)]


def arrays_in(tree: object) -> list[Value]:
    """The JAX arrays and tracers in a value."""
    return [leaf for leaf in _leaves(tree) if isinstance(leaf, jax.Array)]


def flag_shape(outcome: Outcome) -> Shape:
    """The shape of the done flags. A constant flag, such as False, has none."""
    return max(np.shape(outcome.terminated), np.shape(outcome.truncated), key=len)


def of_step(
    outcome: Outcome, arguments: Sequence[Value], lanes: Shape, traced: bool
) -> list[Value]:
    """The reward, both flags, and the fingerprints of the state before and after, for each lane.

    Outside a trace it uses NumPy, so that JAX has nothing to compile.
    """
    xp = jnp if traced else np
    rewards = outcome.reward.values() if isinstance(outcome.reward, Mapping) else [outcome.reward]
    first, *others = (_by_lane(xp, each, lanes, "sum") for each in rewards)
    return [
        sum(others, first),
        _by_lane(xp, outcome.terminated, lanes, "all"),
        _by_lane(xp, outcome.truncated, lanes, "all"),
        *(_fingerprint(xp, each, lanes) for each in _counters(outcome.state, arguments, lanes)),
    ]


def _leaves(tree: object) -> list[Value]:
    try:
        leaves: list[Value] = jax.tree_util.tree_leaves(tree)
    except Exception:  # a dict whose keys cannot be sorted
        return []
    return leaves


def _by_lane(xp: Value, value: Value, lanes: Shape, reduction: str) -> Value:
    array = xp.asarray(value)
    if array.ndim > len(lanes):
        array = getattr(array, reduction)(tuple(range(len(lanes), array.ndim)))
    return array if array.shape == lanes else xp.broadcast_to(array, lanes)


def _counters(state: Value, arguments: Sequence[Value], lanes: Shape) -> list[list[Value]]:
    """The whole numbers in the state before the step, and the same ones after it.

    Floats are left alone: reading one may change how XLA fuses, and so rounds, its arithmetic.
    """
    after, structure = jax.tree_util.tree_flatten(state)
    alike = [each for each in arguments if jax.tree_util.tree_structure(each) == structure]
    if jax.tree_util.treedef_is_leaf(structure):
        alike = [each for each in alike if _is_counter(each, lanes)]
    if len(alike) != 1:
        return [[], []]
    pairs = zip(jax.tree_util.tree_leaves(alike[0]), after, strict=True)
    counters = [
        pair for pair in pairs if _is_counter(pair[0], lanes) and _is_counter(pair[1], lanes)
    ]
    return [[pair[side] for pair in counters[:_MOST_COUNTERS]] for side in (0, 1)]


def _is_counter(leaf: Value, lanes: Shape) -> bool:
    if type(leaf) is int:
        return 0 <= leaf < 2**31
    kind = getattr(getattr(leaf, "dtype", None), "kind", None)
    return kind in ("i", "u") and leaf.shape == lanes


def _fingerprint(xp: Value, counters: list[Value], lanes: Shape) -> Value:
    first, *others = [xp.asarray(each).astype(np.uint32) for each in counters or [0]]
    for each in others:
        first = xp.add(xp.multiply(first, _MIXER), each)
    return first if first.shape == lanes else xp.broadcast_to(first, lanes)
