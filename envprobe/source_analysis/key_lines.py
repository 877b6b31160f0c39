"""Chooses the line to cite for a setting that Python code gives a value."""

from __future__ import annotations

import ast
import functools

from envprobe.model import bindings
from envprobe.model.paths import Site
from envprobe.source_analysis import data_flow, syntax


def find_line_near_call(key: str, value: object, call: Site) -> int | None:
    """Return the line that gives `value` to `key` for the statement at `call`.

    That is a line of the statement, else of a table that it reads, else the nearest line above it.
    The default is the line of `call`.
    """
    if call.file is None or call.line is None:
        return call.line
    statement = syntax.find_enclosing_nodes(call)[-1]
    expressions = [node for node in ast.iter_child_nodes(statement) if isinstance(node, ast.expr)]
    candidates = _list_bound_values(call.file, key)
    inside = [node for root in expressions for node in ast.walk(root) if node in candidates]
    if lines := sorted(node.lineno for node in candidates if node in inside):
        return next((line for line in lines if line >= call.line), lines[-1])
    candidates = [node for node in candidates if _may_equal(node, value)]
    origins = {node for root in expressions for node in data_flow.trace_origins(root, call.file)}
    # An item assignment such as `table["key"] = 1` is no origin, and may follow the table.
    first_line = min((node.lineno for node in candidates if node in origins), default=0)
    lines = [node.lineno for node in candidates if first_line <= node.lineno <= call.line]
    return max(lines, default=first_line or call.line)


def find_line_in_table(key: str, value: object, file: str, table_name: str) -> int | None:
    """Return the line that gives `value` to `key` in the global variable `table_name` of `file`."""
    candidates = [node for node in _list_bound_values(file, key) if _may_equal(node, value)]
    origins: set[ast.AST] = set()
    for node in syntax.walk_scope(syntax.parse_file(file)):
        match node:
            case ast.Assign([target], source) | ast.AnnAssign(target, value=ast.expr() as source):
                root = target.value if isinstance(target, ast.Subscript) else target
                if isinstance(root, ast.Name) and root.id.lower() == table_name:
                    origins.update(data_flow.trace_origins(source, file))
    in_table = [node for node in candidates if node in origins]
    return max((node.lineno for node in in_table or candidates), default=None)


def find_section_lines(file: str, section_names: list[str]) -> dict[str, int]:
    """Return the line of each key in the first of the tables `section_names` that `file` has."""
    for name in section_names:
        for section in _index_bindings(file).get(name, ()):
            if lines := {
                str(key): value.lineno
                for node in reversed(data_flow.trace_origins(section, file))
                for key, value in bindings.names_given(node)
            }:
                return lines
    return {}


def _may_equal(node: ast.expr, value: object) -> bool:
    """Return False for a literal that differs from the scalar `value`."""
    is_scalar = type(value) in (bool, int, float, str)
    return not (is_scalar and isinstance(node, ast.Constant)) or ast.literal_eval(node) == value


def _list_bound_values(file: str, key: str) -> list[ast.expr]:
    """Return the expressions that `file` binds to `key`, or else to its last dotted part."""
    index = _index_bindings(file)
    return index.get(key) or index.get(key.rpartition(".")[2], [])


@functools.cache
def _index_bindings(file: str) -> dict[object, list[ast.expr]]:
    index: dict[object, list[ast.expr]] = {}
    for node in ast.walk(syntax.parse_file(file)):
        for name, value in bindings.names_given(node):
            index.setdefault(name, []).append(value)
    return index
