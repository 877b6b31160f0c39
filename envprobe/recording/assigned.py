"""Notices that the program has given an env another `step`, on its class or on the object."""

from __future__ import annotations

from types import FunctionType, MethodType

from envprobe.recording import stand_ins
from envprobe.recording.instances import TrackedEnv


def notice_changes(env: object, instance: TrackedEnv) -> None:
    """Watch the env's methods anew, unless its `step` is the same as the last time."""
    if _id_of_step(env) != instance.step_id:
        from envprobe.recording import watching  # which imports the users of this module

        watching.watch_object(env)
        instance.step_id = _id_of_step(env)
        instance.step_is_method = type(getattr(type(env), "step", None)) is FunctionType


def has_same_method(env: object, instance: TrackedEnv) -> bool:
    """A quicker test that nothing has changed, for an env whose `step` was an ordinary method."""
    try:
        return id(object.__getattribute__(env, "step").__func__) == instance.step_id
    except Exception:
        return False


def _id_of_step(env: object) -> int:
    """Of something that lasts as long as the `step` does, which a bound method does not."""
    member = getattr(type(env), "step", None)
    if stand_ins.is_stand_in(member):
        return id(stand_ins.watch_of(member))
    if isinstance(member, property):  # it is not to be run
        return id(member)
    try:
        step = object.__getattribute__(env, "step")
    except AttributeError:
        return id(None)
    return id(step.__func__ if type(step) is MethodType else step)
