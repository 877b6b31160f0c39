"""Infers what bounds a hand-written loop's iteration, from the code around its step and update."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field

from envprobe.frameworks.loop import variables
from envprobe.frameworks.loop.facts import LoopCounter, LoopShape, Operand, Threshold
from envprobe.frameworks.loop.statements import Statement
from envprobe.model.trace import Setting


class _NotUnderstood(Exception):
    """The code has a form that the law does not cover."""


@dataclass
class InferredLoop:
    """A loop's shape, and a setting for each name that the shape refers to."""

    shape: LoopShape = field(default_factory=LoopShape)
    settings: dict[str, Setting] = field(default_factory=dict)


def infer(around_step: list[Statement], around_update: list[Statement]) -> InferredLoop | None:
    """The loop's shape, or None if the code is not of a form that the law covers."""
    shared = {each.node for each in around_step} & {each.node for each in around_update}
    loops = [each for each in around_step if not isinstance(each.node, ast.If)]
    outer_loops = [loop for loop in loops if loop.node in shared]
    if not outer_loops:
        return None
    inferred = InferredLoop()
    try:
        for loop in loops:
            if loop.node not in shared:
                _add_inner_loop(inferred, loop)
        for condition in around_update:
            if isinstance(condition.node, ast.If) and condition.node not in shared:
                for test in _comparisons(condition.node.test):
                    _add_comparison(inferred, test, condition, outer_loops[-1])
    except _NotUnderstood:
        return None
    return inferred


def _add_inner_loop(inferred: InferredLoop, loop: Statement) -> None:
    """Add a loop that holds the step and not the update."""
    arguments = loop.range_arguments
    has_break = any(isinstance(node, ast.Break) for node in ast.walk(loop.node))
    if arguments is None or has_break:  # it runs until the episode ends
        inferred.shape.unit = "episode"
        return
    match arguments:
        case [stop] | [ast.Constant(value=0), stop]:
            inferred.shape.factors.append(_operand(inferred, stop, loop))
        case _:
            raise _NotUnderstood


def _comparisons(test: ast.expr) -> Iterator[ast.Compare]:
    """The simple comparisons that a condition joins with `and`."""
    match test:
        case ast.BoolOp(op=ast.And(), values=parts):
            for part in parts:
                yield from _comparisons(part)
        case ast.Compare(ops=[_]):
            yield test
        case _:
            raise _NotUnderstood


def _add_comparison(
    inferred: InferredLoop, test: ast.Compare, condition: Statement, loop: Statement
) -> None:
    """Add `counter > limit`, `counter >= limit` or a test of `counter % every`."""
    shape = inferred.shape
    match test:
        case ast.Compare(left=counter, ops=[ast.Gt()], comparators=[limit]):
            shape.after = Threshold(_operand(inferred, limit, condition), margin=1)
        case ast.Compare(left=counter, ops=[ast.GtE()], comparators=[limit]):
            shape.after = Threshold(_operand(inferred, limit, condition), margin=0)
        case ast.Compare(left=ast.BinOp(left=counter, op=ast.Mod(), right=every)):
            shape.every = _operand(inferred, every, condition)
        case _:
            raise _NotUnderstood
    shape.counter = _counter(counter, condition, loop)


def _counter(node: ast.expr, condition: Statement, loop: Statement) -> LoopCounter:
    """How the expression that the condition tests grows with the passes of the loop."""
    match node:
        case ast.BinOp(left=inner, op=ast.Add(), right=offset):  # as in `(step + 1) % every`
            first, stride = _counter(inner, condition, loop)
            return LoopCounter(first + _literal(offset), stride)
    name = ast.unparse(node)
    at_first_step = _current_value(node, loop)
    if isinstance(loop.node, ast.For) and ast.unparse(loop.node.target) == name:
        match loop.range_arguments:
            case [_, _, step]:
                return LoopCounter(at_first_step, _number(step, loop))
        return LoopCounter(at_first_step, stride=1)
    for change in ast.walk(loop.node):
        if isinstance(change, ast.AugAssign) and ast.unparse(change.target) == name:
            stride = _number(change.value, loop)
            grows_before_test = loop.call_line < change.lineno < condition.call_line
            first = at_first_step + stride if grows_before_test else at_first_step
            return LoopCounter(first, stride)
    raise _NotUnderstood


def _operand(inferred: InferredLoop, node: ast.expr, statement: Statement) -> Operand:
    """A written number as it is. A name becomes a setting, whose key is returned."""
    if isinstance(node, ast.Constant) and isinstance(node.value, int):
        return node.value
    variable = variables.describe(node, _current_value(node, statement), statement.file)
    inferred.settings[variable.key] = variable.setting
    return variable.key


def _number(node: ast.expr, statement: Statement) -> int:
    """The value of a written number or of a name."""
    text = ast.unparse(node)
    return int(text) if text.isdigit() else _current_value(node, statement)


def _current_value(node: ast.expr, statement: Statement) -> int:
    try:
        return statement.numbers[ast.unparse(node)]
    except KeyError:
        raise _NotUnderstood from None


def _literal(node: ast.expr) -> int:
    try:
        number: int = ast.literal_eval(node)
    except ValueError:
        raise _NotUnderstood from None
    return number
