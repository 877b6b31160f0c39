"""Follows values through the variables of the user's code, by Python's scoping rules."""

from __future__ import annotations

import ast
import functools
from collections.abc import Collection, Iterator
from typing import NamedTuple

from envprobe.model import paths
from envprobe.model.paths import Site
from envprobe.source_analysis import names, syntax

_COMPREHENSION_NODES = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


class Variable(NamedTuple):
    """A variable, or every attribute of one name."""

    scope: ast.AST | None  # the function, comprehension or module; None for an attribute
    name: str


def get_variable(node: ast.AST, file: str) -> Variable | None:
    """Return the variable that `node` reads or writes, if it is a name or an attribute."""
    if isinstance(node, ast.Attribute):
        return Variable(None, node.attr)
    return _index_variables(file).get(node)


def is_global(node: ast.AST, file: str) -> bool:
    """Return whether `node` is a global variable, or a chain of attributes of one."""
    while isinstance(node, ast.Attribute):
        node = node.value
    variable = _index_variables(file).get(node)
    return variable is not None and isinstance(variable.scope, ast.Module)


@functools.cache
def _index_variables(file: str) -> dict[ast.AST, Variable]:
    tree = syntax.parse_file(file)
    variables: dict[ast.AST, Variable] = {}
    pending: list[tuple[ast.AST, dict[str, ast.AST]]] = [(tree, {})]
    while pending:
        node, scopes = pending.pop()
        if isinstance(node, ast.Name):
            variables[node] = Variable(scopes.get(node.id, tree), node.id)
        scopes = scopes | dict.fromkeys(_list_local_names(node), node)
        pending += [(child, scopes) for child in ast.iter_child_nodes(node)]
    return variables


def _list_local_names(scope: ast.AST) -> set[str]:
    if not isinstance(scope, (*syntax.FUNCTION_NODES, ast.Lambda, *_COMPREHENSION_NODES)):
        return set()
    bound, declared = set(), set()
    pending = list(ast.iter_child_nodes(scope))
    while pending:
        match node := pending.pop():
            case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
                bound.add(name)
            case ast.Global(names=outer_names) | ast.Nonlocal(names=outer_names):
                declared.update(outer_names)
        if not isinstance(node, (*syntax.FUNCTION_NODES, ast.Lambda, *_COMPREHENSION_NODES)):
            pending += ast.iter_child_nodes(node)
    return bound - declared


def trace_origins(expression: ast.expr, file: str) -> list[ast.AST]:
    """Return the nodes of `expression`, and of every value that is assigned to its variables."""
    assignments = _index_assignments(file)
    nodes, visited = list(ast.walk(expression)), set()
    for node in nodes:  # the list grows during the loop
        variable = get_variable(node, file)
        if variable is not None and variable not in visited:
            visited.add(variable)
            nodes += [part for value in assignments.get(variable, ()) for part in ast.walk(value)]
    return nodes


def get_assigned_values(node: ast.AST, file: str) -> list[ast.expr]:
    """Return the expressions that `file` assigns to the variable of `node`."""
    return _index_assignments(file).get(get_variable(node, file), [])


@functools.cache
def _index_assignments(file: str) -> dict[Variable | None, list[ast.expr]]:
    assignments: dict[Variable | None, list[ast.expr]] = {}
    for node in ast.walk(syntax.parse_file(file)):
        match node:
            case ast.Assign([target], value) | ast.AnnAssign(target, value=ast.expr() as value):
                if variable := get_variable(target, file):
                    assignments.setdefault(variable, []).append(value)
    return assignments


def find_calls_reaching(
    file: str, function_name: str, consumer: type, index: int, keyword: str
) -> list[ast.Call]:
    """Return the calls of `function_name` in `file` whose result reaches an argument of `consumer`.

    That argument is passed at position `index` or as `keyword`, to the constructor or a class
    method of any subclass of `consumer`.
    """
    namespace = syntax.get_user_globals().get(file, {})

    def is_consumer(callee: ast.expr) -> bool:
        owners = [callee, callee.value] if isinstance(callee, ast.Attribute) else [callee]
        values = (names.resolve_value(owner, namespace) for owner in owners)
        return any(isinstance(value, type) and consumer in value.__mro__ for value in values)

    return [
        origin
        for call in ast.walk(syntax.parse_file(file))
        if isinstance(call, ast.Call) and is_consumer(call.func)
        if (argument := syntax.get_argument(call, index, keyword))
        for origin in trace_origins(argument, file)
        if isinstance(origin, ast.Call)
        if (callee := names.resolve_qualified_name(origin.func, file, namespace))
        if callee.name == function_name
    ]


def find_result_uses(site: Site, factories: Collection[str]) -> set[str | None] | None:
    """Return the attributes that the user's code reads on the object created at `site`.

    The set contains None if the object itself is passed on. The result is None unless the
    statement at `site` assigns the result of a call of one of `factories` to a variable.
    """
    file = site.file or ""
    match syntax.find_enclosing_nodes(site)[-1:]:
        case [
            ast.Assign([target], ast.Call(callee)) | ast.AnnAssign(target, value=ast.Call(callee))
        ]:
            variable = get_variable(target, file)
            resolved = names.resolve_qualified_name(
                callee, file, syntax.get_user_globals().get(file, {})
            )
            name = resolved.name if resolved else syntax.get_last_name(callee)
            if variable is not None and name in factories:
                return set(_find_uses(variable))
    return None


def is_used_only_for(site: Site, factories: Collection[str], attributes: Collection[str]) -> bool:
    """Return whether `find_result_uses` finds no use of the object other than `attributes`."""
    uses = find_result_uses(site, factories)
    return uses is not None and uses.issubset(attributes)


def _find_uses(variable: Variable) -> Iterator[str | None]:
    for file, namespace in syntax.find_files_containing(variable.name).items():
        for parent in ast.walk(syntax.parse_file(file)):
            for node in ast.iter_child_nodes(parent):
                if _reads_variable(node, file, namespace, variable):
                    yield parent.attr if isinstance(parent, ast.Attribute) else None


def _reads_variable(
    node: ast.AST, file: str, namespace: names.Namespace, variable: Variable
) -> bool:
    is_shared = isinstance(variable.scope, ast.Module)
    match node:
        case ast.Name(id=variable.name, ctx=ast.Load()):
            if is_shared and file in paths.CELLS:  # the cells of a notebook share their globals
                return is_global(node, file)
            return get_variable(node, file) == variable
        case ast.Attribute(value=owner, attr=variable.name, ctx=ast.Load()):
            is_imported = names.resolve_qualified_name(owner, file, namespace) is not None
            return variable.scope is None or (is_shared and is_imported)
        case ast.alias(name=variable.name):
            return is_shared
    return False


def repeats_call_on_same_object(site: Site) -> bool:
    """Return whether `site` calls a method in a loop that does not rebind the receiver."""
    loops = syntax.find_enclosing_loops(site)
    match syntax.find_enclosing_nodes(site)[-1] if loops else None:
        case ast.Expr(ast.Call(ast.Attribute(value=ast.Name() as receiver))):
            file = site.file or ""
            return not any(
                get_variable(node, file) == get_variable(receiver, file)
                for node in ast.walk(loops[-1])
                if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
            )
    return False
