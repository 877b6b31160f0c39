"""Records envs in the style of JAX, whose caller holds the state.

Inside `jit`, `vmap` or `scan`, Python runs such an env's method once, on tracers. So the call adds
a callback to the program that is being traced, and each run of that callback is one call.

    calls.py       decides which layer of an env records a call
    identify.py    decides from its first step whether an object is an env; layers.py keeps that
    values.py      what is recorded of a step
    sites.py       what a call, traced or not, does each time that it runs
    lanes.py       gives each state its instances, and writes their events
    staging.py     the JAX primitive that becomes the callback
    autoresets.py  notices a reset that is traced after every step
    masking.py     notices calls that vmap makes for masked lanes
    exporting.py   keeps the callbacks out of exported programs

This module imports no JAX.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import FrameType, ModuleType
from typing import TYPE_CHECKING

from envprobe.recording import imports

if TYPE_CHECKING:
    from envprobe.families.support.objects import Env
    from envprobe.recording.calls import Arguments, Keywords
    from envprobe.recording.watch import CallInProgress

    # Begins the same call as that of an env which holds its own state.
    BeginStateful = Callable[[], CallInProgress | None]


def install() -> None:
    """Hook JAX once it is imported."""
    imports.after_import("jax", _hook_jax)


def is_possible() -> bool:
    """True once the program has imported JAX."""
    return hasattr(sys.modules.get("jax"), "vmap")


def begin(
    kind: int,
    env: Env,
    args: Arguments,
    kwargs: Keywords,
    frame: FrameType | None,
    begin_stateful: BeginStateful,
) -> CallInProgress | None:
    """Start to record a call, in one way or the other."""
    from envprobe.recording.functional import calls

    return calls.begin(kind, env, (*args, *kwargs.values()), frame, begin_stateful)


def flush() -> None:
    """Wait for the callbacks of the computations that this thread has started."""
    if _is_loaded("staging"):
        from envprobe.recording.functional import staging

        staging.wait_for_callbacks()


def call_among_steps(function: Callable[[], None]) -> None:
    """Have the program that is being traced call `function`, in order with its env's steps.

    It must not use JAX. It is called only in programs for which `enable_calls_in` returns True.
    """
    if _is_loaded("staging"):
        from envprobe.recording.functional import sites

        sites.stage_function(function)


def enable_calls_in(jaxpr: object) -> bool:
    """Before a program is compiled: True if it has both such functions and an env's steps."""
    if not _is_loaded("staging"):
        return False
    from envprobe.recording.functional import sites

    return sites.enable_functions_in(jaxpr)


def was_traced() -> bool:
    """True if JAX has traced the step of an env, whether or not that step has run."""
    if not _is_loaded("sites"):
        return False
    from envprobe.recording.functional import sites

    return sites.was_step_traced()


def holds(env: object, number: int) -> bool:
    """True if the instances that were announced under this number belong to this env."""
    if not _is_loaded("calls"):
        return False
    from envprobe.recording.functional import layers

    layer = layers.known(env)
    return layer is not None and layer.lanes.holds(number)


def forget_all() -> None:
    """Treat every env as new at its next call."""
    if _is_loaded("calls"):
        from envprobe.recording.functional import layers

        layers.forget_all()


def _is_loaded(name: str) -> bool:
    return f"{__name__}.{name}" in sys.modules


def _hook_jax(jax: ModuleType) -> None:
    from envprobe.recording.functional import exporting

    exporting.install(jax)
