"""Finds the line at which a hand-written loop first uses a done flag."""

from __future__ import annotations

import ast

from envprobe.model.audit import Ending
from envprobe.model.paths import Site
from envprobe.source_analysis import syntax

_STEP_VALUES = 5
_POSITIONS: dict[Ending, int] = {"termination": 2, "truncation": 3}


def first_use(step_site: Site, ending: Ending) -> Site:
    """The step's own line, unless that unpacks the flag into a name which a later line reads."""
    if step_site.file is None or step_site.line is None:
        return step_site
    around = syntax.find_enclosing_nodes(step_site)
    targets = [node.targets[0] for node in around if isinstance(node, ast.Assign)]
    unpacked = next((each.elts for each in targets if isinstance(each, ast.Tuple)), [])
    flag = unpacked[_POSITIONS[ending]] if len(unpacked) == _STEP_VALUES else None
    if not isinstance(flag, ast.Name):
        return step_site
    lines = [
        node.lineno
        for loop in syntax.find_enclosing_loops(step_site)
        for node in ast.walk(loop)
        if isinstance(node, ast.Name) and node.id == flag.id and isinstance(node.ctx, ast.Load)
    ]
    later = [line for line in lines if line > step_site.line]
    return Site(step_site.file, min(later, default=step_site.line))
