"""Follows an env's call into the thread that it hands its work to.

Python passes the context on to tasks and to `asyncio.to_thread`, but not to a thread pool.
Without it, an inner env that is stepped there would be counted a second time.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import ModuleType

from envprobe.recording import imports
from envprobe.recording.calls import THREAD


@functools.cache
def follow_calls() -> None:
    """Hook thread pools, once."""
    imports.after_import("concurrent.futures.thread", _hook)


def _hook(module: ModuleType) -> None:
    imports.replace(module.ThreadPoolExecutor, "submit", _submit)


def _submit(
    submit: Callable[..., object], pool: object, /, *args: object, **kwargs: object
) -> object:
    call = THREAD.call or THREAD.candidate_call
    if not args or not (THREAD.muted or call is not None):
        return submit(pool, *args, **kwargs)
    if call is not None and not call.is_async:  # such a call on the fast path leaves no context
        (call.top or call).instance.has_plain_results = False
    return submit(pool, THREAD.run_with, THREAD.state(), *args, **kwargs)
