"""Finds the source of a target of any form, and checks that it can be run. Nothing is imported."""

from __future__ import annotations

import dataclasses
import importlib.util
import os
import re
import sys
from importlib.machinery import ModuleSpec, PathFinder

from envprobe.config import scan
from envprobe.model import notebook
from envprobe.model.errors import EnvprobeError, missing_module
from envprobe.model.job import SourceFacts
from envprobe.model.target import Target

_UNSEEN_TRAINING = SourceFacts(names_trainer=True)
_MAGIC = re.compile(r"^(\s*)[%!].*", re.MULTILINE)


def facts_of(target: Target) -> SourceFacts:
    """What the target's source shows. Raises EnvprobeError if there is none to run."""
    if target.program:
        return _UNSEEN_TRAINING
    if target.notebook:
        return _of_notebook(target.notebook)
    if target.main_module is not None:
        return _of_file(_main_spec(target.main_module).origin) or _UNSEEN_TRAINING
    path = target.path
    if target.module and (spec := _find_spec(target.module)):
        path = spec.origin
    facts = scan.scan_file(target.path) if target.path else _of_file(path)
    if path and facts and target.name and scan.is_entry_point(path, target.name):
        return dataclasses.replace(facts, is_entry_point=True)
    return facts if facts and target.path else SourceFacts()


def _of_file(path: str | None) -> SourceFacts | None:
    return scan.scan_file(path) if path and path.endswith(".py") else None


def _of_notebook(path: str) -> SourceFacts:
    source = "\n".join(notebook.code_cells(path).values())
    if importlib.util.find_spec("IPython") is None:
        raise EnvprobeError(
            f"{path} is a notebook, which takes IPython. Run `pip install ipython`."
        )
    return scan.scan_source(_MAGIC.sub(r"\1pass", source), path)


def _main_spec(name: str) -> ModuleSpec:
    if name.endswith(".py") or os.sep in name:
        raise EnvprobeError(f"-m takes a module, and {name} is a file's name. Give it without -m.")
    spec = _find_spec(name)
    if spec is None:
        raise missing_module(name)
    if spec.submodule_search_locations is not None:
        spec = _find_spec(f"{name}.__main__")
    if spec is None:
        raise EnvprobeError(
            f"{name} is a package with no __main__.py. Name a module in it, as -m {name}.train."
        )
    return spec


def _find_spec(name: str) -> ModuleSpec | None:
    """As under `python -m`. importlib's own would import the packages above the module."""
    top, *inner = parts = name.split(".")
    if not all(parts):
        return None
    spec = PathFinder.find_spec(top, [os.getcwd(), *sys.path]) or importlib.util.find_spec(top)
    for part in inner:
        if spec is None or spec.submodule_search_locations is None:
            return None
        spec = PathFinder.find_spec(part, list(spec.submodule_search_locations))
    return spec
