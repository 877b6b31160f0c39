"""Turns a pydantic class of actions into a space, and samples of that space into actions."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from envprobe.families.support.results import Value
from envprobe.families.support.spaces import Space
from envprobe.model.errors import EnvprobeError

_Schema = Mapping[str, Any]  # in JSON Schema


@dataclass(frozen=True)
class _Interval:
    low: float
    high: float


_Values = Sequence[Value] | _Interval  # that a field may have


@dataclass(frozen=True)
class ActionModel:
    """The values that each field of an action may have."""

    model: Any  # the class
    fields: dict[str, _Values]
    open_fields: list[str]  # those that have no bounds, such as free text

    @property
    def name(self) -> str:
        """Of the class."""
        return str(self.model.__name__)

    def space(self) -> Space:
        """A Dict with a space for each field, or the space of the only one."""
        from gymnasium import spaces

        parts = {name: _space_of(values) for name, values in self.fields.items()}
        return spaces.Dict(parts) if len(parts) > 1 else next(iter(parts.values()))

    def build(self, sample: Value) -> Value:
        """The action for a sample of `space`."""
        samples: Value = sample if len(self.fields) > 1 else dict.fromkeys(self.fields, sample)
        chosen = {
            name: float(samples[name][0])
            if isinstance(values, _Interval)
            else values[int(samples[name])]
            for name, values in self.fields.items()
        }
        try:
            return self.model.model_validate(chosen)
        except ValueError:
            raise EnvprobeError(
                f"{self.name} rejects {chosen}, though each field allows its value, so actions "
                "cannot be chosen at random. Trace a script that steps the env."
            ) from None


def describe(model: Any, leave_out: str) -> ActionModel:
    """Read the class's schema, apart from one field that keeps its default."""
    try:
        schema = model.model_json_schema()
    except Exception:  # a field's type has no schema, as an array's has not
        return ActionModel(model, {}, [name for name in model.model_fields if name != leave_out])
    found = {
        name: _values_of(field, schema.get("$defs", {}))
        for name, field in schema.get("properties", {}).items()
        if name != leave_out
    }
    fields = {name: values for name, values in found.items() if values}
    return ActionModel(model, fields, [name for name in found if name not in fields])


def _values_of(field: _Schema, definitions: _Schema) -> _Values | None:
    if "$ref" in field:  # an Enum, or another model
        field = definitions.get(field["$ref"].rpartition("/")[2], {})
    if "const" in field:
        return [field["const"]]
    if "enum" in field:
        return list(field["enum"])
    if field.get("type") == "boolean":
        return [False, True]
    low, high = _bound(field, "minimum", math.inf), _bound(field, "maximum", -math.inf)
    if low is None or high is None or "multipleOf" in field:
        return None
    if field.get("type") == "integer":
        return range(math.ceil(low), math.floor(high) + 1)
    return _Interval(low, high)


def _bound(field: _Schema, name: str, inwards: float) -> float | None:
    exclusive = field.get(f"exclusive{name.title()}")
    return field.get(name) if exclusive is None else math.nextafter(exclusive, inwards)


def _space_of(values: _Values) -> Space:
    import numpy as np
    from gymnasium import spaces

    if isinstance(values, _Interval):
        return spaces.Box(values.low, values.high, (1,), np.float64)
    return spaces.Discrete(len(values))
