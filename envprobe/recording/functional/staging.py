"""The JAX primitive that hands a call's values to Python, each time that a traced program runs.

`jax.debug.callback` would call back once for each lane, and put its arguments on a device first.
This one calls back once for all lanes. It has no results and adds no arithmetic, even under `vmap`.
"""

from __future__ import annotations

import contextlib
import math
import threading
import traceback
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

import jax
import numpy as np
from jax._src import effects
from jax.extend import core
from jax.interpreters import ad, batching, mlir

from envprobe.families.support.results import Value

Shape = tuple[int, ...]
# For each vmap around the call, innermost first: its size, and its axis in each operand, or None.
Axes = tuple[tuple[int, tuple[int | None, ...]], ...]


class Receiver(Protocol):
    """What the primitive calls back."""

    is_live: bool  # if not, no callback is compiled

    def on_lanes(self, shape: Shape) -> None:
        """A vmap has given the call this many lanes."""

    def on_masked(self) -> None:
        """The call runs for lanes that a condition leaves out."""

    def on_equal_lanes(self) -> None:
        """The vmap of a Jacobian has repeated the call, with nothing that differs by lane."""

    def on_unseen(self, clause: str) -> None:
        """The call is compiled in a way that allows no callback."""

    def run(self, shape: Shape, values: Sequence[np.ndarray]) -> None:
        """The call has run. Each value's shape starts with `shape`, that of the lanes."""


class EnvCallEffect(core.Effect):  # type: ignore[misc]
    """Keeps the callbacks in the program, and in order."""


EFFECT = EnvCallEffect()
_PRIMITIVE = core.Primitive("envprobe_call")
_PRIMITIVE.multiple_results = True


class _Thread(threading.local):
    is_in_callback = False


_THREAD = _Thread()


def stage(receiver: Receiver, values: Sequence[Value], inputs: Sequence[Value] = ()) -> None:
    """Add a callback with these arrays to the program that is being traced.

    It depends on `inputs` without getting them. Under `grad`, JAX takes out of a `scan` whatever
    depends on nothing in it.
    """
    _PRIMITIVE.bind(*values, *inputs, receiver=receiver, axes=(), used=len(values))


def wait_for_callbacks() -> None:
    """Wait for those of the computations that this thread has started."""
    if not _THREAD.is_in_callback:  # which would wait for itself
        with contextlib.suppress(Exception):  # the error of a computation is the program's to meet
            jax.effects_barrier()


def receivers_in(jaxprs: Iterator[Any]) -> Iterator[Receiver]:
    """Those of the callbacks in these programs, at any depth."""
    for jaxpr in jaxprs:
        for equation in jaxpr.eqns if EFFECT in jaxpr.effects else ():
            if equation.primitive is _PRIMITIVE:
                yield equation.params["receiver"]
            yield from receivers_in(core.jaxprs_in_params(equation.params))


def _shape_of(axes: Axes) -> Shape:
    return tuple(size for size, _ in reversed(axes))


def _lanes_first(shape: Shape, index: int, axes: Axes) -> Callable[[np.ndarray], np.ndarray]:
    """A function that gives operand `index`, of this shape, a leading axis for each vmap."""
    places = list(range(len(shape)))
    order, sizes = [], []
    for size, operand_axes in reversed(axes):
        axis = operand_axes[index]
        sizes.append(1 if axis is None else size)
        if axis is not None:
            order.append(places.pop(axis))
    order += places
    own = [shape[place] for place in places]
    arranged, whole = (*sizes, *own), (*_shape_of(axes), *own)
    if arranged == whole:
        return lambda value: value.transpose(order)
    return lambda value: np.broadcast_to(value.transpose(order).reshape(arranged), whole)


def _make_callback(receiver: Receiver, axes: Axes, shapes: list[Shape]) -> Callable[..., Shape]:
    lanes = _shape_of(axes)
    arrangers = [_lanes_first(shape, index, axes) for index, shape in enumerate(shapes)]

    def callback(*values: np.ndarray) -> Shape:
        _THREAD.is_in_callback = True
        try:
            receiver.run(lanes, [each(v) for each, v in zip(arrangers, values, strict=True)])
        finally:
            _THREAD.is_in_callback = False
        return ()

    return callback


def _run_now(*values: Value, receiver: Receiver, axes: Axes, used: int) -> Shape:
    """Under a `vmap` or a `grad` with no `jit` around it."""
    wait_for_callbacks()
    arrays = [np.asarray(each) for each in values[:used]]
    return _make_callback(receiver, axes, [each.shape for each in arrays])(*arrays)


def _batch(
    axis: Any,
    values: list[Value],
    dims: list[int | None],
    *,
    receiver: Receiver,
    axes: Axes,
    used: int,
) -> tuple[Shape, Shape]:
    axes = (*axes, (axis.size, tuple(dims)))
    receiver.on_lanes(_shape_of(axes))
    if used and axis.size > 1 and all(dim is None for dim in dims) and _is_in_jacobian():
        receiver.on_equal_lanes()
    _PRIMITIVE.bind(*values, receiver=receiver, axes=axes, used=used)
    return (), ()


def _is_in_jacobian() -> bool:
    return any(frame.f_code.co_name == "jacfun" for frame, _ in traceback.walk_stack(None))


def _differentiate(values: list[Value], _: object, **parameters: object) -> tuple[Value, Value]:
    return _PRIMITIVE.bind(*values, **parameters), []


def _obstacle(module: Any) -> str | None:
    """A clause on why this module can hold no callback."""
    context = module.axis_context
    devices = context.mesh.size if hasattr(context, "mesh") else context.num_devices
    if devices > 1:
        return "ran on several devices at once"
    if module.lowering_parameters.for_export or len(module.platforms) > 1:
        return "was exported"
    if module.platforms[0] not in ("cpu", "cuda", "rocm", "tpu"):
        return f"ran on {module.platforms[0]}"
    return None


def _lower(context: Any, *values: object, receiver: Receiver, axes: Axes, used: int) -> Shape:
    tokens, types = context.tokens_in, context.avals_in[:used]
    if not receiver.is_live:
        pass
    elif clause := _obstacle(context.module_context):
        receiver.on_unseen(clause)
    elif math.prod(_shape_of(axes)):
        callback = _make_callback(receiver, axes, [each.shape for each in types])
        _, token, _ = mlir.emit_python_callback(
            context.replace(avals_in=types),
            callback,
            tokens.get(EFFECT),
            values[:used],
            types,
            [],
            has_side_effect=True,
        )
        tokens = tokens.update_tokens(mlir.TokenSet({EFFECT: token}))
    context.set_tokens_out(tokens)
    return ()


for _allowed in (
    effects.ordered_effects,
    effects.shardable_ordered_effects,
    effects.lowerable_effects,
    effects.control_flow_allowed_effects,
    effects.custom_derivatives_allowed_effects,
    effects.remat_allowed_effects,
    effects.partial_eval_kept_effects,
):
    _allowed.add_type(EnvCallEffect)
_PRIMITIVE.def_impl(_run_now)
_PRIMITIVE.def_effectful_abstract_eval(lambda *_, **__: ([], {EFFECT}))
batching.fancy_primitive_batchers[_PRIMITIVE] = _batch
ad.primitive_jvps[_PRIMITIVE] = _differentiate
mlir.register_lowering(_PRIMITIVE, _lower, cacheable=False)
