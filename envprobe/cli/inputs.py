"""Finds the files that a command reads, so that `-o` and `--save` never replace one."""

from __future__ import annotations

import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator
from importlib.machinery import PathFinder
from pathlib import Path
from typing import TYPE_CHECKING

from envprobe.cli.options import run_options
from envprobe.config import project
from envprobe.config.files import read_config_file
from envprobe.config.options import Options
from envprobe.config.size import children
from envprobe.model.errors import EnvprobeError
from envprobe.model.target import MODULE_FLAG
from envprobe.storage import atomic

if TYPE_CHECKING:
    import typer

# What surrounds a path in an argument: --data=a.csv, [a.csv,b.csv], @args.txt, env.py:Name.
_ARGUMENT_DELIMITER = re.compile(r"""[\s=,:@"'()[\]{}]+""")


def reject_input_as_output(flag: str, output_path: str, input_paths: Iterable[str]) -> None:
    """Raise EnvprobeError if `output_path`, the value of `flag`, is one of `input_paths`."""
    if atomic.is_device_or_pipe(output_path):  # it is appended to, and never replaced
        return
    for input_path in input_paths:
        if is_same_file(output_path, input_path):
            raise EnvprobeError(
                f"{flag} {output_path} would overwrite {input_path}, which is an input of this "
                f"command. Give {flag} another path."
            )


def is_same_file(left: str, right: str) -> bool:
    """Return whether two paths, which need not exist, are equal or are links to one file."""
    if os.path.exists(left) and os.path.exists(right):
        return os.path.samefile(left, right)
    return os.path.realpath(left) == os.path.realpath(right)


def find_input_paths(context: typer.Context) -> list[str]:
    """Return the paths that the `trace`, `check` or `run` command of `context` may read."""
    options = run_options(context)
    all_options = [options]
    if context.command.name == "check":
        targets = [options.target] if options.target else context.params["targets"] or []
        entries = project.entries_for(list(targets), project.Entry(options))
        all_options = [entry.options for entry in entries]
    directories = (Path.cwd(), *Path.cwd().parents)
    candidates = ["/dev/stdin", *(str(directory / "pyproject.toml") for directory in directories)]
    script_paths = []
    for options in all_options:
        for value in _iterate_option_strings(options):
            candidates += _expand_to_paths(value)
        for argument in options.script_args:  # the script may also create these files
            script_paths += [argument, argument.partition("=")[2]]
    return [*filter(os.path.isfile, dict.fromkeys(candidates)), *filter(None, script_paths)]


def _iterate_option_strings(options: Options) -> Iterator[str]:
    """Yield each string in `options`, and in its config file, that may name a file or a module."""
    yield from _iterate_strings([options.target, options.config, list(options.script_args)])
    try:
        yield from _iterate_strings([options.settings_table(), options.env_config_table()])
        is_data_file = options.python_config is None
        # A pipe can be read only once.
        if options.config and is_data_file and not atomic.is_device_or_pipe(options.config):
            config = read_config_file(options.config, options.target)
            yield from _iterate_strings([config.env, [item.value for item in config.overrides]])
    except EnvprobeError:  # `make_job` reports it, and `check` continues with its other targets
        return


def _iterate_strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    for child in children(value):
        yield from _iterate_strings(child)


def _expand_to_paths(value: str) -> Iterator[str]:
    """Yield the files that `value` may name, as a path, a program on PATH or a module."""
    if "\0" in value:
        return
    text = value.removeprefix(MODULE_FLAG)
    parts = [text, text.partition("=")[2], text.rpartition(":")[0]]
    for part in filter(None, dict.fromkeys([*parts, *_ARGUMENT_DELIMITER.split(text)])):
        yield from (os.path.expanduser(part), f"{part}.py")
    yield shutil.which(text) or ""
    yield from _find_module_files(f"{text.partition(':')[0]}.__main__")


def _find_module_files(module_name: str) -> Iterator[str]:
    """Yield the files of `module_name` and of its parent packages, without importing them."""
    search_path = [os.getcwd(), *sys.path]
    for name in module_name.split("."):
        spec = PathFinder.find_spec(name, search_path) if name.isidentifier() else None
        if spec is None:
            return
        yield spec.origin or ""
        search_path = list(spec.submodule_search_locations or ())
