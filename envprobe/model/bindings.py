"""Finds the names that a piece of Python source gives values to."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Iterable


def names_given(node: ast.AST) -> list[tuple[object, ast.expr]]:
    """Each name or key that the node gives a value to, with that value."""
    return [(_name_of(target), given) for target, given in _bindings(node) if given is not None]


def _bindings(node: ast.AST) -> Iterable[tuple[ast.AST | None, ast.expr | None]]:
    """Each thing that the node gives a value to, with that value."""
    match node:
        case ast.keyword():
            return [(node, node.value)]
        case ast.arguments():  # the defaults belong to the last parameters
            return zip(reversed(node.args), reversed(node.defaults), strict=False)
        case ast.Dict():
            return zip(node.keys, node.values, strict=True)
        case ast.AnnAssign():
            return [(node.target, node.value)]
        case ast.Assign():
            return zip(_elements(node.targets[0]), _elements(node.value), strict=False)
        case ast.Call(func=ast.Attribute(attr="add_argument"), args=flags, keywords=keywords):
            defaults = [each.value for each in keywords if each.arg == "default"]
            return itertools.product(map(_as_key, flags), defaults)
    return ()


def _as_key(flag: ast.expr) -> ast.expr:
    """The key that argparse makes of a flag."""
    if isinstance(flag, ast.Constant):
        return ast.Constant(str(flag.value).lstrip("-").replace("-", "_"))
    return flag


def _elements(side: ast.expr) -> list[ast.expr]:
    """The parts of one side of an assignment such as `a, b = 1, 2`."""
    return side.elts if isinstance(side, (ast.Tuple, ast.List)) else [side]


def _name_of(target: ast.AST | None) -> object:
    match target:
        case ast.Name():
            return target.id
        case ast.Attribute():
            return target.attr
        case ast.Constant():  # a key of a dict
            return target.value
        case ast.Subscript(slice=ast.Constant(value=key)):
            return key
        case ast.keyword() | ast.arg():
            return target.arg
    return None
