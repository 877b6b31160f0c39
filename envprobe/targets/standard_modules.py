"""Lets a user's module have the name of a standard one, as it can under plain Python.

envprobe has imported json.py, token.py and others before the user's code starts. Where the user has
a module of such a name, the standard one is taken out of `sys.modules` and kept here. It is put
back for the length of each of envprobe's own imports.
"""

from __future__ import annotations

import builtins
import contextlib
import functools
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

# Tells a worker, which gets the script's path only after its own start.
_NAMES_VARIABLE = "ENVPROBE_USERS_MODULES"

_imported_by_python: set[str] = set()  # no file of the user's can take these names
_start_up_path: list[str] = []
_users_names: set[str] = set()
_standard: dict[str, ModuleType] = {}  # the standard modules of those names, with their submodules
_lock = threading.RLock()


def start(imported_by_python: Iterable[str]) -> None:
    """Call this in each new process, once envprobe is loaded and before any user code."""
    _imported_by_python.update(imported_by_python)
    _start_up_path[:] = sys.path
    _give_up(os.environ.get(_NAMES_VARIABLE, "").split())
    program = sys.argv[0] if sys.argv else ""
    if not getattr(sys.flags, "safe_path", False):
        has_file = os.path.isfile(program)
        make_way_for(os.path.dirname(os.path.realpath(program)) if has_file else os.curdir)


def make_way_for(folder: str, own_name: str | None = None) -> None:
    """Let the modules in a folder at the front of the path be imported, whatever their names.

    `own_name` is that of the file being run, which libraries are not to import by mistake.
    """
    try:
        stems = {name.partition(".")[0] for name in os.listdir(folder)}
    except OSError:
        return
    taken = {*_imported_by_python, *sys.builtin_module_names, own_name}
    candidates = (stems & sys.stdlib_module_names) - taken
    _give_up([name for name in candidates if _is_module_in(os.path.abspath(folder), name)])


def _is_module_in(folder: str, name: str) -> bool:
    """False for a mere folder of that name, which loses to the standard module."""
    spec = PathFinder.find_spec(name, [folder])
    return spec is not None and spec.origin is not None


def _give_up(names: Iterable[str]) -> None:
    new_names = set(names) - _users_names - _imported_by_python
    if not new_names:
        return
    if not _users_names:
        builtins.__import__ = functools.partial(_import, builtins.__import__)
    _users_names.update(new_names)
    _standard.update(_take_out(new_names))
    os.environ[_NAMES_VARIABLE] = " ".join(sorted(_users_names))


def _take_out(names: set[str]) -> dict[str, ModuleType]:
    found = [name for name in list(sys.modules) if name.partition(".")[0] in names]
    return {name: sys.modules.pop(name) for name in found}


def _import(
    original: Callable[..., ModuleType],
    /,
    name: str,
    globals: Mapping[str, object] | None = None,
    locals: Mapping[str, object] | None = None,
    fromlist: Sequence[str] | None = (),
    level: int = 0,
) -> ModuleType:
    """`__import__`, which shows the standard modules to envprobe's import statements."""
    importer = str((globals or {}).get("__name__"))
    is_statement = not isinstance(fromlist, list)  # C code passes a list, as pickle does
    if importer.startswith("envprobe.") and is_statement and not _is_ready(name, fromlist):
        with _standard_modules_in_place():
            return original(name, globals, locals, fromlist, level)
    return original(name, globals, locals, fromlist, level)


def _is_ready(name: str, fromlist: Sequence[str] | None) -> bool:
    """True if the import has nothing to load, and nothing to mistake."""
    if name not in sys.modules or name.partition(".")[0] in _users_names:
        return False
    return all(hasattr(sys.modules[name], each) for each in fromlist or ())


@contextlib.contextmanager
def _standard_modules_in_place() -> Iterator[None]:
    with _lock:
        if _FINDER in sys.meta_path:  # inside another such import
            yield
            return
        users = _take_out(_users_names)
        sys.modules.update(_standard)
        sys.meta_path.insert(0, _FINDER)
        try:
            yield
        finally:
            sys.meta_path.remove(_FINDER)
            _standard.update(_take_out(_users_names))
            sys.modules.update(users)


class _StandardFinder:
    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        return PathFinder.find_spec(name, _start_up_path) if name in _users_names else None


_FINDER = _StandardFinder()
