"""Looks at the user's env objects, without importing their libraries and without changing them."""

from __future__ import annotations

import functools
import inspect
import sys
import weakref
from collections.abc import Callable, Mapping
from types import MemberDescriptorType, MethodType
from typing import Any, NamedTuple, TypeAlias, TypeVar, cast

from envprobe.model.paths import Site

Env: TypeAlias = Any  # the user's env or wrapper: any object with `reset` and `step`
ClassName: TypeAlias = tuple[str, str]  # a class's top-level package and its name

WRAPPER_ATTRIBUTES: dict[ClassName, str] = {}  # from each Family.wrapper_attributes

_INNER_ATTRIBUTES = ("env", "venv", "par_env", "aec_env")
_MOST_LAYERS = 50
_CLASSES_CACHED = 1024
_Result = TypeVar("_Result")


class Layout(NamedTuple):
    """How a library's envs are built, if their `__getattr__` is not safe to run.

    That of TorchRL's ParallelEnv starts its workers, and answers for any name.
    """

    inner_env: Callable[[Env], Env | None]
    own_methods: Mapping[str, str]  # what a subclass writes in place of `reset` and of `step`


LAYOUTS: dict[ClassName, Layout] = {}  # by base class; each family enters its own


def class_name(cls: type) -> ClassName:
    """Identify a class in a way that needs no import of its package."""
    module = getattr(cls, "__module__", "builtins")  # SWIG's own class has none
    return str(module).partition(".")[0], cls.__name__


def per_class(function: Callable[[type], _Result]) -> Callable[[type], _Result]:
    """Cache a function of a class, without keeping the class, or what its methods hold, alive."""

    @functools.lru_cache(maxsize=_CLASSES_CACHED)
    def by_reference(reference: weakref.ref[type]) -> _Result:
        return function(cast(type, reference()))

    return functools.wraps(function)(lambda cls: by_reference(weakref.ref(cls)))


@per_class
def base_names(cls: type) -> tuple[ClassName, ...]:
    """The names of a class and of its bases, in the order of inheritance."""
    return tuple(class_name(base) for base in cls.__mro__)


@per_class
def layout_of(cls: type) -> Layout | None:
    """The layout that the class has from a base, if any."""
    return next((LAYOUTS[name] for name in base_names(cls) if name in LAYOUTS), None)


def owner_of(cls: type, name: str) -> type | None:
    """The class, or the first of its bases, that defines a member."""
    for base in cls.__mro__:
        if name in vars(base):
            return base
    return None


def subclasses_of(base: type) -> list[type]:
    """All classes below this one. A class with several bases may be listed more than once."""
    found: list[type] = type.__subclasses__(base)
    for cls in found:  # which grows meanwhile
        found += type.__subclasses__(cls)
    return found


def attribute(env: object, name: str, default: object = None) -> Any:
    """Like getattr, but the properties of a half-built or unusual env may raise anything."""
    try:
        return object.__getattribute__(env, name) if layout_of(type(env)) else getattr(env, name)
    except Exception:
        return default


def own_attribute(env: object, name: str) -> Any:
    """An attribute or None, without forwarding to an inner env, which Gymnasium 0.29 warns of."""
    try:
        return object.__getattribute__(env, name)
    except Exception:
        return None


def stored_attribute(env: object, name: str) -> Any:
    """An attribute or None, without running a property.

    It avoids `__dict__`, since CPython slows down an object's code once that has been read.
    """
    on_class = next((vars(base)[name] for base in type(env).__mro__ if name in vars(base)), None)
    runs_code = hasattr(on_class, "__get__") and not isinstance(on_class, MemberDescriptorType)
    return None if runs_code else own_attribute(env, name)


def assigned_attribute(env: object, name: str) -> Any:
    """What has been assigned to the object itself under a name, such as a method's, or None."""
    owner, value = owner_of(type(env), name), own_attribute(env, name)
    member = None if owner is None else vars(owner)[name]
    if type(value) is MethodType and value.__func__ is member and value.__self__ is env:
        return None
    if type(member) is MemberDescriptorType:  # one of its __slots__
        return value
    return (own_attribute(env, "__dict__") or {}).get(name)


def has_step(thing: object) -> bool:
    """True if the object's class has a `step`."""
    return hasattr(type(thing), "step")


def has_spaces(env: object) -> bool:
    """True if the object declares its observations or its actions."""
    names = ("observation_space", "action_space", "single_action_space", "action_spaces")
    return any(attribute(env, name) is not None for name in names)


def forwards_attributes(thing: object) -> bool:
    """True if the object answers for another one, by `__getattr__` or by `unwrapped`."""
    return hasattr(type(thing), "__getattr__") or root_of(thing) is not thing


def root_of(env: object) -> Env:
    """The innermost env, which all of its wrappers have in common."""
    if layout := layout_of(type(env)):
        inner = layout.inner_env(env)
        return env if inner is None else root_of(inner)
    root = attribute(env, "unwrapped")
    if has_step(root):
        return root
    inner = _wrapped_as_declared(env)
    return env if inner is None else root_of(inner)


def layers_of(env: object) -> list[Env]:
    """The env and what it wraps, outermost first."""
    layers = [env]
    while len(layers) < _MOST_LAYERS:
        inner = _wrapped_by(layers[-1])
        if inner is None or inner is layers[-1]:
            break
        layers.append(inner)
    return layers


@per_class
def _wrapper_attribute(cls: type) -> str | None:
    return next(filter(None, map(WRAPPER_ATTRIBUTES.get, base_names(cls))), None)


def _wrapped_as_declared(layer: object) -> Env | None:
    name = _wrapper_attribute(type(layer))
    inner = None if name is None else own_attribute(layer, name)
    return inner if has_step(inner) else None


def _wrapped_by(layer: object) -> Env | None:
    if (inner := _wrapped_as_declared(layer)) is not None:
        return inner
    if layout := layout_of(type(layer)):
        return layout.inner_env(layer)
    for name in _INNER_ATTRIBUTES:
        if has_step(inner := own_attribute(layer, name)):
            return inner
    # An adapter may keep its env under any name, and forwards `unwrapped` to it.
    if hasattr(type(layer), "__getattr__") and (root := root_of(layer)) is not layer:
        held = (own_attribute(layer, "__dict__") or {}).values()
        return next((each for each in held if has_step(each) and root_of(each) is root), None)
    return None


def definition_site(cls: type, method: str = "step") -> Site:
    """Where a method is written, or else the file of its class."""
    if layout := layout_of(cls):
        method = layout.own_methods.get(method, method)
    function = getattr(cls, method, None)
    code = getattr(inspect.unwrap(function), "__code__", None) if callable(function) else None
    if code is None:
        return Site(getattr(sys.modules.get(cls.__module__), "__file__", None))
    return Site(code.co_filename, code.co_firstlineno)
