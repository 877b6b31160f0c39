"""Decides from its first step what an object is: an env, an adapter, or nothing readable."""

from __future__ import annotations

import weakref
from types import FrameType

from envprobe import families
from envprobe.families.support import objects
from envprobe.model import messages
from envprobe.recording import (
    activity,
    adapters,
    announcements,
    blind_spots,
    instances,
    lifetimes,
    releasing,
    session,
)
from envprobe.recording.calls import Call
from envprobe.recording.instances import TrackedEnv
from envprobe.recording.listeners import LISTENERS
from envprobe.runfolder import layout

# By class, the plain objects that have been reset, and wait for a step to show what they are.
_only_reset: weakref.WeakKeyDictionary[type, set[int]] = weakref.WeakKeyDictionary()
_has_sure_env = False


def forget_all() -> None:
    """Start again, as if no object had been seen."""
    global _has_sure_env
    _has_sure_env = False
    _only_reset.clear()
    blind_spots.forget_all()


def register_instance(env: object, instance: TrackedEnv, doubtful: bool = False) -> None:
    """Make the instance's events count."""
    global _has_sure_env
    _has_sure_env = _has_sure_env or not doubtful
    instance.is_sure = not doubtful
    if instance.is_sure:
        releasing.keep(type(env))
    instance.layers_announced = len(instance.family.layers_of(env))
    announcements.announce_instance(env, instance.number, instance.family, doubtful)
    activity.count_new_instance()


def treat_as_env(thing: object) -> None:
    """Record a plain object as an env, whatever its step returns."""
    instances.instance_of(thing).is_env = True
    releasing.keep(type(thing))


def release_if_not_counted(env: object, instance: TrackedEnv) -> None:
    """Stop recording what may be a controller, once this process has an env that is none."""
    if not _has_sure_env or not instance.steps or instance.is_sure:
        return
    if releasing.is_kept(type(env)):  # another object of its class has left no doubt
        register_instance(env, instance)
    else:
        instance.is_env = False
        releasing.release(env)


def after_first_sight(env: object, instance: TrackedEnv) -> None:
    """At an object's first call, act on what its methods and its wrappers show."""
    if any(map(families.resets_by_itself, objects.layers_of(env))):
        instance.has_plain_results = False  # only the slow path sees which steps are resets
    blind_spots.report_if_unwatched(env, instance.number)


def on_first_step(env: object, frame: FrameType | None) -> None:
    """Tell the listeners. Where there is no known trainer, this ends the setup."""
    for listener in LISTENERS.first_step:
        listener(env, frame)
    current = session.require()
    if not current.has_trainer and not current.phase:
        # Not begin_iteration: the workers of a vector env all get here at once.
        current.set_phase(1 << layout.PHASE_SHIFT)


def after_early_reset(call: Call) -> None:
    """Note what a reset before the instance's first step shows of it."""
    call.instance.reset_returned_nothing = call.result is None
    if family := families.claiming_reset(call.env, call.result):
        call.instance.set_family_of(call.env, family)
        call.instance.suggested_family = family
        refine_family(call)
    if call.instance.is_env is not None:
        return
    if not callable(objects.attribute(call.env, "step")):
        call.instance.is_env = False
        releasing.release(call.env)
    elif not call.instance.called_inside:  # else those calls count, until it is stepped
        _only_reset.setdefault(type(call.env), set()).add(call.instance.number)
        _count_those_only_reset(call.env, call.instance)


def _count_those_only_reset(env: object, like: TrackedEnv) -> None:
    """Such as the root of a tree search. Another object of their class has shown what they are."""
    if releasing.is_kept(type(env)):
        for number in _only_reset.pop(type(env), ()):
            announcements.announce_instance(env, number, like.family)


def after_first_step(env: object, instance: TrackedEnv) -> None:
    """Act on what only a step shows of the instance."""
    # A wrapper that leaves `reset` to its base class was not seen then.
    if instance.is_sure and len(instance.family.layers_of(env)) > instance.layers_announced:
        announcements.announce_instance(env, instance.number, instance.family)
    _note_copy_with_slots(env, instance)


def _note_copy_with_slots(env: object, instance: TrackedEnv) -> None:
    """Nothing tells when a copy with __slots__ is made or dropped, unless it has a `__del__`."""
    is_seen_to_go = lifetimes.allows_reference(env) or hasattr(type(env), "__del__")
    if instance.is_env and not instance.was_reset and not is_seen_to_go:
        instance.may_be_several, instance.has_plain_results = True, False
        reason = (
            "its copies cannot be told apart, so their number and their episodes' lengths may be "
            "wrong; add '__weakref__' to its __slots__"
        )
        blind_spots.report(env, instance.number, reason)


def refine_family(call: Call) -> None:
    """Follow an early result that is of another family than the env's class suggested."""
    instance = call.instance
    family = instance.family_of(call.env)
    if family is not instance.family:
        instance.family = family
        if instance.is_env:
            register_instance(call.env, instance)


def decide_candidate(call: Call) -> None:
    """After the first step of a plain object, set whether it is an env, and whether an adapter."""
    env, instance = call.env, call.instance
    _only_reset.get(type(env), set()).discard(instance.number)
    inner = instance.called_inside.values()
    inner_envs = [each for each in inner if each.is_env and each.merged_into is None]
    has_stepped_env = any(each.steps for each in inner_envs)
    is_adapter = families.is_adapter(env) and has_stepped_env
    doubtful = not is_adapter and _may_be_no_env(call)
    instance.is_env = call.outcome is not None and not (doubtful and has_stepped_env)
    if not instance.is_env:
        if call.unreadable is not None and not is_adapter:
            blind_spots.report(env, instance.number, call.unreadable)
        releasing.release(env)
        return
    instance.family = instance.family_of(env)
    holds_one_env = is_adapter and len(inner_envs) == 1 and not inner_envs[0].family.is_batched
    adapts_one_env = holds_one_env and not adapters.changes_step(call, instance.inner_step)
    if adapts_one_env:
        adapters.take_place_of(inner_envs[0], call)
    register_instance(env, instance, doubtful)
    _count_those_only_reset(env, instance)
    if instance.called_inside:
        _announce_inner_instances(instance, adapts_one_env)
    if not (doubtful and _has_sure_env):  # else it will not be counted
        on_first_step(env, call.frame)


def _announce_inner_instances(instance: TrackedEnv, adapts_one_env: bool) -> None:
    inner = instance.called_inside
    shared = [n for n, each in inner.items() if each.was_stepped_directly and not adapts_one_env]
    numbers = sorted(inner.keys() - shared)
    message = messages.InnerInstances(instance.number, numbers, adapts_one_env, shared)
    session.require().send(message)


def _may_be_no_env(call: Call) -> bool:
    """True if this first step could also be an agent's, a controller's or a batch's."""
    env, instance = call.env, call.instance
    if call.outcome is None or not instance.family_of(env).is_surely_env(env, call.outcome):
        return True
    return instance.reset_returned_nothing and not objects.has_spaces(env)
