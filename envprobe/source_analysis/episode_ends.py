"""Finds the statements that run only at the end of an episode, and what they read of the env."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator

from envprobe.source_analysis import syntax
from envprobe.source_analysis.value_roles import Role, ValueRoles

# Each takes the name of an env's attribute or method as its first argument.
_GETTERS = ("get_attr", "get_wrapper_attr", "env_method", "call")


def find_end_statements(block: list[ast.stmt], roles: ValueRoles) -> Iterator[ast.stmt]:
    """Yield the statements in `block`, at any depth, that only a done flag leads to."""
    for index, statement in enumerate(block):
        is_done = _evaluate_test(statement.test, roles) if isinstance(statement, ast.If) else None
        if isinstance(statement, ast.If) and is_done is not None:
            yield from _take_until_env_call(statement.body if is_done else statement.orelse)
            if not is_done and isinstance(statement.body[-1], (ast.Return, ast.Continue)):
                yield from _take_until_env_call(block[index + 1 :])
                return
        elif isinstance(statement, ast.For) and roles.get_role(statement.iter) is Role.DONE_INDICES:
            yield from _take_until_env_call(statement.body)
        elif not isinstance(statement, (*syntax.FUNCTION_NODES, ast.ClassDef)):
            for branch in ("body", "orelse"):
                yield from find_end_statements(getattr(statement, branch, []), roles)


def find_statements_after_loop(
    loop: ast.For | ast.While, parent: ast.AST, roles: ValueRoles
) -> Iterator[ast.stmt]:
    """Yield the statements of `parent` that follow `loop`, if a done flag ends that loop."""
    block: list[ast.stmt] = getattr(parent, "body", [])
    end_statements = list(find_end_statements(loop.body, roles))
    for statement in end_statements:
        match statement:
            case ast.Assign([target], ast.Constant(True)):
                roles.bind_role(target, Role.DONE_FLAG)
    waits = isinstance(loop, ast.While) and _evaluate_test(loop.test, roles) is False
    breaks = any(isinstance(statement, ast.Break) for statement in end_statements)
    if (waits or breaks) and loop in block:
        yield from _take_until_env_call(block[block.index(loop) + 1 :])


def find_env_reads(statements: Iterable[ast.stmt], roles: ValueRoles) -> Iterator[tuple[str, int]]:
    """Yield the name and the line of each env attribute that `statements` read."""
    for node in (node for statement in statements for node in ast.walk(statement)):
        match node:
            case ast.ListComp() | ast.GeneratorExp():
                roles.get_role(node)  # binds its loop variables
            case ast.Call(ast.Attribute(owner, getter), [ast.Constant(str(name)), *_]):
                if getter in _GETTERS and roles.get_role(owner) is Role.ENV:
                    yield name, node.lineno
            case ast.Call(
                ast.Name("getattr"), [owner, ast.Constant(str(name)), *_]
            ) | ast.Attribute(owner, name, ast.Load()):
                if roles.get_role(owner) is Role.ENV:
                    yield name, node.lineno


def get_parameter_roles(
    definition: ast.AST, calling_statement: ast.AST, caller_roles: ValueRoles
) -> dict[str, Role]:
    """Return the roles of the arguments that `calling_statement` passes to `definition`."""
    if not isinstance(definition, syntax.FUNCTION_NODES):
        return {}
    parameters = syntax.list_parameters(definition)
    for call in ast.walk(calling_statement):
        if isinstance(call, ast.Call) and syntax.get_last_name(call.func) == definition.name:
            is_method = definition.col_offset > 0 and isinstance(call.func, ast.Attribute)
            return {
                parameter: role
                for index, parameter in enumerate(parameters[is_method:])
                if (argument := syntax.get_argument(call, index, parameter))
                if (role := caller_roles.get_role(argument))
            }
    return {}


def _evaluate_test(test: ast.expr, roles: ValueRoles) -> bool | None:
    """Return True if `test` holds only at an episode's end, False if only before it, else None."""
    match test:
        case ast.UnaryOp(ast.Not(), operand) | ast.Compare(
            operand, [ast.Eq() | ast.Is()], [ast.Constant(0 | None)]
        ):
            is_done = _evaluate_test(operand, roles)
            return None if is_done is None else not is_done
        case ast.Compare(key, [ast.NotIn()], containers):
            return False if roles.is_done_flag(ast.Compare(key, [ast.In()], containers)) else None
        case ast.BoolOp(ast.And(), operands):
            results = (_evaluate_test(operand, roles) for operand in operands)
            return next((is_done for is_done in results if is_done is not None), None)
    return True if roles.is_done_flag(test) else None


def _take_until_env_call(block: list[ast.stmt]) -> Iterator[ast.stmt]:
    """Stop at a `reset` or `step`, after which a read is meant for the new episode."""
    for statement in block:
        if syntax.calls_method(statement, "reset", "step"):
            return
        yield statement
