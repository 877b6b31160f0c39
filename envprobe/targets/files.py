"""Runs the user's Python files: a script as Python itself would, and an env file more leniently."""

from __future__ import annotations

import atexit
import builtins
import importlib.util
import os
import sys
from collections.abc import Sequence
from importlib.machinery import PathFinder, SourceFileLoader
from types import ModuleType

from envprobe.model.errors import missing_module
from envprobe.targets import standard_modules

_loaded: dict[str, ModuleType] = {}
atexit.register(_loaded.clear)  # or the script's objects would be finalised after sys.stdout


def run_script(path: str, arguments: Sequence[str]) -> ModuleType:
    """Run the file with the arguments, the path and the `__main__` that `python` would give it."""
    _set_arguments(path, arguments)
    if not getattr(sys.flags, "safe_path", False):  # PYTHONSAFEPATH
        _put_first(os.path.dirname(os.path.realpath(path)), path)
    return _execute(path, "__main__", package=None)


def run_module(name: str, arguments: Sequence[str]) -> ModuleType:
    """Run a module as `python -m` would, once the working folder is first on the path."""
    from importlib.abc import InspectLoader

    sys.argv, sys.orig_argv = ["-m", *arguments], [sys.orig_argv[0], "-m", name, *arguments]
    spec = importlib.util.find_spec(name)
    if spec is not None and spec.submodule_search_locations is not None:
        spec = importlib.util.find_spec(f"{name}.__main__")
    if spec is None or not isinstance(spec.loader, InspectLoader):
        raise missing_module(name)
    # Not runpy's, which puts the old __main__ back while the program's threads may still run.
    module = importlib.util.module_from_spec(spec)
    vars(module).update(__name__="__main__", __builtins__=builtins)
    sys.argv[0] = spec.origin or name
    sys.modules["__main__"] = _loaded[os.path.abspath(sys.argv[0])] = module
    exec(spec.loader.get_code(spec.name) or "", vars(module))
    return module


def run_env_file(path: str, arguments: Sequence[str], as_main: bool) -> ModuleType:
    """Run a file that may also import from its package and from the working folder."""
    _set_arguments(path, arguments)
    if not as_main:
        return import_file(path)
    _put_first(os.path.dirname(os.path.abspath(path)), path)
    widen_path(path)
    return _execute(path, "__main__", _package_of(path))


def import_file(path: str) -> ModuleType:
    """The file's module. The file is run only if it has not been, as a script or by an import."""
    path = os.path.abspath(path)
    if path in _loaded:
        return _loaded[path]
    name = _module_name(path)
    if name in sys.modules:
        if getattr(sys.modules[name], "__file__", None) == path:
            return sys.modules[name]
        name += "_"  # another module has the name, as with a file random.py
    package = _package_of(path)
    if package is None and sys.modules["__main__"] not in _loaded.values():
        _put_first(os.path.dirname(path), path)
    widen_path(path)
    return _execute(path, name, package)


def put_working_folder_first() -> None:
    """Give the path the start that it has under `python -m`."""
    _put_first(os.getcwd(), None)


def widen_path(path: str) -> None:
    """Add the folders that an env file can import from, at the end of the path."""
    sys.path += _missing_folders(path)


def needs_wider_path(path: str, error: ImportError) -> bool:
    """True if an import that failed in the file as a script would work in it as an env file."""
    if error.name is None:
        return "relative import" in str(error) and _package_of(path) is not None
    is_missing = isinstance(error, ModuleNotFoundError)
    return is_missing and PathFinder.find_spec(error.name, _missing_folders(path)) is not None


def _missing_folders(path: str) -> list[str]:
    folders = (os.getcwd(), _package_root(path), os.path.dirname(os.path.abspath(path)))
    return [folder for folder in dict.fromkeys(folders) if folder not in sys.path]


def _set_arguments(path: str, arguments: Sequence[str]) -> None:
    sys.argv = [path, *arguments]
    sys.orig_argv = [sys.orig_argv[0], *sys.argv]


def _put_first(folder: str, file: str | None) -> None:
    sys.path.insert(0, folder)
    own_name = os.path.basename(file).partition(".")[0] if file else None
    standard_modules.make_way_for(folder, own_name)


def _package_root(path: str) -> str:
    """The folder from which the file can be imported: the first above all of its packages."""
    folder = os.path.dirname(os.path.abspath(path))
    while os.path.isfile(os.path.join(folder, "__init__.py")) and folder != os.path.dirname(folder):
        folder = os.path.dirname(folder)
    return folder


def _module_name(path: str) -> str:
    relative = os.path.relpath(os.path.splitext(path)[0], _package_root(path))
    return relative.replace(".", "_").replace(os.sep, ".")


def _package_of(path: str) -> str | None:
    return _module_name(path).rpartition(".")[0] or None


def _execute(path: str, name: str, package: str | None) -> ModuleType:
    """`package` lets a file inside one use relative imports."""
    file = os.path.join(os.getcwd(), path)  # as Python spells it, with any "./" left in
    path = os.path.abspath(path)
    module, loader = ModuleType(name), SourceFileLoader(name, file)
    if name == "__main__" and sys.version_info < (3, 14):
        module.__annotations__ = {}
    vars(module).update(
        __package__=package,
        __loader__=loader,
        __builtins__=builtins,
        __file__=file,
        __cached__=None,
    )
    code = compile(loader.get_data(file), path, "exec", dont_inherit=True)
    sys.modules[name] = _loaded[path] = module
    exec(code, vars(module))
    return module
