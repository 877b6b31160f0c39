"""Finds the flag, Hydra key or YAML key that each of a trainer's settings came from.

The option must have the setting's value. The line that gives the setting must also read that
option's name; where no line names the setting, as with `**config`, the two names must be the same.
"""

from __future__ import annotations

import ast
import contextlib
import functools
from collections.abc import Iterator
from pathlib import Path

from envprobe.model import bindings
from envprobe.model.messages import GivenOption
from envprobe.model.trace import LOOP, Setting, Trainer

_NEAREST_FIRST = ("flag", "hydra", "yaml")  # a flag's default may come from a file
_MOST_VARIABLES_FOLLOWED = 4


def add_to(trainer: Trainer, options: list[GivenOption]) -> None:
    """Fill in `typed_as`. A setting from a YAML file is cited there, and not in the script."""
    for key, setting in trainer.settings.items():
        has_value = any(each.value == setting.value for each in options)
        if not (has_value and _may_be_from_option(setting, trainer)):
            continue
        names = _names_behind(key.rpartition(".")[2], setting)
        fitting = [
            each for each in options if each.value == setting.value and each.path[-1] in names[-1:]
        ]
        fitting = [
            option for option in fitting if _is_in_used_section(option, options, names, trainer)
        ]
        fitting.sort(key=lambda each: (_NEAREST_FIRST.index(each.kind), -_fit(each, names)))
        if not fitting:
            continue
        setting.typed_as = fitting[0].typed_as
        if not setting.by_user and setting.value != setting.default:
            setting.source = "script"  # of a library, which has passed the option on
        in_files = [each for each in fitting if each.file]
        if in_files and fitting[0].kind != "flag":
            setting.file, setting.line = in_files[0].file, _line_in_yaml(in_files[0])


def _may_be_from_option(setting: Setting, trainer: Trainer) -> bool:
    if setting.typed_as or (setting.file or "").endswith((".yml", ".yaml")):
        return False  # its trainer's hooks know better
    if setting.source == "default":
        return trainer.framework == LOOP or setting.value != setting.default
    return setting.source in ("script", "argument")


def _is_in_used_section(
    option: GivenOption, options: list[GivenOption], names: list[str], trainer: Trainer
) -> bool:
    """Return False if several sections of a file have the key, and no evidence selects this one."""
    in_file = [other for other in options if other.kind == "yaml" and other.file == option.file]
    rivals = [
        other
        for other in in_file
        if other.path != option.path
        and other.path[-1] == option.path[-1]
        and _fit(other, names) >= _fit(option, names)
    ]
    if option.kind != "yaml" or not rivals:
        return True
    own_count = _count_matching_settings(option.path[:-1], in_file, trainer)
    rival_counts = (_count_matching_settings(rival.path[:-1], in_file, trainer) for rival in rivals)
    return own_count > max(1, *rival_counts)  # one equal value may be a coincidence


def _count_matching_settings(
    section: list[str], options: list[GivenOption], trainer: Trainer
) -> int:
    """Return how many settings of `trainer` the `section` has, or 0 if any value differs."""
    matches = [
        option.value == trainer.settings[option.path[-1]].value
        for option in options
        if option.path[:-1] == section and option.path[-1] in trainer.settings
    ]
    return len(matches) if all(matches) else 0


def _fit(option: GivenOption, names: list[str]) -> int:
    """How much of its path the source has, as `config.train.steps` has of train.steps."""
    return sum(name in names for name in option.path)


def _names_behind(key: str, setting: Setting) -> list[str]:
    """The names that the setting's value was read by. Empty for one written out or computed."""
    tree = _syntax_tree(setting.file)
    expression = _value_at(tree, key, setting.line)
    if expression is None:
        return [key]
    for _ in range(_MOST_VARIABLES_FOLLOWED):
        assigned = _assigned_to(expression, tree)
        if len(assigned) != 1:
            break
        expression = assigned[0]
    return list(_names_read(expression))


def _syntax_tree(file: str | None) -> ast.Module:
    try:
        return _parsed(Path(file or "").read_bytes())
    except (OSError, SyntaxError, ValueError):
        return _parsed(b"")


@functools.lru_cache(maxsize=32)  # `run` asks again for each snapshot
def _parsed(source: bytes) -> ast.Module:
    return ast.parse(source)


@functools.lru_cache(maxsize=1024)
def _value_at(tree: ast.Module, key: str, line: int | None) -> ast.expr | None:
    """What the line gives the key. None where it only declares an option's default."""
    for node in ast.walk(tree):
        is_default = isinstance(node, (ast.Call, ast.AnnAssign, ast.arguments))
        for name, value in bindings.names_given(node):
            if name == key and value.lineno == line:
                return None if is_default and isinstance(value, ast.Constant) else value
    return None


def _assigned_to(variable: ast.expr, tree: ast.Module) -> list[ast.expr]:
    if not isinstance(variable, ast.Name):
        return []
    assignments = (node for node in ast.walk(tree) if isinstance(node, ast.Assign))
    return [each.value for each in assignments if ast.unparse(each.targets[0]) == variable.id]


def _names_read(expression: ast.expr) -> Iterator[str]:
    match expression:
        case ast.Name(id=name):
            yield name
        case (
            ast.Attribute(value=owner, attr=name)
            | ast.Subscript(value=owner, slice=ast.Constant(value=str(name)))
            | ast.Call(ast.Attribute(value=owner, attr="get"), [ast.Constant(value=str(name)), *_])
        ):
            yield from _names_read(owner)
            yield name
        case ast.Call(ast.Name(id="int" | "float" | "str"), [inner]):
            yield from _names_read(inner)


def _line_in_yaml(option: GivenOption) -> int | None:
    import yaml

    with contextlib.suppress(OSError, yaml.YAMLError):
        node = yaml.compose(Path(option.file or "").read_bytes(), yaml.SafeLoader)
        for name in option.path:
            if not isinstance(node, yaml.MappingNode):
                return None
            node = next((value for key, value in node.value if key.value == name), None)
        return None if node is None else int(node.start_mark.line) + 1
    return None
