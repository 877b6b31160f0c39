"""Notices the usual autoreset of JAX code: a reset after every step, used only where it is done.

Such a reset is no call of its own. The lanes that it restarts are inferred from the done flags.
"""

from __future__ import annotations

import sys
import weakref
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from envprobe.recording.functional.lanes import Lanes
from envprobe.recording.functional.sites import Site

Trace = Any  # what JAX traces one function with, such as the body of a scan


@dataclass
class _Function:
    """What has been traced of one function."""

    stepped: weakref.WeakSet[Lanes] = field(default_factory=weakref.WeakSet)
    resets: list[Site] = field(default_factory=list)  # after a step, and with no step since


_functions: weakref.WeakKeyDictionary[Trace, _Function] = weakref.WeakKeyDictionary()


def on_step(site: Site) -> None:
    """A step is traced. The resets before it may have made its state, so they count."""
    for depth, trace in enumerate(_open_traces()):
        function = _functions.setdefault(trace, _Function())
        if not depth:
            function.stepped.add(site.layer.lanes)
        for reset in function.resets:
            reset.is_autoreset &= reset.layer.lanes is not site.layer.lanes


def on_reset(site: Site) -> None:
    """A reset is traced."""
    trace = next(_open_traces(), None)
    function = None if trace is None else _functions.get(trace)
    if function is not None and site.layer.lanes in function.stepped:
        site.is_autoreset = True
        function.resets.append(site)


def _open_traces() -> Iterator[Trace]:
    """Of the functions that are being compiled, innermost first. A vmap or a grad makes none."""
    trace = sys.modules["jax._src.core"].trace_ctx.trace
    while trace is not None:
        if type(trace).__name__ == "DynamicJaxprTrace":
            yield trace
        trace = getattr(trace, "parent_trace", None)
