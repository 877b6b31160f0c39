"""Tells envprobe about calls that cannot be seen, or cannot be read for certain."""

from __future__ import annotations

from types import FunctionType, MemberDescriptorType

from envprobe import families
from envprobe.families.support import objects, results
from envprobe.model import flags, messages
from envprobe.model.trace import BlindSpot
from envprobe.recording import bytecode, releasing, session, stand_ins
from envprobe.recording.watch import Watch
from envprobe.runfolder import layout

_reported: set[tuple[type, int | None]] = set()


def forget_all() -> None:
    """Report each class anew."""
    _reported.clear()


def any_reported() -> bool:
    """True if a step in this process could not be read."""
    return bool(_reported)


def report(env: object, number: int, reason: str) -> None:
    """Say once that the steps of this class cannot be read, or not for certain."""
    # Under envprobe.wrap, each object has a report of its own.
    key = (type(env), None if session.require().supervised else number)
    if key not in _reported:
        _reported.add(key)
        _send(type(env), reason, objects.has_spaces(env), number)


def report_class(cls: type, number: int, reason: str) -> None:
    """The same for a class that is known as an env's, where its object may be gone."""
    key = (cls, None if session.require().supervised else number)
    if key not in _reported:
        _reported.add(key)
        _send(cls, reason, True, number)


def report_if_unwatched(env: object, number: int) -> None:
    """Say so if the object's step is of a kind that no watch can be put on."""
    owner = objects.owner_of(type(env), "step")
    if owner is None or objects.assigned_attribute(env, "step") is not None:
        return
    if kind := _kind_that_cannot_be_watched(vars(owner)["step"]):
        report(env, number, f"its step is {kind}, whose calls cannot be seen")


def report_overlap(env: object, number: int) -> None:
    """Say that a call has begun while another one on the same object was still awaited."""
    reason = (
        "several tasks called one object at the same time, so its totals are exact but its "
        "episodes cannot be told apart"
    )
    report(env, number, reason)


def report_compiled(watch: Watch) -> None:
    """Say that a method's calls will be made by compiled code, and so go unseen."""
    owner = watch.owner()
    if owner is not None and watch.kind in (flags.RESET, flags.STEP):
        name = "reset" if watch.kind == flags.RESET else "step"
        reason = f"its {name} ran inside torch.compile, where calls cannot be seen"
        looks_like_env = objects.has_spaces(owner) or releasing.is_kept(owner)
        _reported.add((owner, None))
        _send(owner, reason, looks_like_env, messages.NO_INSTANCE)


def _kind_that_cannot_be_watched(member: object) -> str | None:
    if type(member) is FunctionType:
        return None if bytecode.can_surround(member.__code__) else "a generator"
    is_method = callable(member) or hasattr(type(member), "__get__")
    if stand_ins.is_stand_in(member) or type(member) is MemberDescriptorType or not is_method:
        return None
    return results.describe(member)


def _send(cls: type, reason: str, looks_like_env: bool, number: int) -> None:
    current = session.require()
    looks_like_env = looks_like_env or families.has_env_base(cls)
    blind_spot, generation = BlindSpot(cls.__name__, reason), current.control[layout.GENERATION]
    current.send(messages.UnreadableStep(blind_spot, looks_like_env, generation, number))
