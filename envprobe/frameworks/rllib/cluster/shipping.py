"""Sends the user's own code to nodes that do not have it."""

from __future__ import annotations

import ast
import importlib.util
import os
import re
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from envprobe.model import paths

_PACKAGE = "envprobe_user_code"
_ENTRY_POINT = re.compile(r"(?P<package>\w+)[\w.]*:[\w.-]+")  # such as "envs.maze:Maze"


class _SourceFile(NamedTuple):
    path: Path
    import_path: Path  # relative to the folder from which it is imported


def pickle_by_value() -> None:
    """Make the user's classes travel whole, so that no node runs their files, which may train."""
    import ray.cloudpickle

    for name in _loaded_user_modules():
        if name != "__main__":
            ray.cloudpickle.register_pickle_by_value(sys.modules[name])


def pack(folder: str) -> str:
    """Copy the user's modules that the loaded ones refer to into a package, and return its path.

    They are for the imports that have yet to run, such as those inside functions.
    """
    package = Path(folder, _PACKAGE)
    package.mkdir(exist_ok=True)
    (package / "__init__.py").touch()
    unread = list(_loaded_user_modules().values())
    packed: set[str] = set()
    while unread:
        for name in set(_top_level_names_in(unread.pop())) - packed:
            packed.add(name)
            for source in _user_files_of(name):
                copy = package / source.import_path
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source.path, copy)
                unread.append(source.path)
    return str(package)


def add_shipped_code_to_path() -> None:
    """On a node, make the packed modules importable. What is installed there comes first."""
    if spec := importlib.util.find_spec(_PACKAGE):
        sys.path += spec.submodule_search_locations or ()


def _loaded_user_modules() -> dict[str, Path]:
    """The file of each, by the module's name."""
    loaded = {}
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if not (isinstance(file, str) and os.path.isabs(file) and paths.is_user_file(file)):
            continue
        if name == module.__name__:  # not an alias
            loaded[name] = Path(file)
    return loaded


def _top_level_names_in(file: Path) -> Iterator[str]:
    """The top-level modules that the file imports, or names in an entry point."""
    try:
        tree = ast.parse(file.read_bytes())
    except (OSError, SyntaxError, ValueError):
        return
    for node in ast.walk(tree):
        match node:
            case ast.Import(names=aliases):
                yield from (alias.name.partition(".")[0] for alias in aliases)
            case ast.ImportFrom(module=str(module), level=0):
                yield module.partition(".")[0]
            case ast.Constant(value=str(text)) if entry_point := _ENTRY_POINT.fullmatch(text):
                yield entry_point["package"]


def _user_files_of(name: str) -> Iterator[_SourceFile]:
    """The Python files of a top-level module or package, if it is the user's."""
    for location in _locations_of(name):
        # With a separator at its end, a folder is judged as the files inside it are.
        if not (location.is_absolute() and paths.is_user_file(os.path.join(location, ""))):
            continue
        files = location.rglob("*.py") if location.is_dir() else [location]
        for file in files:
            if file.suffix == ".py" and paths.is_user_file(str(file)):
                yield _SourceFile(file, file.relative_to(location.parent))


def _locations_of(name: str) -> list[Path]:
    """The folders of a package, or the file of a module."""
    try:
        spec = importlib.util.find_spec(name)
    except (ImportError, ValueError):
        return []
    if spec is None:
        return []
    return [Path(each) for each in spec.submodule_search_locations or [spec.origin or ""]]
