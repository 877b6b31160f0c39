"""Reads the step limit that a layer of an env declares."""

from __future__ import annotations

import inspect
import numbers
from typing import TYPE_CHECKING, NamedTuple

from envprobe.families.support import objects
from envprobe.source_analysis.step_limits import find_limit_attributes

if TYPE_CHECKING:
    from envprobe.model.trace import Run

_WRAPPER = "TimeLimit"
_LIBRARY_WRAPPERS = (("gymnasium", _WRAPPER), ("gym", _WRAPPER))
_RL_ZOOS_WRAPPER = "PatchedTimeLimit"  # a subclass, which it puts in the place of Gymnasium's


class DeclaredLimit(NamedTuple):
    """An attribute such as `max_steps`, and its value."""

    attribute: str
    steps: int


def is_time_limit(env: object) -> bool:
    """True for a TimeLimit wrapper."""
    return any(base.__name__ == _WRAPPER for base in type(env).__mro__)


def has_time_limit(run: Run, index: int) -> bool:
    """True if one of the layers of a recorded instance is a TimeLimit wrapper."""
    layers = run.env_types[run.instances[index].env_type].layers
    return _WRAPPER in layers or _RL_ZOOS_WRAPPER in layers


def declared_by(env: object) -> DeclaredLimit | None:
    """Return the first attribute that the layer `env` uses as a step limit, if it holds one."""
    cls: type = type(env)
    for name in _list_limit_attributes(cls):
        value = objects.stored_attribute(env, name)
        if isinstance(value, numbers.Integral) and int(value) > 1:
            return DeclaredLimit(name, int(value))
    return None


@objects.per_class
def _list_limit_attributes(cls: type) -> list[str]:
    if (owner := objects.owner_of(cls, "step")) and objects.class_name(owner) in _LIBRARY_WRAPPERS:
        return ["_max_episode_steps"]  # which spares most runs the parsing of any source
    members = (member for base in cls.__mro__ for member in vars(base).values())
    return find_limit_attributes([member for member in members if inspect.isfunction(member)])
