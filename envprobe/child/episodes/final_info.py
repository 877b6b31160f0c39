"""Finds a loop that logs episodes from `infos["final_info"]`, as it could before Gymnasium 1.0."""

from __future__ import annotations

import ast

from envprobe.model.episode_notes import EpisodeLog
from envprobe.model.paths import Site
from envprobe.recording import log_entries
from envprobe.source_analysis import syntax


def report_in_loop(step: Site) -> None:
    """`step` steps a vector env with next-step autoreset, which gives no such key."""
    for loop in syntax.find_enclosing_loops(step)[-1:]:
        for node in ast.walk(loop):
            match node:
                case ast.If(
                    ast.Compare(ast.Constant("final_info"), [ast.In()], [infos]), orelse=[]
                ):
                    new_readers = map(ast.unparse, syntax.find_key_owners(loop, "episode"))
                    is_logged = any(syntax.find_key_owners(node, "episode"))
                    if is_logged and ast.unparse(infos) not in new_readers:
                        log_entries.announce(EpisodeLog("final_info", "", step.file, node.lineno))
