"""Looks inside an env, to name the attribute behind a difference in its behaviour."""

from __future__ import annotations

import contextlib
import random
import sys
import types
from collections import deque
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from envprobe.families.support import objects
from envprobe.families.support.results import Value
from envprobe.model import paths
from envprobe.rules.support import contents, describing

_MOST_ATTRIBUTES = 3000
_MOST_ITEMS = 32  # that are looked at one by one, in a dict or a list
_DEEPEST = 16
_LARGEST_ARRAY_BYTES = 2**22  # of a larger array, only the shape is compared
_LARGEST_CONTAINER = 10_000  # of a larger container, only the length is
_CODE = (type, types.ModuleType, types.FunctionType, types.MethodType, types.BuiltinFunctionType)
_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
_HANDLES_OF_C_OBJECTS = ("SwigPyObject", "PyCapsule")
_PACKAGES_WITHOUT_ENV_STATE = ("logging", "threading", "torch", "pandas")


@dataclass
class Attribute:
    """A place inside an env that holds a value: an attribute, or an item of one."""

    label: str  # such as Puck.velocity
    container: Value  # the dict, list or tuple that has it
    key: object
    owners: tuple[object, ...]  # the objects that lead to it, outermost first
    is_holder: bool = False  # its value has parts, which are attributes of their own

    @property
    def value_or_none(self) -> Value:
        """None if the place has gone."""
        try:
            return self.value
        except LookupError:
            return None

    @property
    def value(self) -> Value:
        """What it holds now. Assigning to this changes the env."""
        return self.container[self.key]

    @value.setter
    def value(self, value: Value) -> None:
        self.container[self.key] = value

    @property
    def owner(self) -> object:
        """The object that it belongs to."""
        return self.owners[-1]


class StateSnapshot:
    """What an env's attributes hold at one time, by label."""

    def __init__(self, env: object) -> None:
        self.values: dict[str, Hashable] = {}
        self.generators: dict[str, Hashable] = {}  # the states of random generators
        self.sizes: dict[str, int] = {}  # of lists, deques and sets
        self.has_engine = False  # an object whose state cannot be read, as a simulator's in C
        for label, attribute in find_all(env).items():
            value = attribute.value
            table = self.generators if isinstance(value, _GENERATORS) else self.values
            table[label] = frozen(value)
            self.has_engine |= table[label] == type(value).__name__ and _may_be_engine(value)
            if isinstance(value, (list, deque, set)):
                self.sizes[label] = len(value)


def find_all(env: object, with_holders: bool = False) -> dict[str, Attribute]:
    """Every value that the env and the objects in it hold, by a label that copies agree on."""
    found: dict[str, Attribute] = {}
    visited = {id(env)}
    pending = deque(_attributes_of(env, ()))
    while pending and len(found) < _MOST_ATTRIBUTES:
        attribute = pending.popleft()
        parts = _parts_of(attribute)
        attribute.is_holder = parts is not None
        if parts is None or with_holders:
            while attribute.label in found:
                attribute.label += "'"
            found[attribute.label] = attribute
        if (
            parts is not None
            and id(attribute.value) not in visited
            and len(attribute.owners) < _DEEPEST
        ):
            visited.add(id(attribute.value))
            pending += parts
    return found


def differing(one: Mapping[str, object], other: Mapping[str, object]) -> list[str]:
    """The labels whose values differ.

    Those that only one side has come last, since most are scratch values that `step` creates.
    """
    in_both = [label for label in one if label in other and one[label] != other[label]]
    return [*in_both, *sorted(one.keys() ^ other.keys())]


@contextlib.contextmanager
def replaced(places: Mapping[str, Attribute], others: Mapping[str, Attribute]) -> Iterator[None]:
    """In the block, each holds what the other of its label does. With no other, it is gone."""
    in_dicts = [(label, each) for label, each in places.items() if isinstance(each.container, dict)]
    before = [(each, each.value) for _, each in in_dicts]
    for label, place in in_dicts:
        if label in others:
            place.value = others[label].value
        else:
            del place.container[place.key]
    try:
        yield
    finally:
        for place, value in before:
            place.value = value


def shared_state(env: object) -> dict[str, object]:
    """What copies have in common: the user's class attributes, globals and default arguments."""
    found: dict[str, object] = {}
    for cls in sorted(_users_classes_in(env), key=lambda cls: cls.__name__):
        for name, value in _without_special_names(vars(cls)):
            found[f"the class attribute {cls.__name__}.{name}"] = value
        defaults = getattr(vars(cls).get("__init__"), "__defaults__", None)
        found[f"a default argument of {cls.__name__}.__init__"] = defaults
        for name, value in _without_special_names(vars(sys.modules[cls.__module__])):
            found[f"the global {name}"] = value
    return {label: _contents_of(value) for label, value in found.items()}


def _contents_of(value: object) -> object:
    if _has_attributes(value):
        return StateSnapshot(value).values
    return frozen(value)


def _without_special_names(namespace: Mapping[str, object]) -> list[tuple[str, object]]:
    return [(name, value) for name, value in namespace.items() if not name.endswith("__")]


def _users_classes_in(env: object) -> set[type]:
    owners = {type(owner) for each in find_all(env).values() for owner in each.owners}
    return {base for cls in owners for base in cls.__mro__ if _is_users_class(base)}


def _is_users_class(cls: type) -> bool:
    file = getattr(sys.modules.get(getattr(cls, "__module__", "")), "__file__", None)
    return file is not None and paths.is_user_file(file)


def _has_attributes(value: object) -> bool:
    """True for an object whose attributes may be part of the env's state."""
    if not isinstance(objects.attribute(value, "__dict__"), dict):
        return False
    if isinstance(value, (*_CODE, *_GENERATORS, np.ndarray)):
        return False
    package, name = objects.class_name(type(value))
    return package not in _PACKAGES_WITHOUT_ENV_STATE and name != "EnvSpec"


def _may_be_engine(value: object) -> bool:
    package, name = objects.class_name(type(value))
    if package in sys.stdlib_module_names:
        return package == "ctypes" or name in _HANDLES_OF_C_OBJECTS
    return not isinstance(value, _CODE) and package not in ("numpy", *_PACKAGES_WITHOUT_ENV_STATE)


def _parts_of(attribute: Attribute) -> Iterator[Attribute] | None:
    """What the attribute's value holds, or None if that value is taken as a whole."""
    value = attribute.value
    if type(value) is dict and 0 < len(value) <= _MOST_ITEMS:
        keys = list(value)
    elif type(value) in (list, tuple) and value and _has_attributes(value[0]):
        keys = list(range(min(len(value), _MOST_ITEMS)))
    elif _has_attributes(value):
        return _attributes_of(value, attribute.owners, attribute.label)
    else:
        return None
    return (
        Attribute(f"{attribute.label}[{describing.show(key)}]", value, key, attribute.owners)
        for key in keys
    )


def _attributes_of(owner: object, above: tuple[object, ...], path: str = "") -> Iterator[Attribute]:
    """An env's or wrapper's are labelled by its class, and any other object's by its `path`."""
    own = objects.attribute(owner, "__dict__", {})
    prefix = type(owner).__name__ if objects.has_step(owner) or not path else path
    return (Attribute(f"{prefix}.{name}", own, name, (*above, owner)) for name in list(own))


def frozen(value: object) -> Hashable:
    """An attribute's content. An object of C's that refuses to be read counts as constant."""
    try:
        return _freeze(value)
    except Exception:
        return type(value).__name__


def _freeze(value: object) -> Hashable:
    if isinstance(value, np.random.Generator):
        return contents.freeze(value.bit_generator.state)
    if isinstance(value, np.random.RandomState):
        return contents.freeze(value.get_state(legacy=False))
    if isinstance(value, random.Random):
        return None if isinstance(value, random.SystemRandom) else value.getstate()
    if isinstance(value, np.ndarray) and value.nbytes > _LARGEST_ARRAY_BYTES:
        return tuple(value.shape)
    if isinstance(value, (list, tuple, dict, set, deque)) and len(value) > _LARGEST_CONTAINER:
        return len(value)
    return contents.freeze(value)
