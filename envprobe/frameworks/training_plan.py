"""Finds how many iterations the user's program would run, if envprobe did not stop it."""

from __future__ import annotations

import ast
from types import FrameType

from envprobe.frameworks.loop import variables
from envprobe.model import messages, paths
from envprobe.recording import callers, session
from envprobe.source_analysis import references, syntax


def report(iterations: object) -> None:
    """Tell envprobe the number, if it is one."""
    if type(iterations) is int and 0 < iterations < 2**63:
        session.require().send(messages.TrainingPlanned(iterations))


def report_loop(frame: FrameType, method: str) -> None:
    """The same for the program's only call of a method, if one `for ... in range(N)` repeats it."""
    frames = [
        each for each in callers.frames_from(frame) if paths.is_user_file(each.f_code.co_filename)
    ]
    loops = [
        (loop, each)
        for each in frames
        for loop in syntax.find_enclosing_loops(paths.Site(each.f_code.co_filename, each.f_lineno))
    ]
    if references.count_method_references(method) != 1:
        return
    match loops:
        case [(ast.For(iter=ast.Call(func=ast.Name(id="range"), args=[bound])), owner)]:
            is_written_out = isinstance(bound, ast.Constant)
            numbers = variables.numbers_in(bound, owner)
            report(ast.literal_eval(bound) if is_written_out else numbers.get(ast.unparse(bound)))
