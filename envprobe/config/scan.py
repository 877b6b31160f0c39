"""Reads the target's source for signs of a trainer and of an env, without running it."""

from __future__ import annotations

import ast
import contextlib
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from envprobe.frameworks import FRAMEWORKS
from envprobe.model.errors import EnvprobeError
from envprobe.model.job import SourceFacts
from envprobe.source_analysis import syntax
from envprobe.source_analysis.unrelated_work import REGISTRATION_FUNCTIONS

_USUAL_TRAINING_CALLS = ("train", "learn", "fit")
_USUAL_ENTRY_POINTS = ("main", "cli", "app", "train", "run")
_MOST_IMPORTED_FILES = 100
_ENV_BASE = re.compile(r"(Env|Environment|Wrapper)\b")
_ENV_FACTORY = re.compile(r"(^|_)(env|environment)($|_)|^make$")
_UNPARSABLE = (SyntaxError, ValueError, RecursionError)


def scan_file(path: str) -> SourceFacts:
    """Look through the file's imports and calls for a trainer."""
    try:
        return scan_source(Path(path).read_bytes(), path)
    except OSError as error:
        raise EnvprobeError(f"Cannot read {path}: {error.strerror}.") from None


def scan_source(source: str | bytes, path: str) -> SourceFacts:
    """The same for Python source that stands in the file at `path`."""
    try:
        tree = ast.parse(source)
    except _UNPARSABLE:
        return SourceFacts()  # running it gives Python's own message
    modules, calls = _imported_modules(tree), _calls_outside_envs(tree)
    defines_env = _calls_any(calls, REGISTRATION_FUNCTIONS) or any(map(_is_env, ast.walk(tree)))
    calls_trainer = _calls_known_trainer(modules, calls)
    own_functions = {node.name for node in tree.body if isinstance(node, ast.FunctionDef)}
    other_calls = [call for call in calls if call not in own_functions]
    if not calls_trainer and _calls_any(other_calls, _USUAL_TRAINING_CALLS):
        # Beside an env, such a name may as well be a scaler's or a network's.
        calls_trainer = not defines_env or _reaches_known_trainer(Path(path), modules, calls)
    only_defines = not calls_trainer and all(map(_only_defines, tree.body))
    has_class = any(isinstance(node, ast.ClassDef) for node in tree.body)
    holds_env = any(map(_may_assign_env, tree.body)) and not _calls_any(calls, ["step"])
    has_env = defines_env or has_class or holds_env
    used = [each.name for each in FRAMEWORKS if _imports_any(modules, each.script_imports)]
    return SourceFacts(
        has_main_guard=any(map(syntax.is_main_guard, ast.walk(tree))),
        names_trainer=calls_trainer or _imports_trainer(modules),
        framework=used[0] if used else None,
        only_defines=only_defines,
        may_be_env_file=only_defines or (has_env and not calls_trainer),
    )


def is_entry_point(path: str, name: str) -> bool:
    """True if the file's function of this name is a program's start, and so no env's factory."""
    try:
        tree = ast.parse(Path(path).read_bytes())
    except (OSError, *_UNPARSABLE):
        return False
    functions = {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef)}
    function = functions.get(name)
    if function is None:
        return name in _USUAL_ENTRY_POINTS  # it is imported, or made by a library such as Typer
    if _is_env(function):
        return False
    calls = _calls_outside_envs(ast.Module(function.body, []))
    results = [node.value for node in ast.walk(function) if isinstance(node, ast.Return)]
    returns_no_env = all(each is None or isinstance(each, ast.Constant) for each in results)
    needs_arguments = len(function.args.args) > len(function.args.defaults)
    if needs_arguments and not function.decorator_list:  # Hydra's and Click's supply them
        return False
    is_named_so = name in _USUAL_ENTRY_POINTS
    return returns_no_env or is_named_so or _calls_known_trainer(_imported_modules(tree), calls)


def _imports_trainer(modules: list[str]) -> bool:
    return any(_imports_any(modules, each.training_imports) for each in FRAMEWORKS)


def _calls_known_trainer(modules: list[str], calls: list[str]) -> bool:
    return any(
        _imports_any(modules, each.script_imports) and _calls_any(calls, each.training_calls)
        for each in FRAMEWORKS
    )


def _reaches_known_trainer(path: Path, modules: list[str], calls: list[str]) -> bool:
    """True if the file shows a trainer together with the user's files that it imports."""
    for tree in _imported_files(path, modules):
        modules = [*modules, *_imported_modules(tree)]
        calls = [*calls, *_calls_outside_envs(tree)]
    return _imports_trainer(modules) or _calls_known_trainer(modules, calls)


def _imported_files(path: Path, modules: list[str]) -> Iterator[ast.Module]:
    """The user's files that these imports lead to, directly or through one another."""
    unread = [(path.parent, module) for module in modules]
    seen: set[Path] = set()
    while unread and len(seen) < _MOST_IMPORTED_FILES:
        importing_folder, module = unread.pop()
        for file in _files_of(module, {importing_folder, path.parent, Path()}) - seen:
            with contextlib.suppress(OSError, *_UNPARSABLE):
                tree = ast.parse(file.read_bytes())
                seen.add(file)
                unread += [(file.parent, each) for each in _imported_modules(tree)]
                yield tree


def _files_of(module: str, folders: Iterable[Path]) -> set[Path]:
    """Where the module's source may be."""
    stem = module.replace(".", "/")
    return {folder / name for folder in folders for name in (f"{stem}.py", f"{stem}/__init__.py")}


def _imported_modules(tree: ast.Module) -> list[str]:
    """The modules that are imported. After `from a import b`, a.b may be one too."""
    modules = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            package = [node.module] if node.module else []
            modules += package + [".".join([*package, alias.name]) for alias in node.names]
    return modules


def _calls_outside_envs(tree: ast.Module) -> list[str]:
    """The names of what is called, except by an env class, whose calls start no trainer."""
    calls = []
    unread: list[ast.AST] = [tree]
    while unread:
        node = unread.pop()
        if isinstance(node, ast.Call):
            calls.append(_dotted_name(node.func))
        if not (isinstance(node, ast.ClassDef) and _is_env(node)):
            unread += ast.iter_child_nodes(node)
    return calls


def _is_env(node: ast.AST) -> bool:
    """True for the definition of what looks like an env class or an env factory."""
    if isinstance(node, ast.FunctionDef):
        return bool(_ENV_FACTORY.search(node.name))
    if not isinstance(node, ast.ClassDef):
        return False
    methods = {each.name for each in node.body if isinstance(each, ast.FunctionDef)}
    has_env_base = any(_ENV_BASE.search(ast.unparse(base)) for base in node.bases)
    env_methods = methods & {"reset", "step"}
    return has_env_base or len(env_methods) == 2 or bool(node.bases and env_methods)


def _may_assign_env(node: ast.AST) -> bool:
    """True for an assignment of a call's result, such as `env = TimeLimit(Maze(), 50)`."""
    return isinstance(node, ast.Assign) and isinstance(node.value, ast.Call)


def _only_defines(node: ast.AST) -> bool:
    """False for a statement that may set a program going."""
    if isinstance(node, ast.Expr):
        calls = [_dotted_name(node.value.func)] if isinstance(node.value, ast.Call) else []
        return isinstance(node.value, ast.Constant) or _calls_any(calls, REGISTRATION_FUNCTIONS)
    if isinstance(node, (ast.If, ast.Try, ast.ExceptHandler)):
        return not syntax.is_main_guard(node) and all(
            map(_only_defines, ast.iter_child_nodes(node))
        )
    return not isinstance(node, (ast.For, ast.While, ast.With, ast.Match, ast.Raise))


def _dotted_name(node: ast.expr) -> str:
    """The name of what is called, as in "model.learn". A part that is not a name is left empty."""
    if isinstance(node, ast.Attribute):
        return f"{_dotted_name(node.value)}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def _imports_any(modules: list[str], packages: Sequence[str]) -> bool:
    """True if a module is one of the packages, or lies inside one."""
    return any(
        module == package or module.startswith(f"{package}.")
        for module in modules
        for package in packages
    )


def _calls_any(calls: list[str], names: Sequence[str]) -> bool:
    """True if a call is of one of the names, by itself or as an attribute."""
    return any(call == name or call.endswith(f".{name}") for call in calls for name in names)
