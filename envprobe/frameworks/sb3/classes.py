"""Tells the library's part of an algorithm's class from the user's."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from inspect import Parameter

from envprobe.frameworks.sb3 import FRAMEWORK

# The second is ARS's, which plays whole episodes with each candidate policy.
ROLLOUT_METHODS = ("collect_rollouts", "evaluate_candidates")

_NOT_SETTINGS = ("env", "_init_setup_model")  # among the parameters of a model
_STARRED = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


def is_librarys(cls: type) -> bool:
    """True for a class of SB3's, or of one of its relatives'."""
    return cls.__module__.partition(".")[0] in FRAMEWORK.script_imports


def library_base(algorithm: type) -> type:
    """The library's class that this one is, or most directly inherits from."""
    return next(cls for cls in algorithm.__mro__ if is_librarys(cls))


def users_classes(algorithm: type) -> list[type]:
    """The class and its bases, up to the library's."""
    return list(algorithm.__mro__[: algorithm.__mro__.index(library_base(algorithm))])


def defaults_of(cls: type) -> dict[str, object]:
    """The keys that the class's constructor names, with their defaults. None if one has none."""
    _self, *parameters = inspect.signature(cls.__init__).parameters.values()  # type: ignore[misc]
    return {
        each.name: None if each.default is Parameter.empty else each.default
        for each in parameters
        if each.kind not in _STARRED and each.name not in _NOT_SETTINGS
    }


def all_defaults(algorithm: type) -> dict[str, object]:
    """The same for the library's constructor and all of the user's, whose defaults win."""
    defaults = defaults_of(library_base(algorithm))
    for cls in reversed(users_classes(algorithm)):
        if "__init__" in vars(cls):
            defaults |= defaults_of(cls)
    return defaults


def has_own_sampling(algorithm: type) -> bool:
    """True if one of the user's classes has a say in when the envs step."""
    names = ("learn", *ROLLOUT_METHODS)
    return any(name in vars(cls) for cls in users_classes(algorithm) for name in names)


def learns_by_rollouts(algorithm: type) -> bool:
    """False if the user's `learn` steps the envs itself, without rollouts or SB3's learn."""
    if not any("learn" in vars(cls) for cls in users_classes(algorithm)):
        return True
    if is_named_by_user(algorithm, *ROLLOUT_METHODS):
        return True
    return is_named_by_user(algorithm, "learn") and not inspect.isabstract(library_base(algorithm))


def is_named_by_user(algorithm: type, *names: str) -> bool:
    """True if a method of the user's classes uses an attribute with one of these names."""
    return not set(names).isdisjoint(_names_used(algorithm))


def _names_used(algorithm: type) -> Iterator[str]:
    for cls in users_classes(algorithm):
        for member in vars(cls).values():
            if inspect.isfunction(member):
                code = getattr(inspect.unwrap(member), "__code__", member.__code__)
                yield from code.co_names
