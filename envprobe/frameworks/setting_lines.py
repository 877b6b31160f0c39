"""Finds the line that gave a setting its value, where no hook can see that happen.

Such are the items of a dict, the attributes of a config class and the keys of a YAML file.
"""

from __future__ import annotations

import ast
import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

from envprobe.frameworks.hooking import Original
from envprobe.model import bindings, paths
from envprobe.model.paths import Site
from envprobe.recording import callers, imports
from envprobe.source_analysis import syntax

_yaml_files: dict[str, None] = {}  # in the order in which they were read


def watch_yaml() -> None:
    """From now on, note the user's files that PyYAML reads."""
    imports.after_import("yaml", _hook_yaml)


def of_literal(key: str, value: object) -> Site | None:
    """The line that writes this very value for the key. None if there is none, or no telling."""
    sites = [site for site, given in _bindings_of(key) if _is_literal(given, value)]
    in_yaml = list(_yaml_lines(key, value))
    return _nearest_on_stack(sites) or _only(in_yaml or sites)


def of_expression(key: str) -> Site | None:
    """The line that gives the key a computed value, as `{"steps": args.steps}` does."""
    sites = [site for site, given in _bindings_of(key) if not isinstance(given, ast.Constant)]
    return _nearest_on_stack(sites) or _only(sites)


def of_attribute(owner: object, name: str) -> Site | None:
    """The only line, in the user's classes of this object, that assigns to `self.name`."""
    sites = []
    for cls in type(owner).__mro__:
        file = getattr(sys.modules.get(cls.__module__), "__file__", None)
        if file is None or not paths.is_user_file(file):
            continue
        sites += [
            Site(file, node.lineno)
            for definition in ast.walk(syntax.parse_file(file))
            if isinstance(definition, ast.ClassDef) and definition.name == cls.__name__
            for method in definition.body
            for node, attribute in syntax.map_instance_attributes(method).items()
            if attribute == name and isinstance(node.ctx, ast.Store)
        ]
    return _only(sites)


def _hook_yaml(yaml: ModuleType) -> None:
    imports.replace(yaml, "load", _load_yaml)  # safe_load and full_load call it


def _load_yaml(load: Original, /, *args: object, **kwargs: object) -> object:
    name = getattr(args[0] if args else kwargs.get("stream"), "name", None)
    if isinstance(name, str) and paths.is_user_file(file := os.path.abspath(name)):
        _yaml_files[file] = None
    return load(*args, **kwargs)


def _yaml_lines(key: str, value: object) -> Iterator[Site]:
    for file in filter(os.path.isfile, _yaml_files):
        yaml = sys.modules["yaml"]
        with contextlib.suppress(OSError, yaml.YAMLError):
            tokens = list(yaml.scan(Path(file).read_bytes()))
            for name, separator, scalar in zip(tokens, tokens[1:], tokens[2:], strict=False):
                written = (getattr(name, "value", None), getattr(scalar, "value", None))
                if isinstance(separator, yaml.ValueToken) and written == (key, str(value)):
                    yield Site(file, name.start_mark.line + 1)


def _bindings_of(key: str) -> Iterator[tuple[Site, ast.expr]]:
    """Each place in the user's loaded files that gives the name a value, with that value."""
    for file in syntax.find_files_containing(key, key.replace("_", "-")):
        for node in ast.walk(syntax.parse_file(file)):
            for name, given in bindings.names_given(node):
                if name == key:
                    yield Site(file, given.lineno), given


def _is_literal(given: ast.expr, value: object) -> bool:
    return isinstance(given, ast.Constant) and given.value == value


def _nearest_on_stack(sites: list[Site]) -> Site | None:
    """In the innermost running file that has any of the sites, the nearest above its call."""
    for frame in callers.frames_from(sys._getframe()):
        file = frame.f_code.co_filename
        if lines := sorted(site.line for site in sites if site.file == file and site.line):
            above = [line for line in lines if line <= frame.f_lineno]
            return Site(file, above[-1] if above else lines[0])
    return None


def _only(sites: list[Site]) -> Site | None:
    return sites[0] if len(set(sites)) == 1 else None
