"""Finds where the user's loaded files use a library's API, before the program gets there."""

from __future__ import annotations

import ast
import functools
from collections.abc import Collection

from envprobe.model.paths import Site
from envprobe.source_analysis import data_flow, names, syntax


def find_references(packages: Collection[str], *api_names: str) -> list[Site]:
    """Return the sites that refer to one of `api_names` in `packages`, under any alias."""
    return [
        Site(file, node.lineno)
        for file, namespace in syntax.find_files_containing(*api_names).items()
        for node in _list_reads(file, api_names)
        if (resolved := names.resolve_qualified_name(node, file, namespace))
        if resolved.package in packages and resolved.name in api_names
    ]


def count_method_references(*method_names: str, receiver_class: type = object) -> int:
    """Count the expressions that read one of `method_names` on an instance of `receiver_class`.

    A receiver that cannot be resolved yet is counted.
    """
    receivers = (
        names.resolve_value(node.value, namespace)
        if data_flow.is_global(node.value, file)
        else None
        for file, namespace in syntax.find_files_containing(*method_names).items()
        for node in _list_reads(file, method_names)
        if isinstance(node, ast.Attribute)
    )
    return sum(value is None or issubclass(type(value), receiver_class) for value in receivers)


@functools.cache
def _list_reads(file: str, api_names: tuple[str, ...]) -> list[ast.Name | ast.Attribute]:
    """Return the nodes that read one of `api_names`, or an alias that an import gives it."""
    nodes = list(ast.walk(syntax.parse_file(file)))
    imports = [node for node in nodes if isinstance(node, ast.alias) and node.name in api_names]
    aliases = {node.asname for node in imports}
    return [
        node
        for node in nodes
        if isinstance(node, (ast.Name, ast.Attribute)) and isinstance(node.ctx, ast.Load)
        if syntax.get_last_name(node) in api_names
        or (isinstance(node, ast.Name) and node.id in aliases)
    ]
