"""Finds the attributes that a class uses as a limit on the steps of an episode."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from types import FunctionType

from envprobe.source_analysis import syntax


def find_limit_attributes(methods: list[FunctionType]) -> list[str]:
    """Return the instance attributes that `methods` use as a step limit.

    Such an attribute is compared with a step counter, starts a countdown, or is passed to a
    `TimeLimit`.
    """
    definitions = [syntax.get_definition(method) for method in methods]
    attributes: dict[ast.AST, str] = {
        node: name
        for definition in definitions
        for node, name in syntax.map_instance_attributes(definition).items()
    }
    counters = _find_counters(definitions, attributes)
    limits = (
        attributes.get(operand)
        for definition in definitions
        for node in ast.walk(definition)
        for operand in _find_limit_operands(node, counters)
    )
    counter_names = {attributes[node] for node in counters}
    return [name for name in dict.fromkeys(limits) if name and name not in counter_names]


def _find_counters(definitions: list[ast.AST], attributes: dict[ast.AST, str]) -> set[ast.AST]:
    """Return the nodes of the attributes that change by 1 unconditionally, or that remain 0."""
    strided, zero_targets = set(), set()
    for statement in (node for method in definitions for node in getattr(method, "body", [])):
        match statement:
            case ast.AugAssign(target, ast.Add() | ast.Sub(), ast.Constant(1)):
                strided.add(attributes.get(target))
            case ast.Assign([target], ast.BinOp(operand, ast.Add() | ast.Sub(), ast.Constant(1))):
                if attributes.get(target) == attributes.get(operand):
                    strided.add(attributes.get(target))
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)):
                pairs = zip(targets, values, strict=False)
                zero_targets |= {target for target, value in pairs if ast.unparse(value) == "0"}
            case ast.Assign(targets, ast.Constant(0)):
                zero_targets.update(targets)
    zeroed = {attributes.get(target) for target in zero_targets}
    written = {
        name
        for node, name in attributes.items()
        if isinstance(getattr(node, "ctx", None), ast.Store) and node not in zero_targets
    }
    return {node for node, name in attributes.items() if name in strided | (zeroed - written)}


def _find_limit_operands(node: ast.AST, counters: set[ast.AST]) -> Iterator[ast.AST]:
    match node:
        case ast.Compare(left, [_], [right]):
            for counter, limit in ((left, right), (right, left)):
                if _strip_offset(counter) in counters:
                    yield _strip_offset(limit)
        case ast.Assign([target], value) if target in counters:
            yield value
        case ast.Call(callee, arguments, keywords):
            if syntax.get_last_name(callee) == "TimeLimit":
                yield from arguments[1:]
            yield from (keyword.value for keyword in keywords if keyword.arg == "max_episode_steps")


def _strip_offset(node: ast.expr) -> ast.expr:
    """Return `x` for the expressions `x + 1` and `x - 1`, and otherwise `node`."""
    match node:
        case ast.BinOp(operand, ast.Add() | ast.Sub(), ast.Constant(1)):
            return operand
    return node
