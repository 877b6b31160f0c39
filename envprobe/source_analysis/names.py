"""Resolves the names in the user's code to run-time values, without running that code."""

from __future__ import annotations

import ast
import builtins
import functools
from collections.abc import Mapping
from types import BuiltinFunctionType, FrameType, FunctionType, ModuleType
from typing import NamedTuple, TypeAlias

from envprobe.families.support import objects
from envprobe.source_analysis import syntax

Namespace: TypeAlias = Mapping[str, object]


class QualifiedName(NamedTuple):
    """The top-level package of a function or class, and its name there."""

    package: str
    name: str


def get_namespace(frame: FrameType) -> Namespace:
    """Return a snapshot of the variables that are visible in `frame`."""
    return {**vars(builtins), **frame.f_globals, **frame.f_locals}


def resolve_value(node: ast.AST, namespace: Namespace) -> object:
    """Return the stored value of a name, attribute or constant subscript, or None if unknown."""
    match node:
        case ast.Name(id=name):
            return namespace.get(name)
        case ast.Attribute(value=owner, attr=name):
            container = resolve_value(owner, namespace)
            if _is_hydra_config(container):
                return _read_hydra_config(container, name)
            return objects.stored_attribute(container, name)
        case ast.Subscript(value=owner, slice=ast.Constant(value=key)):
            container = resolve_value(owner, namespace)
            if _is_hydra_config(container):
                return _read_hydra_config(container, key)
            # A subclass may override `get`.
            return dict.get(container, key) if isinstance(container, dict) else None
    return None


def resolve_qualified_name(node: ast.AST, file: str, namespace: Namespace) -> QualifiedName | None:
    """Identify the function or class that `node` refers to, under any alias.

    A name that `namespace` does not bind yet is resolved through the import statements of `file`.
    """
    value = resolve_value(node, namespace)
    if issubclass(type(value), (type, FunctionType, BuiltinFunctionType)):
        return QualifiedName(*objects.class_name(value))  # type: ignore[arg-type]
    if issubclass(type(value), ModuleType):
        return _split_dotted_name(objects.stored_attribute(value, "__name__"))
    match node:
        case ast.Attribute(value=owner, attr=name):
            owner_name = resolve_qualified_name(owner, file, namespace)
            return owner_name and QualifiedName(owner_name.package, name)
        case ast.Name(id=name) if name in _index_imports(file):
            return _split_dotted_name(_index_imports(file)[name])
    return None


def _split_dotted_name(dotted_name: str) -> QualifiedName:
    return QualifiedName(dotted_name.partition(".")[0], dotted_name.rpartition(".")[2])


@functools.cache
def _index_imports(file: str) -> dict[str, str]:
    """Map each name that an import in `file` binds to the dotted name that it imports."""
    imports: dict[str, str] = {}
    for node in ast.walk(syntax.parse_file(file)):
        match node:
            case ast.Import(names=aliases):
                imports |= {
                    alias.asname or alias.name.split(".")[0]: alias.name for alias in aliases
                }
            case ast.ImportFrom(module=module, names=aliases):
                imports |= {
                    alias.asname or alias.name: f"{module}.{alias.name}" for alias in aliases
                }
    return imports


def _is_hydra_config(container: object) -> bool:
    return type(container).__module__ == "omegaconf.dictconfig"


def _read_hydra_config(config: object, key: object) -> object:
    """Return the stored value. Indexing `config` would resolve interpolations, which run code."""
    content = vars(config).get("_content")
    node = content.get(key) if isinstance(content, dict) else None
    return getattr(node, "__dict__", {}).get("_val", node)
