"""Reads [tool.envprobe] in pyproject.toml: the targets that a bare `envprobe check` runs."""

from __future__ import annotations

import dataclasses
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from envprobe.config.documents import read_document
from envprobe.config.gate import make_gate, merge_gates
from envprobe.config.options import Options
from envprobe.model.config_form import SettingsTable
from envprobe.model.errors import EnvprobeError, did_you_mean
from envprobe.model.trace import Gate


class _ValueType(NamedTuple):
    description: str  # for messages
    types: tuple[type, ...]


_TEXT = _ValueType("text", (str,))
_TEXTS = _ValueType("a list of texts", (list,))
_COUNT = _ValueType("a whole number", (int,))
_NUMBER = _ValueType("a number", (int, float))
_SWITCH = _ValueType("true or false", (bool,))
_TABLE = _ValueType("a table", (dict,))

_KEY_TYPES = {
    "target": _TEXT,
    "script_args": _TEXTS,
    "algo": _TEXT,
    "framework": _TEXT,
    "config": _TEXT,
    "set": _TABLE,
    "env_config": _TABLE,
    "num_envs": _COUNT,
    "env_idx": _COUNT,
    "seed": _COUNT,
    "iterations": _COUNT,
    "max_steps": _COUNT,
    "timeout": _NUMBER,
    "no_learn": _SWITCH,
    "confirm": _SWITCH,
    "audit": _SWITCH,
    "allow_external": _SWITCH,
    "strict": _SWITCH,
}
_GATE_LIST_KEYS = ("expect", "select", "ignore")  # `make_gate` checks their types
_KEYS = (*_KEY_TYPES, *_GATE_LIST_KEYS)


@dataclass
class Entry:
    """One target to check, and what it must meet."""

    options: Options = field(default_factory=Options)
    gate: Gate = field(default_factory=lambda: Gate(check=True))


@dataclass
class _Project:
    defaults: Entry = field(default_factory=Entry)
    entries: list[Entry] = field(default_factory=list)  # each already merged with the defaults


def entries_for(targets: list[str], asked: Entry) -> list[Entry]:
    """What `check` runs, given the command's targets and its options in `asked`."""
    project = _find_project()
    if targets:
        entries = [entry for target in targets for entry in _entries_of_target(project, target)]
    elif asked.options.config is not None:  # the config file names the env
        entries = [project.defaults]
    else:
        entries = project.entries
    if not entries:
        raise EnvprobeError(
            "No target. Give an env file, a training script or a Gymnasium id, as in `envprobe "
            'check my_env.py`, or put targets = ["my_env.py"] under [tool.envprobe] in '
            "pyproject.toml."
        )
    return [_merge(entry, asked) for entry in entries]


def _entries_of_target(project: _Project, target: str) -> list[Entry]:
    """A target that the project lists keeps the settings that it has there."""
    listed = [entry for entry in project.entries if _is_same_target(entry.options.target, target)]
    if listed:
        return listed
    options = dataclasses.replace(project.defaults.options, target=target)
    return [Entry(options, project.defaults.gate)]


def _is_same_target(listed: str | None, given: str) -> bool:
    return listed is not None and os.path.abspath(listed) == os.path.abspath(given)


def _find_project() -> _Project:
    """Read the nearest pyproject.toml, in the working folder or above it."""
    for folder in (Path.cwd(), *Path.cwd().parents):
        path = folder / "pyproject.toml"
        if os.path.isfile(path):
            return _read_project(os.path.relpath(path))
    return _Project()


def _read_project(path: str) -> _Project:
    tools = read_document(path, parse_toml_float=float).data.get("tool")
    if not isinstance(tools, dict) or "envprobe" not in tools:
        return _Project()
    table = tools["envprobe"]
    if not isinstance(table, dict):
        raise EnvprobeError(f"{path}: tool.envprobe must be a table. Write [tool.envprobe].")
    targets = table.pop("targets", [])
    if "target" in table or not isinstance(targets, list):
        raise EnvprobeError(
            f'{path}: list the targets as targets = ["my_env.py"], or give each one a '
            "[[tool.envprobe.targets]] table."
        )

    project = _Project(defaults=_read_entry(table, path, f"{path}, [tool.envprobe]: "))
    for number, target in enumerate(targets, 1):
        prefix = f"{path}, target {number} of [tool.envprobe]: "
        target_table = {"target": target} if isinstance(target, str) else target
        if not isinstance(target_table, dict) or {"target", "config"}.isdisjoint(target_table):
            raise EnvprobeError(f'{prefix}it names no target. Add target = "my_env.py".')
        project.entries.append(_merge(project.defaults, _read_entry(target_table, path, prefix)))
    return project


def _read_entry(table: SettingsTable, path: str, prefix: str) -> Entry:
    """Read one table of the file at `path`. Each message about it starts with `prefix`."""
    given = {key.replace("-", "_"): value for key, value in table.items()}
    for key, value in given.items():
        _check_key(key, value, prefix)
    gate = make_gate(given, prefix)

    fields = {key: value for key, value in given.items() if key not in (*_GATE_LIST_KEYS, "strict")}
    fields["settings"] = fields.pop("set", {})
    for key in ("target", "config"):
        if key in fields:
            fields[key] = _resolve_path(fields[key], os.path.dirname(path))
    return Entry(Options(**fields), gate)


def _check_key(key: str, value: object, prefix: str) -> None:
    if key not in _KEYS:
        hint = did_you_mean(key, [*_KEYS, "targets"]) or f" Use {', '.join(sorted(_KEYS))}."
        raise EnvprobeError(f"{prefix}there is no key {key}.{hint}")
    if key in _GATE_LIST_KEYS:
        return
    expected = _KEY_TYPES[key]
    has_wrong_item = isinstance(value, list) and not all(isinstance(item, str) for item in value)
    if type(value) not in expected.types or has_wrong_item:  # isinstance takes a bool for an int
        raise EnvprobeError(f"{prefix}{key} is {value!r}, but must be {expected.description}.")


def _resolve_path(target: str, folder: str) -> str:
    """Take a path as relative to `folder`. An env id or a module's name is left as it is."""
    file = target
    if ".py:" in target:
        file, _, _ = target.rpartition(":")
    name_suffix = target.removeprefix(file)  # as in ":MyEnv"
    resolved = os.path.join(folder, file)
    if os.path.exists(resolved) or file.endswith(".py"):
        return os.path.normpath(resolved) + name_suffix
    return target


def _merge(base: Entry, override: Entry) -> Entry:
    options = _merge_options(base.options, override.options)
    return Entry(options, merge_gates(base.gate, override.gate))


def _merge_options(base: Options, override: Options) -> Options:
    """What `override` gives wins. Settings and env configs are merged key by key."""
    defaults = Options()
    given = {
        name: value
        for name, value in vars(override).items()
        if value is not getattr(defaults, name) and value not in ((), [], {})
    }
    merged = dataclasses.replace(base, **given)
    if base.settings and override.settings:
        merged.settings = base.settings_table() | override.settings_table()
    if base.env_config and override.env_config:
        merged.env_config = base.env_config_table() | override.env_config_table()
    return merged
