"""Finds the expression that gives a vector env its number of sub-environments."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from types import FunctionType

from envprobe import families
from envprobe.model import paths
from envprobe.source_analysis import data_flow, names, syntax

_SIZE_PARAMETERS = ("num_envs", "n_envs")


def find_size_expression(file: str, namespace: names.Namespace, num_envs: int) -> ast.expr | None:
    """Return the variable in `file` that sizes a vector env and has the value `num_envs`."""
    for call in ast.walk(syntax.parse_file(file)):
        if isinstance(call, ast.Call):
            matches = {
                ast.unparse(argument): argument
                for argument in _find_size_arguments(call, file, namespace)
                if type(value := names.resolve_value(argument, namespace)) is int
                if value == num_envs
            }
            if len(matches) == 1:  # another argument of a factory may have the same value
                return matches.popitem()[1]
    return None


def _find_size_arguments(
    call: ast.Call, file: str, namespace: names.Namespace
) -> Iterator[ast.expr]:
    callee = names.resolve_value(call.func, namespace)
    if type(callee) is FunctionType and paths.is_user_file(callee.__code__.co_filename):
        yield from _find_forwarded_arguments(call, callee)
    else:
        yield from _find_library_arguments(call, file, namespace)


def _find_forwarded_arguments(call: ast.Call, factory: FunctionType) -> Iterator[ast.expr]:
    """Yield the arguments of `call` that the user's `factory` passes on as a vector env's size."""
    definition, file = syntax.get_definition(factory), factory.__code__.co_filename
    sizes = {
        ast.unparse(size)
        for node in ast.walk(definition)
        if isinstance(node, ast.Call)
        for size in _find_library_arguments(node, file, factory.__globals__)
    }
    for index, parameter in enumerate(syntax.list_parameters(definition)):
        if parameter in sizes and (argument := syntax.get_argument(call, index, parameter)):
            yield argument


def _find_library_arguments(
    call: ast.Call, file: str, namespace: names.Namespace
) -> Iterator[ast.expr]:
    callee = names.resolve_value(call.func, namespace)
    yield from (keyword.value for keyword in call.keywords if keyword.arg in _SIZE_PARAMETERS)
    if type(callee) is FunctionType:
        code = callee.__code__
        pairs = zip(code.co_varnames[: code.co_argcount], call.args, strict=False)
        yield from (argument for parameter, argument in pairs if parameter in _SIZE_PARAMETERS)
    elif isinstance(callee, type) and families.of_class(callee).is_batched:
        for argument in (*call.args, *(keyword.value for keyword in call.keywords))[:1]:
            yield argument
            for expression in (argument, *data_flow.get_assigned_values(argument, file)):
                yield from _find_list_length(expression)


def _find_list_length(expression: ast.expr) -> Iterator[ast.expr]:
    match expression:
        case (
            ast.BinOp(ast.List(), ast.Mult(), length)
            | ast.BinOp(length, ast.Mult(), ast.List())
            | ast.ListComp(_, [ast.comprehension(iter=ast.Call(args=[length]))])
        ):
            yield length
