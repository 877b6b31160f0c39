"""The rule observation-outside-space."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import numpy as np

from envprobe.rules.rule import Fault, Rule, case
from envprobe.rules.support import call_tree, contents, describing, sites, space_kinds

if TYPE_CHECKING:
    from envprobe.child.inspector.facts import CallFacts
    from envprobe.families.support.results import Value
    from envprobe.families.support.spaces import Space
    from envprobe.recording.calls import Call

_ARRAY_SPACES = ("Box", "Discrete", "MultiDiscrete", "MultiBinary")
# Any other space's `contains` may be the user's code, which a trace does not call.
_SPACES_TO_ASK = ("Text", "Sequence", "OneOf")
_MOST_KEYS_SHOWN = 4


class ObservationOutsideSpace(Rule):
    """Compares each inspected observation with its space, part by part."""

    name = "observation-outside-space"
    severity = "error"
    title = "An observation is not in observation_space"
    detection = (
        "Its bounds, shape or keys differ from the space's. A wider dtype alone is a warning."
    )
    effect = (
        "Whatever is scaled or encoded by the space gets wrong values, and strict trainers stop."
    )
    fix = "Declare the space that the env really has, or clip and cast the observation."
    probes = ("long rollouts", "held actions")
    judges_batches = judges_lone_results = True

    def __init__(self) -> None:
        self._has_found_error = False

    def on_call(self, call: Call, facts: CallFacts) -> Iterator[Fault]:
        for observed in facts.doubtful_observations:
            if self._has_found_error or observed.non_finite is not None:
                continue
            if fault := self.fault_in(observed.space, observed.value, observed.path):
                self._has_found_error = fault.severity == "error"
                yield fault.at(sites.of_origin(call, functools.partial(self._shows_it_too, call)))

    def _shows_it_too(self, outer: Call, inner: Call) -> bool:
        family, observation = inner.instance.family_of(inner.env), call_tree.observation_of(inner)
        space = None if family.has_agents else family.space(inner.env, "observation_space")
        if space is None:
            return observation is call_tree.observation_of(outer)
        return self.fault_in(space, observation) is not None

    def fault_in(self, space: Space, value: Value, path: str = "obs") -> Fault | None:
        """Why the value is not in the space. Unlike `space.contains`, this never warns."""
        kind = space_kinds.kind_of(space)
        if kind == "Dict":
            return self._fault_in_dict(dict(space.spaces), value, path)
        if kind == "Tuple":
            return self._fault_in_tuple(dict(enumerate(space.spaces)), value, path)
        if kind in _ARRAY_SPACES:
            return self._fault_in_array(space, kind, value, path)
        if kind in _SPACES_TO_ASK and not space.contains(value):
            return self.not_contained(f"{path} = {describing.show(value)}", kind)
        return None

    def _fault_in_dict(self, parts: dict[object, Space], value: Value, path: str) -> Fault | None:
        if not isinstance(value, Mapping):
            return self.not_a_dict(path, describing.phrase_for(value))
        if value.keys() != parts.keys():
            keys = sorted(map(repr, value.keys() ^ parts.keys()))
            return self.other_entries(path, keys[:_MOST_KEYS_SHOWN])
        return self._worst_part(parts, value, path)

    def _fault_in_tuple(self, parts: dict[object, Space], value: Value, path: str) -> Fault | None:
        if not isinstance(value, (tuple, list, np.ndarray)) or len(value) != len(parts):
            return self.not_a_tuple(path, describing.phrase_for(value), len(parts))
        return self._worst_part(parts, value, path)

    def _worst_part(self, parts: dict[object, Space], value: Value, path: str) -> Fault | None:
        """An error before a warning, and among those the first by its message."""
        found = (self.fault_in(part, value[key], f"{path}[{key!r}]") for key, part in parts.items())
        faults = [fault for fault in found if fault is not None]
        return min(faults, key=lambda each: (each.severity != "error", each.message), default=None)

    def _fault_in_array(self, space: Space, kind: str, value: Value, path: str) -> Fault | None:
        array = _as_numbers(value)
        if array is None or array.shape != space.shape:
            return self.other_shape(path, describing.phrase_for(value), str(space.shape))
        low, high = _bounds(space, kind)
        is_outside = (array < low) | (array > high)
        if is_outside.any() and array.dtype.kind == space.dtype.kind == "f":
            with np.errstate(over="ignore"):  # the bounds were rounded to the space's dtype
                rounded = array.astype(space.dtype)
            is_outside = (rounded < low) | (rounded > high)
        if is_outside.any():
            index = contents.first_index(is_outside)
            low, high = (np.broadcast_to(bound, array.shape)[index] for bound in (low, high))
            element = contents.show_element(path, array, index)
            if element.endswith((f" {low:.7g}", f" {high:.7g}")):  # it is over by a rounding error
                element = contents.show_element(path, array, index, digits=17)
            return self.out_of_bounds(element, f"{low:.7g}", f"{high:.7g}")
        if _has_wrong_dtype(space, kind, value, array):
            return self.other_dtype(path, str(array.dtype), str(space.dtype)).lowered_to("warning")
        return None

    @case
    def not_a_dict(self, path: str, found: str) -> str:
        return f"{path} is {found}, and the space is a Dict."

    @case
    def other_entries(self, path: str, entries: list[str]) -> str:
        return f"{path} and its space differ in the keys {', '.join(entries)}."

    @case
    def not_a_tuple(self, path: str, found: str, length: int) -> str:
        return f"{path} is {found}, not a tuple of {length}."

    @case
    def not_contained(self, element: str, space: str) -> str:
        return f"{element} is not in its {space}."

    @case
    def other_shape(self, path: str, found: str, shape: str) -> str:
        return f"{path} is {found}, and the space has shape {shape}."

    @case
    def out_of_bounds(self, element: str, low: str, high: str) -> str:
        return f"{element} is outside the space's [{low}, {high}]."

    @case
    def other_dtype(self, path: str, found: str, declared: str) -> str:
        return f"{path} has dtype {found}, and the space has {declared}."


def _as_numbers(value: Value) -> np.ndarray | None:
    try:
        array = contents.as_array(value)
    except (TypeError, ValueError):
        return None
    return array if array.dtype.kind in contents.NUMERIC_DTYPE_KINDS else None


def _bounds(space: Space, kind: str) -> tuple[Value, Value]:
    """The lowest and the highest value of each element."""
    if kind == "Box":
        return space.low, space.high
    if kind == "MultiBinary":
        return 0, 1
    start = getattr(space, "start", 0)
    choices = space.n if kind == "Discrete" else space.nvec
    return start, start + choices - 1


def _has_wrong_dtype(space: Space, kind: str, value: Value, array: np.ndarray) -> bool:
    """A list has no dtype of its own, and any integer will do for a discrete space."""
    if kind == "Box":
        return isinstance(value, np.ndarray) and not np.can_cast(array.dtype, space.dtype)
    if array.dtype.kind != "f":
        return False
    return kind != "MultiBinary" or bool((array % 1).any())
