"""Finds the whole numbers that names in the user's code stand for, and the lines that set them."""

from __future__ import annotations

import ast
from dataclasses import dataclass
from types import FrameType

from envprobe.model.bindings import names_given
from envprobe.model.trace import Setting
from envprobe.source_analysis import names, syntax


@dataclass(frozen=True)
class Variable:
    """A name in the user's code, as a setting."""

    key: str
    setting: Setting


def numbers_in(node: ast.AST, frame: FrameType) -> dict[str, int]:
    """The value of each name under `node` that now stands for an int, by its source text."""
    namespace = names.get_namespace(frame)
    numbers = {}
    for part in ast.walk(node):
        value = names.resolve_value(part, namespace)
        if type(value) is int:
            numbers[ast.unparse(part)] = value
    return numbers


def describe(use: ast.expr, value: int, file: str) -> Variable:
    """The name that `use` reads, cited where the file gives it that value, or else at `use`."""
    key = _key_of(use)
    lines = [
        given.lineno
        for node in ast.walk(syntax.parse_file(file))
        for name, given in names_given(node)
        if name == key and isinstance(given, ast.Constant) and given.value == value
    ]
    return Variable(key, Setting(value, None, "script", file, min(lines, default=use.lineno)))


def _key_of(use: ast.expr) -> str:
    """The last name, so that `args.steps` and `config["steps"]` both give "steps"."""
    if isinstance(use, ast.Subscript):
        return str(ast.literal_eval(use.slice))
    if isinstance(use, ast.Attribute):
        return use.attr
    return ast.unparse(use)
