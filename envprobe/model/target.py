"""The forms that a command's TARGET can take."""

from __future__ import annotations

import os
import re
import shutil
from dataclasses import dataclass

from envprobe.model.errors import EnvprobeError, did_you_mean

MODULE_FLAG = "-m "  # a target that starts with this is run as by `python -m`

_VERSIONED_ID = re.compile(r"-v\d+$")
_PROGRAM_ENDINGS = (".sh", ".bash", ".zsh", ".bat", ".cmd", ".exe")
_START_BYTES = 256


@dataclass(frozen=True)
class Target:
    """A file or a module, a name in one of them, a registered env id, a notebook or a program."""

    path: str | None = None
    module: str | None = None
    name: str | None = None  # in the file or module; alone, a Gymnasium id
    main_module: str | None = None  # for -m
    notebook: str | None = None
    program: str | None = None  # as a shell would be given it


def parse_target(text: str | None) -> Target:
    """Tell which form the text has, and split it into its parts."""
    if not text:
        return Target()
    if text.startswith(MODULE_FLAG):
        return Target(main_module=text.removeprefix(MODULE_FLAG))
    if text.lower().endswith(".ipynb"):
        return Target(notebook=_existing_file(text))
    if os.path.isfile(text):
        return Target(program=_program(text)) if _is_program(text) else Target(_python_file(text))
    head, colon, name = text.rpartition(":")
    if colon and (head.lower().endswith(".py") or os.path.isfile(head)):
        return Target(path=_python_file(head), name=name or None)
    if colon and re.fullmatch(r"[\w.]+", head):
        return Target(module=head, name=name)
    if os.path.isfile(f"{text}.py"):
        return Target(path=f"{text}.py")
    if not _VERSIONED_ID.search(text) and shutil.which(text):
        return Target(program=text)
    is_path = text.startswith((os.curdir, os.sep)) or os.path.isdir(text)
    if is_path or text.lower().endswith((".py", *_PROGRAM_ENDINGS)):
        return Target(path=_python_file(text))
    return Target(name=text)


def _is_program(path: str) -> bool:
    """True for a shell script or a binary, and false for Python source under any name."""
    if path.lower().endswith((".py", *_PROGRAM_ENDINGS)):
        return not path.lower().endswith(".py")
    try:
        with open(path, "rb") as file:
            start = file.read(_START_BYTES)
    except OSError:  # reading it as a script will say why
        return False
    if start.startswith(b"#!"):
        return b"python" not in start.splitlines()[0]
    return b"\0" in start and os.access(path, os.X_OK)


def _program(path: str) -> str:
    if not os.access(path, os.X_OK):
        raise EnvprobeError(f"{path} is not executable. Run `chmod +x {path}` first.")
    return path if os.path.dirname(path) else os.path.join(os.curdir, path)


def _existing_file(path: str) -> str:
    if os.path.isdir(path):
        raise EnvprobeError(f"{path} is a folder. Name the env file or training script in it.")
    if not os.path.isfile(path):
        folder, name = os.path.split(path)
        beside = os.listdir(folder or ".") if os.path.isdir(folder or ".") else []
        ending = os.path.splitext(name)[1] or ".py"
        hint = did_you_mean(name, (each for each in beside if each.endswith(ending)))
        raise EnvprobeError(f"There is no file {path}.{hint or ' Check the path.'}")
    return path


def _python_file(path: str) -> str:
    """Return `path`, or raise an error that says why it cannot be a target."""
    ending = os.path.splitext(_existing_file(path))[1].lower()
    if ending == ".ipynb":
        raise EnvprobeError(
            f"A name in the notebook {path} cannot be a target. Give the notebook alone, or call "
            "envprobe.check(YourEnv) inside it."
        )
    if ending in (".json", ".yaml", ".yml", ".toml"):
        raise EnvprobeError(f"{path} is a config file, not a target. Pass it as --config {path}.")
    if ending == ".envprobe":
        raise EnvprobeError(f"{path} is a saved trace. Show it with `envprobe report {path}`.")
    return path


def cannot_start(program: str, error: OSError) -> EnvprobeError:
    """The error for a program that the system has refused to start."""
    return EnvprobeError(
        f"Cannot start {program}: {error.strerror}. A script needs a first line such as #!/bin/sh "
        "that names a program which exists, and Unix line ends."
    )
