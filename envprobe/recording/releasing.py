"""Takes the watches off a plain class whose object has shown that it is no env."""

from __future__ import annotations

import contextlib
import weakref
from types import FunctionType

from envprobe import families
from envprobe.families.support import objects
from envprobe.recording import session, stand_ins, watch

COMPILED: weakref.WeakSet[FunctionType] = weakref.WeakSet()  # these must keep their own code

# By their ids, since a metaclass may leave its classes without a hash.
_env_classes: weakref.WeakValueDictionary[int, type] = weakref.WeakValueDictionary()
_other_classes: weakref.WeakValueDictionary[int, type] = weakref.WeakValueDictionary()
_released: weakref.WeakValueDictionary[int, type] = weakref.WeakValueDictionary()


def keep(cls: type) -> None:
    """Note that an object of this class is an env, so that its watches stay."""
    _env_classes[id(cls)] = cls
    _other_classes.pop(id(cls), None)


def is_kept(cls: type) -> bool:
    """True if an object of this class has been seen to be an env."""
    return id(cls) in _env_classes


def release(thing: object) -> None:
    """Leave the object's methods as they were written, unless an env may use the same ones."""
    # Another object of such a class may hold an env, or return what can be read.
    if not (families.is_adapter(thing) or objects.has_spaces(thing)):
        _release_class(type(thing))


def release_without_step(cls: type) -> None:
    """The same, for a class whose object has turned out to have no `step`."""
    if id(cls) not in _other_classes and hasattr(cls, "reset"):
        _release_class(cls)


def released_classes() -> list[type]:
    """Those whose methods have lost their watch. A subclass that comes later needs it back."""
    return list(_released.values())


def _release_class(cls: type) -> None:
    if is_kept(cls) or families.has_env_base(cls) or not session.require().supervised:
        return
    step_owner = objects.owner_of(cls, "step")
    for base in cls.__mro__:
        has_same_step = step_owner is not None and objects.owner_of(base, "step") is step_owner
        if base is cls or (has_same_step and not is_kept(base)):
            _other_classes[id(base)] = base
    for name in ("reset", "step"):
        owner = objects.owner_of(cls, name)
        if owner is not None and not _may_serve_env(owner, name):
            _released[id(owner)] = owner
            _restore(owner, name)


def set_member(cls: type, name: str, member: object) -> None:
    """Set a member without telling the metaclass. A class written in C may refuse."""
    with contextlib.suppress(TypeError):
        type.__setattr__(cls, name, member)


def _may_serve_env(owner: type, name: str) -> bool:
    """True if some class that has this method has yet to show that it is no env."""
    classes = [owner, *objects.subclasses_of(owner)]
    sharing = [cls for cls in classes if objects.owner_of(cls, name) is owner]
    return any(id(cls) not in _other_classes for cls in sharing)


def _restore(owner: type, name: str) -> None:
    member = vars(owner)[name]
    if stand_ins.is_stand_in(member):
        set_member(owner, name, stand_ins.target_of(member))
    elif type(member) is FunctionType:
        around = watch.around(member.__code__)
        if around is not None and around.owner() is owner:  # else another class has it too
            watch.take_off(member)
