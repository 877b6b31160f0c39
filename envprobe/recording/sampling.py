"""Under `run`, shows a sample of the calls to the rules for as long as the program goes on.

The fast path pays nothing for that. Its window of records is cut short instead, and the call that
finds it used up is the sample. Now and then, an instance also leaves the fast path for the first
calls of an episode, which are inspected as its very first ones were.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable

from envprobe.families.support.results import Value
from envprobe.model import flags
from envprobe.recording import entries, session
from envprobe.recording.calls import THREAD, Call
from envprobe.recording.instances import TrackedEnv
from envprobe.recording.listeners import LISTENERS, Sampler
from envprobe.recording.log import LOG


@functools.cache
def _sampler() -> Sampler:
    assert LISTENERS.make_sampler is not None
    return LISTENERS.make_sampler()


def take(kind: int, env: object, instance: TrackedEnv, result: Value) -> None:
    """Judge a call that has returned, now that `LOG.is_sample_due`."""
    LOG.is_sample_due = False
    if instance.inspector is not None or not instance.is_sure:
        return
    call = Call(kind, env, instance, None)
    call.result = result
    LOG.records_to_sample = _run_guarded(_sampler().look_at, call)
    if instance.wants_inspector:
        entries.retire_those_of(instance.fast_calls.get(flags.RESET))


def before_reset(instance: TrackedEnv) -> None:
    """Begin the inspection that `instance.wants_inspector` asks for."""
    instance.wants_inspector = False
    instance.inspector = _sampler().inspector_for(instance)
    entries.retire_those_of(instance.fast_calls.get(flags.STEP))


def take_of_batch(call: Call) -> int:
    """Judge a batched env's step. Returns after how many of its steps the next is due."""
    return _run_guarded(_sampler().look_at_batch, call) or sys.maxsize


def _run_guarded(look: Callable[[Call], int], call: Call) -> int | None:
    THREAD.muted = True
    try:
        return look(call)
    except Exception as error:
        session.require().add_note(f"The sampling of results stopped at {error!r}.")
        return None
    finally:
        THREAD.muted = False
