"""Tells an env file from a program, once the file has run without stepping an env.

The top-level statements of an env file build the env, demonstrate it or configure a library. A
program also computes something that the env does not depend on.
"""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from types import FunctionType, ModuleType

from envprobe.model.paths import Site
from envprobe.source_analysis import data_flow, names, reachability, syntax
from envprobe.source_analysis.reachability import Code

REGISTRATION_FUNCTIONS = ("register", "register_env", "register_envs")
_REGISTRY_FACTORIES = ("make", "make_vec")
_DEFINITION_NODES = (*syntax.FUNCTION_NODES, ast.ClassDef)


@dataclass(frozen=True)
class FinishedRun:
    """What was observed of a file that has run."""

    files: Sequence[str]  # the file, or the cells of a notebook
    namespace: names.Namespace  # its global variables afterwards
    env_names: Collection[str]  # the variables among those that hold the env, its class or factory
    update_sites: Collection[Site]  # the outermost user line of each optimizer step
    has_reset_env: bool


@dataclass(frozen=True)
class _Statement:
    """A top-level statement, or one directly under the main guard."""

    node: ast.stmt
    file: str
    is_under_main_guard: bool

    @property
    def site(self) -> Site:
        return Site(self.file, self.node.lineno)


def find_unrelated_work(run: FinishedRun) -> Site | None:
    """Return the site of a computation that the env does not depend on, if there is one."""
    statements = [statement for file in run.files for statement in _list_statements(file)]
    dependencies, env_variables = _slice_backward(statements, run)
    for site in sorted(run.update_sites, key=str):
        if not any(
            statement.file == site.file and syntax.contains_site(statement.node, site)
            for statement in dependencies
        ):
            return site
    executed = {
        statement: _list_reachable(statement, run, env_variables)
        for statement in statements
        if not isinstance(statement.node, _DEFINITION_NODES)
    }
    has_demo = run.has_reset_env or any(
        _refers_to_env(code, run, env_variables)
        for statement, reachable in executed.items()
        if statement.is_under_main_guard
        for code in reachable
    )
    for statement, reachable in executed.items():
        is_main_program = statement.is_under_main_guard and not has_demo
        if statement not in dependencies and any(
            _is_iteration(code, run, env_variables) or (is_main_program and _is_action(code.node))
            for code in reachable
        ):
            return statement.site
    return None


def is_unused_import(run: FinishedRun) -> bool:
    """Return whether the file imports its env, never refers to it, and calls something else."""
    nodes = [node for file in run.files for node in ast.walk(syntax.parse_file(file))]
    used_names = {node.id for node in nodes if isinstance(node, ast.Name)}
    used_names |= {node.name for node in nodes if isinstance(node, _DEFINITION_NODES)}
    if not run.env_names or any(_is_call_of(node, REGISTRATION_FUNCTIONS) for node in nodes):
        return False
    return used_names.isdisjoint(run.env_names) and any(map(_is_action, nodes))


def _list_statements(file: str) -> Iterator[_Statement]:
    for node in syntax.parse_file(file).body:
        if isinstance(node, ast.If) and syntax.is_main_guard(node):
            yield from (_Statement(inner, file, True) for inner in node.body)
        else:
            yield _Statement(node, file, False)


def _list_reachable(
    statement: _Statement, run: FinishedRun, excluded_names: Collection[str] = ()
) -> list[Code]:
    start = Code(statement.node, statement.file, run.namespace)
    return list(reachability.walk_reachable(start, excluded_names))


def _slice_backward(
    statements: list[_Statement], run: FinishedRun
) -> tuple[set[_Statement], set[str]]:
    """Return the statements and the global variables that the env depends on."""
    writes = {statement: set(_find_writes(statement, run)) for statement in statements}
    dependencies: set[_Statement] = set()
    variables = set(run.env_names)
    registrations = {
        statement
        for statement in statements
        if any(_is_call_of(node, REGISTRATION_FUNCTIONS) for node in ast.walk(statement.node))
    }
    while added := [
        statement
        for statement in statements
        if statement not in dependencies
        if statement in registrations or writes[statement] & variables
    ]:
        dependencies.update(added)
        for statement in added:
            # A name that the statement binds itself, such as a loop index, is no input.
            variables |= _list_globals(statement, ast.Load) - _list_globals(statement, ast.Store)
    data_variables = {
        name
        for name in variables & run.namespace.keys()
        if not issubclass(type(run.namespace[name]), ModuleType)
    }
    return dependencies, data_variables


def _list_globals(statement: _Statement, context: type[ast.expr_context]) -> set[str]:
    return {
        node.id
        for node in ast.walk(statement.node)
        if isinstance(node, ast.Name) and isinstance(node.ctx, context)
        if data_flow.is_global(node, statement.file)
    }


def _find_writes(statement: _Statement, run: FinishedRun) -> Iterator[str]:
    """Yield the global variables that `statement` binds or mutates, also in its callees."""
    match statement.node:
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
            yield name
        case ast.Import(aliases) | ast.ImportFrom(names=aliases):
            yield from (alias.asname or alias.name for alias in aliases)
        case _:
            for node, file, namespace in _list_reachable(statement, run, run.env_names):
                target = _get_written_expression(node, namespace)
                while isinstance(target, (ast.Attribute, ast.Subscript)):
                    target = target.value
                is_script = namespace is run.namespace
                if isinstance(target, ast.Name) and is_script and data_flow.is_global(target, file):
                    yield target.id


def _get_written_expression(node: ast.AST, namespace: names.Namespace) -> ast.AST | None:
    """Return the target of an assignment, or the object that a call may mutate."""
    if isinstance(getattr(node, "ctx", None), ast.Store):
        return node
    match node:
        # As in `table.append(row)`, and in `network(batch)` before an optimizer step.
        case ast.Expr(ast.Call(ast.Attribute(receiver))) | ast.Call(receiver):
            root = receiver.value if isinstance(receiver, ast.Subscript) else receiver
            value = namespace.get(root.id) if isinstance(root, ast.Name) else None
            if value is not None and not issubclass(type(value), (type, FunctionType, ModuleType)):
                return receiver
    return None


def _refers_to_env(code: Code, run: FinishedRun, env_variables: Collection[str]) -> bool:
    node, file, namespace = code
    if isinstance(node, ast.Name) and namespace is run.namespace:
        return node.id in env_variables and data_flow.is_global(node, file)
    return _is_call_of(node, _REGISTRY_FACTORIES)


def _is_iteration(code: Code, run: FinishedRun, env_variables: Collection[str]) -> bool:
    """Return whether `code` is a loop that computes, or passes a function for a library to call."""
    node, file, namespace = code
    match node:
        case ast.For(body=body) | ast.While(body=body):
            if run.has_reset_env and syntax.calls_method(node, "reset", "render"):
                return False
            return not all(map(_is_output, body))
        case ast.Call(callee, arguments):
            functions = [
                argument
                for argument in arguments
                if syntax.get_last_name(argument) not in env_variables
                if reachability.resolve_user_function(Code(argument, file, namespace))
            ]
            return bool(functions) and not reachability.resolve_user_function(
                Code(callee, file, namespace)
            )
    return False


def _is_output(statement: ast.stmt) -> bool:
    """Return whether `statement` only prints or asserts."""
    match statement:
        case ast.Expr(ast.Call(ast.Name("print")) | ast.Constant()) | ast.Assert() | ast.Pass():
            return True
        case ast.For(body=body, orelse=orelse) | ast.If(body=body, orelse=orelse):
            return all(map(_is_output, (*body, *orelse)))
    return False


def _is_action(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and not _is_call_of(node, ("print",))


def _is_call_of(node: ast.AST, function_names: Collection[str]) -> bool:
    return isinstance(node, ast.Call) and syntax.get_last_name(node.func) in function_names
