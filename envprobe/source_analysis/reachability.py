"""Finds the user's code that a statement can execute."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Collection, Iterator
from types import FunctionType
from typing import NamedTuple

from envprobe.model import paths
from envprobe.source_analysis import data_flow, names, syntax

_IMPLICIT_METHODS = ("__init__", "__post_init__", "__call__")


class Code(NamedTuple):
    """A syntax node, with its file and the global variables of that file."""

    node: ast.AST
    file: str
    namespace: names.Namespace


def walk_reachable(start: Code, excluded_names: Collection[str] = ()) -> Iterator[Code]:
    """Yield the nodes of `start`, and of the user's functions and methods that it refers to.

    References to the global variables `excluded_names` of `start` are not followed, nor are
    the methods of the classes among them.
    """
    pending, visited = [start], {start.node}
    methods: list[tuple[str, Code]] = []  # of the classes and instances referred to so far
    excluded_ids = {id(start.namespace.get(name)) for name in excluded_names}
    attribute_names = set(_IMPLICIT_METHODS)
    while pending:
        root, file, namespace = pending.pop()
        callees: list[Code] = []
        for node in ast.walk(root):
            yield Code(node, file, namespace)
            if isinstance(node, ast.Attribute):
                attribute_names.add(node.attr)
            is_excluded = isinstance(node, ast.Name) and node.id in excluded_names
            if data_flow.is_global(node, file) and not (
                is_excluded and namespace is start.namespace
            ):
                callees += filter(None, [resolve_user_function(Code(node, file, namespace))])
                methods += _list_user_methods(names.resolve_value(node, namespace), excluded_ids)
        callees += [method for name, method in methods if name in attribute_names]
        for callee in callees:
            if callee.node not in visited:
                visited.add(callee.node)
                pending.append(callee)


def resolve_user_function(reference: Code) -> Code | None:
    """Return the definition of the user's function that the node of `reference` names."""
    node, file, namespace = reference
    if not data_flow.is_global(node, file):
        return None
    # A decorator may have replaced the function with another object.
    for statement in syntax.parse_file(file).body:
        if isinstance(statement, syntax.FUNCTION_NODES) and statement.name == ast.unparse(node):
            return Code(statement, file, namespace)
    return _get_user_definition(names.resolve_value(node, namespace))


def _list_user_methods(value: object, excluded_ids: Collection[int]) -> list[tuple[str, Code]]:
    cls = value if isinstance(value, type) else type(value)
    if id(cls) in excluded_ids:
        return []
    return [
        (name, definition)
        for base in cls.__mro__
        for name, member in vars(base).items()
        if (definition := _get_user_definition(member))
    ]


def _get_user_definition(value: object) -> Code | None:
    if type(value) not in (FunctionType, staticmethod, classmethod):
        return None
    function = inspect.unwrap(value)  # type: ignore[arg-type]
    if type(function) is not FunctionType or not paths.is_user_file(function.__code__.co_filename):
        return None
    return Code(
        syntax.get_definition(function), function.__code__.co_filename, function.__globals__
    )
