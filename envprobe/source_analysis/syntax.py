"""Parses the user's files, and locates nodes in them."""

from __future__ import annotations

import ast
import functools
import inspect
import linecache
import sys
from collections.abc import Iterator
from types import FunctionType, ModuleType

from envprobe.model import paths
from envprobe.model.paths import Site

FUNCTION_NODES = (ast.FunctionDef, ast.AsyncFunctionDef)


@functools.cache
def parse_file(file: str) -> ast.Module:
    """Return the syntax tree of `file`, or an empty tree if its source cannot be read."""
    try:
        return ast.parse("".join(linecache.getlines(file)))
    except (SyntaxError, ValueError):
        return ast.Module([], [])


def get_definition(function: FunctionType) -> ast.AST:
    """Return the `def` statement of `function`, or an empty node if it has no source."""
    code = getattr(inspect.unwrap(function), "__code__", function.__code__)
    return _index_definitions(code.co_filename).get(code.co_firstlineno, ast.Module([], []))


@functools.cache
def _index_definitions(file: str) -> dict[int, ast.AST]:
    """Map the first line of each function, including its decorators, to its definition."""
    return {
        min(part.lineno for part in (node, *node.decorator_list)): node
        for node in ast.walk(parse_file(file))
        if isinstance(node, FUNCTION_NODES)
    }


def list_parameters(definition: ast.AST) -> list[str]:
    """Return the names of the positional parameters of `definition`."""
    if not isinstance(definition, FUNCTION_NODES):
        return []
    return [parameter.arg for parameter in (*definition.args.posonlyargs, *definition.args.args)]


def map_instance_attributes(method: ast.AST) -> dict[ast.Attribute, str]:
    """Map each node that accesses an attribute of the first parameter of `method` to its name."""
    receivers = list_parameters(method)[:1]
    return {
        node: node.attr
        for node in ast.walk(method)
        if isinstance(node, ast.Attribute)
        if isinstance(node.value, ast.Name) and node.value.id in receivers
    }


def contains_site(node: ast.stmt | ast.expr, site: Site) -> bool:
    """Return whether the line of `site` is one of the lines of `node`."""
    return node.lineno <= (site.line or 0) <= (node.end_lineno or 0)


@functools.lru_cache(maxsize=256)
def find_enclosing_nodes(site: Site) -> list[ast.AST]:
    """Return the function or module of `site`, then its enclosing statements, outermost first."""
    if site.file is None:
        return []
    enclosing: list[ast.AST] = [parse_file(site.file)]
    for node in ast.walk(enclosing[0]):
        if isinstance(node, ast.stmt) and contains_site(node, site):
            enclosing = [node] if isinstance(node, FUNCTION_NODES) else [*enclosing, node]
    return enclosing


def find_enclosing_loops(site: Site) -> list[ast.For | ast.While]:
    """Return the loops that enclose `site` in its own function, outermost first."""
    return [node for node in find_enclosing_nodes(site) if isinstance(node, (ast.For, ast.While))]


def walk_scope(root: ast.AST) -> Iterator[ast.AST]:
    """Yield `root` and its descendants in source order, except nested functions and classes."""
    yield root
    for child in ast.iter_child_nodes(root):
        if not isinstance(child, (*FUNCTION_NODES, ast.ClassDef)):
            yield from walk_scope(child)


def get_last_name(node: ast.AST) -> str | None:
    """Return "c" for the expressions `c` and `a.b.c`, and None for any other kind of node."""
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name
    return None


def get_argument(call: ast.Call, index: int, keyword: str) -> ast.expr | None:
    """Return the argument that `call` passes at position `index` or as `keyword`."""
    by_keyword = (argument.value for argument in call.keywords if argument.arg == keyword)
    return call.args[index] if index < len(call.args) else next(by_keyword, None)


def calls_method(root: ast.AST, *names: str) -> bool:
    """Return whether any node under `root` calls a method with one of `names`."""
    callees = (node.func for node in ast.walk(root) if isinstance(node, ast.Call))
    return any(isinstance(callee, ast.Attribute) and callee.attr in names for callee in callees)


def find_key_owners(root: ast.AST, key: str) -> Iterator[ast.expr]:
    """Yield `table` for each `table[key]` and `table.get(key)` under `root`."""
    for node in ast.walk(root):
        match node:
            case ast.Subscript(owner, ast.Constant(literal)) | ast.Call(
                ast.Attribute(owner, "get"), [ast.Constant(literal), *_]
            ) if literal == key:
                yield owner


def is_main_guard(node: ast.AST) -> bool:
    """Return whether `node` is an `if` statement whose test reads the variable `__name__`."""
    return isinstance(node, ast.If) and any(
        isinstance(part, ast.Name) and part.id == "__name__" for part in ast.walk(node.test)
    )


def get_user_globals() -> dict[str, dict[str, object]]:
    """Map each loaded Python file and notebook cell of the user's to its global variables."""
    # vars(module) would make a lazy module load itself.
    namespaces = [
        object.__getattribute__(module, "__dict__")
        for module in list(sys.modules.values())
        if issubclass(type(module), ModuleType)
    ]
    return {
        file: namespace
        for namespace in namespaces
        if isinstance(file := namespace.get("__file__"), str)
        if file.endswith(".py") and paths.is_user_file(file)
    } | {cell: vars(sys.modules["__main__"]) for cell in paths.CELLS}


def find_files_containing(*identifiers: str) -> dict[str, dict[str, object]]:
    """Filter `get_user_globals`, so that files without any of `identifiers` are not parsed."""
    return {
        file: namespace
        for file, namespace in get_user_globals().items()
        if any(_contains_text(file, identifier) for identifier in identifiers)
    }


@functools.cache
def _contains_text(file: str, text: str) -> bool:
    return text in "".join(linecache.getlines(file))
