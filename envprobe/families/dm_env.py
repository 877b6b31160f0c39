"""DeepMind's dm_env, and any other env whose step returns a TimeStep's four fields."""

from __future__ import annotations

import enum
import math
import numbers
from collections.abc import Mapping

from envprobe.families.family import Family
from envprobe.families.support import objects
from envprobe.families.support.results import (
    Breach,
    Outcome,
    Start,
    Unreadable,
    Value,
    describe,
    ending_of,
)
from envprobe.families.support.shortcuts import QuickStep, Shortcut
from envprobe.families.support.spaces import Space, SpaceName
from envprobe.model.flags import TERMINATED, TRUNCATED

_STEP_TYPES = ("FIRST", "MID", "LAST")  # by their values in dm_env.StepType
_SPEC_METHODS = {"observation_space": "observation_spec", "action_space": "action_spec"}
_PROMISES = {
    "reset": "a first TimeStep, such as dm_env.restart(observation)",
    "step": "a TimeStep, such as dm_env.transition(reward, observation)",
}


class DmEnv(Family):
    """A last step with a discount of 0 is terminated, and with any other truncated.

    A step after the last one begins a new episode, and so counts as a reset.
    """

    name = "dm_env"
    bases = ("dm_env._environment:Environment",)
    distributions = ("dm-env",)
    contract = "own"

    def recognises(self, env: object) -> bool:
        cls = type(env)
        has_specs = all(callable(getattr(cls, name, None)) for name in _SPEC_METHODS.values())
        return self.is_base_of(cls) or (has_specs and not objects.has_spaces(env))

    def claims(self, env: object, result: object) -> bool:
        # Whatever the env's class, or another family would take the discount for a done flag.
        return _is_time_step(result)

    def read(self, env: object, result: Value) -> Outcome:
        if not _is_time_step(result):
            raise Unreadable(f"its step returned {describe(result)}")
        step_type = _name_of(result.step_type)
        if step_type is None:
            raise Unreadable(f"its step returned {describe(result)} with no single step type")
        is_last = step_type == "LAST"
        terminated = is_last and _is_zero(result.discount)
        truncated = is_last and not terminated
        outcome = Outcome(result.observation, result.reward, terminated, truncated, info=None)
        outcome.ending = ending_of(terminated, truncated)
        outcome.restarts = step_type == "FIRST"
        return outcome

    def shortcut(self, env: object, outcome: Outcome) -> Shortcut:
        middle = last = object()  # the step types that were found to mean MID and LAST

        def read_quickly(env: object, result: Value) -> QuickStep | None:
            nonlocal middle, last
            step_type = result.step_type
            if step_type is middle:
                return result.reward, 0, 0
            if step_type is last and type(result.discount) is float:
                return result.reward, 0, TRUNCATED if result.discount else TERMINATED
            name = _name_of(step_type)
            if isinstance(step_type, (int, enum.Enum)):  # an array may change in place
                middle = step_type if name == "MID" else middle
                last = step_type if name == "LAST" else last
            return (result.reward, 0, 0) if name == "MID" else None

        return read_quickly

    def read_reset(self, env: object, result: Value) -> Start:
        return Start(result.observation if _is_time_step(result) else result)

    def breach_of_contract(self, env: object, method: str, result: Value) -> Breach | None:
        if not self.is_base_of(type(env)):  # then it has promised nothing
            return None
        if not _is_time_step(result):
            return Breach(describe(result), _PROMISES[method])
        step_type = _name_of(result.step_type)
        if method == "reset" and step_type in ("MID", "LAST"):
            return Breach(f"a {step_type} TimeStep", _PROMISES[method])
        return None

    def space(self, env: object, name: SpaceName, agent: object = None) -> Space | None:
        spec = _spec(env, name)
        return super().space(env, name) if spec is None else _as_space(spec)

    def space_to_show(self, env: object, name: SpaceName) -> object | None:
        spec = _spec(env, name)
        return super().space_to_show(env, name) if spec is None else spec


def _is_time_step(result: object) -> bool:
    return (
        hasattr(result, "step_type")
        and hasattr(result, "reward")
        and hasattr(result, "discount")
        and hasattr(result, "observation")
    )


def _name_of(step_type: Value) -> str | None:
    """An enum goes by its members' names, since one of the user's own may count from 1."""
    if isinstance(step_type, enum.Enum):
        name = step_type._name_.upper()  # `name` takes several times as long
        return name if name in _STEP_TYPES else None
    if getattr(step_type, "ndim", 0) or step_type not in range(len(_STEP_TYPES)):
        return None
    return _STEP_TYPES[int(step_type)]


def _is_zero(discount: Value) -> bool:
    """An env with several agents or objectives has a discount for each."""
    if type(discount) is float:
        return not discount
    if isinstance(discount, Mapping):
        return all(map(_is_zero, discount.values()))
    is_array = getattr(discount, "ndim", 0) > 0
    if is_array or isinstance(discount, (list, tuple)):
        return all(map(_is_zero, discount))
    return not discount


def _spec(env: object, name: SpaceName) -> object | None:
    try:
        spec: object = getattr(env, _SPEC_METHODS[name])()
    except Exception:  # it has no such method, or cannot answer yet
        return None
    return spec


def _as_space(spec: Value) -> Space | None:
    """The Gymnasium space of an array's spec, or of nested specs. None if there is none."""
    from gymnasium import spaces

    if isinstance(spec, Mapping):
        parts: dict[str, Space] = {key: _as_space(part) for key, part in spec.items()}
        return None if None in parts.values() else spaces.Dict(list(parts.items()))
    if isinstance(spec, (list, tuple)):
        items: list[Space] = [_as_space(part) for part in spec]
        return None if None in items else spaces.Tuple(items)
    if isinstance(getattr(spec, "num_values", None), numbers.Integral):
        return spaces.Discrete(spec.num_values)
    return _as_box(spec)


def _as_box(spec: Value) -> Space | None:
    import numpy as np
    from gymnasium import spaces

    if not isinstance(getattr(spec, "dtype", None), np.dtype):
        return None
    dtype = spec.dtype
    widest: tuple[float, float]
    if dtype.kind == "f":
        widest = (-math.inf, math.inf)
    elif dtype.kind in "iu":
        widest = (np.iinfo(dtype).min, np.iinfo(dtype).max)
    elif dtype.kind == "b":
        widest = (False, True)
    else:
        return None
    low = np.full(spec.shape, getattr(spec, "minimum", widest[0]), dtype)
    high = np.full(spec.shape, getattr(spec, "maximum", widest[1]), dtype)
    return spaces.Box(low, high, spec.shape, dtype.type)
