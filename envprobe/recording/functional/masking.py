"""Notices calls that run for lanes which a condition leaves out.

Under `vmap`, a `cond` whose condition differs by lane runs both branches for all lanes, and such a
`while_loop` runs all lanes until the last has finished. JAX then throws the surplus away.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from jax.extend import core
from jax.extend.core import primitives
from jax.interpreters import batching

from envprobe.recording.functional import staging

Dims = Sequence[int | None]  # for each value, the axis that vmap maps


def install() -> None:
    """Look at each `cond` and `while_loop` that vmap transforms from now on."""
    _watch(primitives.cond_p, lambda operands, results: operands[0] is not None)
    # A condition that differs by lane makes every carried value differ, even a counter.
    _watch(primitives.while_p, lambda operands, results: None not in results)


def _watch(primitive: Any, masks_lanes: Callable[[Dims, Dims], bool]) -> None:
    transform = batching.fancy_primitive_batchers[primitive]

    def watched(axis: object, values: object, dims: Dims, **parameters: object) -> object:
        results, result_dims = transform(axis, values, dims, **parameters)
        if masks_lanes(dims, result_dims):
            for receiver in staging.receivers_in(core.jaxprs_in_params(parameters)):
                receiver.on_masked()
        return results, result_dims

    batching.fancy_primitive_batchers[primitive] = watched
