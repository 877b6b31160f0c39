"""Reads the user's source around a running call: its loops and conditions, and its vector env."""

from __future__ import annotations

import ast
from dataclasses import dataclass
from types import FrameType

from envprobe.frameworks.loop import variables
from envprobe.frameworks.loop.variables import Variable
from envprobe.model import paths
from envprobe.recording import callers
from envprobe.source_analysis import names, syntax, vector_size

_RANGE_FUNCTIONS = (
    ("builtins", "range"),
    ("tqdm", "trange"),
    ("tqdm", "tnrange"),
    ("numpy", "arange"),
    ("torch", "arange"),
)


@dataclass
class Statement:
    """A loop or a condition around a call, as it stood when the call was made."""

    node: ast.For | ast.While | ast.If
    file: str
    call_line: int
    numbers: dict[str, int]  # the values of the names in it, by their source text
    range_arguments: list[ast.expr] | None  # None unless it is a loop over a range


def around(frame: FrameType | None) -> list[Statement]:
    """The statements around the running call, outermost first, across all the user's frames."""
    found = []
    for caller in _user_frames(frame):
        file = caller.f_code.co_filename
        for node in ast.walk(syntax.parse_file(file)):
            if isinstance(node, (ast.For, ast.While, ast.If)) and _is_running(node, caller):
                numbers = variables.numbers_in(node, caller)
                range_arguments = _get_range_arguments(node, caller)
                found.append(Statement(node, file, caller.f_lineno, numbers, range_arguments))
    return found


def num_envs_variable(frame: FrameType | None, num_envs: int) -> Variable | None:
    """The name that stands for the number of envs, in the call that makes the vector env."""
    for caller in _user_frames(frame):
        file = caller.f_code.co_filename
        size = vector_size.find_size_expression(file, names.get_namespace(caller), num_envs)
        if size is not None:
            return variables.describe(size, num_envs, file)
    return None


def _user_frames(frame: FrameType | None) -> list[FrameType]:
    """Outermost first."""
    frames = reversed(list(callers.frames_from(frame)))
    return [each for each in frames if paths.is_user_file(each.f_code.co_filename)]


def _is_running(node: ast.For | ast.While | ast.If, frame: FrameType) -> bool:
    """True if the frame is inside the statement's body, and the statement inside its function."""
    # A while loop repeats its own condition too.
    first_line = node.lineno if isinstance(node, ast.While) else node.body[0].lineno
    last_line = node.body[-1].end_lineno or 0
    return first_line <= frame.f_lineno <= last_line and node.lineno >= frame.f_code.co_firstlineno


def _get_range_arguments(node: ast.AST, frame: FrameType) -> list[ast.expr] | None:
    """Return the arguments of the range that the `for` loop `node` iterates, inside any `tqdm`."""
    call = node.iter if isinstance(node, ast.For) else None
    namespace = names.get_namespace(frame)
    while isinstance(call, ast.Call) and call.args:
        callee = names.resolve_qualified_name(call.func, frame.f_code.co_filename, namespace)
        if callee in _RANGE_FUNCTIONS:
            return call.args
        call = call.args[0] if callee and callee.package == "tqdm" else None
    return None
