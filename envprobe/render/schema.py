"""The JSON schema of the reports, made from the type hints of their dataclasses.

python -m envprobe.render.schema > docs/report.schema.json
"""

from __future__ import annotations

import dataclasses
import json
import types
import typing

from envprobe.model.diff import Diff
from envprobe.model.summary import Driver, FrameworkSummary, IterationSummary, Summary

Schema = dict[str, object]

_JSON_TYPES: dict[object, str] = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    types.NoneType: "null",
}
_PUBLISHED_NAMES: dict[type, str] = {FrameworkSummary: "Framework"}
# The first reports of this schema_version lack these, and must stay valid.
_OPTIONAL_FIELDS: dict[type, tuple[str, ...]] = {
    Summary: (
        "blind_spots",
        "restored_files",
        "evaluation",
        "not_checked",
        "audit",
        "external_connections",
    ),
    IterationSummary: ("episode_returns", "agent_returns", "underlying", "merged"),
    Driver: ("typed_as",),
}


def schema() -> Schema:
    """The schema of the JSON report. Its definitions include that of `envprobe diff`."""
    definitions: dict[str, Schema] = {}
    report = _schema_of(Summary, definitions)
    _schema_of(Diff, definitions)
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "envprobe report",
        "description": "One target gives an object, and several a list. A later release may add "
        "fields within a schema_version. The output of `envprobe diff` is #/$defs/Diff.",
        "oneOf": [report, {"type": "array", "items": report}],
        "$defs": definitions,
    }


def _schema_of(hint: object, definitions: dict[str, Schema]) -> Schema:
    """The schema of a type hint. The dataclasses in it are added to `definitions`."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if hint is typing.Any:
        return {}
    if origin is typing.Literal:
        return {"enum": list(arguments)}
    if origin in (types.UnionType, typing.Union):
        choices = [_schema_of(each, definitions) for each in arguments]
        if all(choice.keys() == {"type"} for choice in choices):
            return {"type": [choice["type"] for choice in choices]}
        return {"anyOf": choices}
    if origin is list:
        (item,) = arguments
        return {"type": "array", "items": _schema_of(item, definitions)}
    if origin is dict:
        _, value = arguments
        return {"type": "object", "additionalProperties": _schema_of(value, definitions)}
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        return _reference_to(hint, definitions)
    return {"type": _JSON_TYPES[hint]}


def _reference_to(dataclass: type, definitions: dict[str, Schema]) -> Schema:
    name = _PUBLISHED_NAMES.get(dataclass, dataclass.__name__)
    if name not in definitions:
        all_hints = typing.get_type_hints(dataclass)
        hints = {each.name: all_hints[each.name] for each in dataclasses.fields(dataclass)}
        required = [field for field in hints if field not in _OPTIONAL_FIELDS.get(dataclass, ())]
        # Entered before its fields, so that a class is listed before those that it holds.
        definition = definitions[name] = {"type": "object", "required": required}
        definition["properties"] = {
            field: _schema_of(hint, definitions) for field, hint in hints.items()
        }
    return {"$ref": f"#/$defs/{name}"}


if __name__ == "__main__":
    print(json.dumps(schema(), indent=2))
