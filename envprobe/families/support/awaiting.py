"""Lets code that is not async, such as the native trainer, call the methods of an async env."""

from __future__ import annotations

import functools
import inspect
import os
from typing import TYPE_CHECKING

from envprobe.families.support.results import Value

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop


def result_of(returned: Value) -> Value:
    """Await what a method has returned, if that is needed."""
    if type(returned) is tuple or not inspect.isawaitable(returned):
        return returned
    return _loop_of(os.getpid()).run_until_complete(returned)


@functools.cache
def _loop_of(pid: int) -> AbstractEventLoop:
    """One for all calls, since an env's connections and tasks are bound to their loop."""
    import asyncio

    return asyncio.new_event_loop()
