"""What the recorder knows about each batched env."""

from __future__ import annotations

import weakref
from collections.abc import Container
from types import FrameType

from envprobe import families
from envprobe.families.family import Family
from envprobe.families.support import objects
from envprobe.model import flags
from envprobe.recording import (
    activity,
    device_blocks,
    executors,
    identify,
    instances,
    lifetimes,
    proxy_envs,
    session,
)
from envprobe.recording.calls import THREAD, Call
from envprobe.recording.instances import History, TrackedEnv
from envprobe.recording.listeners import LISTENERS


class TrackedBatch:
    """One batched env, with any wrappers that inherit from the same base class."""

    def __init__(self, env: object, family: Family) -> None:
        self.family = family
        self.lanes = self.rows = family.lanes(env)  # `rows`: how many the latest step moved
        self.first_number = instances.reserve_numbers(self.lanes)
        self.lanes_are_envs = family.lanes_are_envs(env, session.require().supervised)
        self.inner_numbers: Container[int | None] = range(0)  # of its lanes in this process
        self.is_announced = self.is_in_first_call = False
        self.steps = 0
        self.has_been_reset = True  # since its latest step on the slow path
        # These serve all of its lanes, as the parent of whatever is nested in a call.
        self.instance = TrackedEnv(self.first_number, family, History())
        self.instance.proxy_detector = proxy_envs.create_detector(env, self.instance)
        self.reset_call = Call(flags.RESET, None, self.instance, None)
        self.step_call = Call(flags.STEP, None, self.instance, None)
        self.step_reference = weakref.ref(self.step_call)
        # For the fast path: how many steps may take it, and what the latest block was like.
        self.most_fast_steps = self.phase = 0
        self.next_sample = 0  # the step after which that is due: see sampling.py
        self.header, self.block_size = b"", 0
        self.has_five_arrays = False  # its steps need no reading
        self.has_arrays_by_row = False  # its rows, once read, need no conversion

    def holds(self, number: int) -> bool:
        """True if the instance that was announced under this number belongs to this env."""
        return number in self.inner_numbers if self.lanes_are_envs else number == self.first_number


BY_OBJECT: dict[int, TrackedBatch] = {}


def forget_all() -> None:
    """Treat every batched env as new at its next call."""
    BY_OBJECT.clear()
    device_blocks.forget_all()


def known(env: object) -> TrackedBatch | None:
    """What is known about a batched env that has been called."""
    return BY_OBJECT.get(id(env))


def family_of(env: object) -> Family:
    """As `families.of`, but right also for a batched env that only its first step showed as one."""
    batch = known(env)
    return families.of(env) if batch is None else batch.family


def track(env: object, family: Family) -> TrackedBatch:
    """Begin to keep track of a batched env, or of another wrapper around one."""
    executors.follow_calls()
    layers = [env]
    if (class_family := families.of_class(type(env))) is not family:
        from envprobe.recording import watching  # which imports this module

        if class_family is not families.PLAIN:
            layers += [
                layer
                for layer in objects.layers_of(env)[1:]
                if families.of_class(type(layer)) is class_family
            ]
        watching.watch_as_batch(layers[-1], family)
    batch = known(layers[-1]) or TrackedBatch(env, family)
    for layer in layers:
        BY_OBJECT[id(layer)] = batch
        lifetimes.remove_when_gone(layer, BY_OBJECT)
    return batch


def count_step(batch: TrackedBatch, env: object, frame: FrameType | None) -> None:
    """Note that a step on the slow path begins."""
    if not batch.steps:
        identify.on_first_step(env, frame)
    if batch.has_been_reset and LISTENERS.first_step_after_reset:
        LISTENERS.first_step_after_reset(env, frame)
    batch.has_been_reset = False
    batch.steps += 1


def show_to_candidate(batch: TrackedBatch) -> None:
    """If a plain object that may be an env is making this call, note the lanes as inside it."""
    if THREAD.candidate is not None:
        batch.instance.steps = batch.steps
        numbers = range(batch.first_number, batch.first_number + batch.lanes)
        THREAD.candidate.called_inside |= dict.fromkeys(numbers, batch.instance)


def announce(batch: TrackedBatch, env: object) -> None:
    """Make the events of its lanes count, and tell any batched env around it that they do."""
    activity.count_call()
    if not batch.is_announced:
        batch.is_announced = True
        identify.register_instance(env, batch.instance)
        if LISTENERS.make_inspector:
            batch.instance.inspector = LISTENERS.make_inspector(batch.instance)
