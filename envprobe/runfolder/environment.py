"""The commands and environment variables through which a new Python process joins a run."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from typing import Literal

from envprobe.model import paths
from envprobe.runfolder import layout

_STARTUP_FOLDER = os.path.join(paths.OWN_FOLDER, "child", "site")
_STARTUP_VARIABLE = "ENVPROBE_STARTUP"  # see bootstrap/site_hook.py
NO_SECCOMP_VARIABLE = "ENVPROBE_NO_SECCOMP"  # the user's choice of the snapshot fallback


def start_command(role: Literal["supervisor", "job", "target"], *arguments: str) -> list[str]:
    """The command that runs child/start.py in a new Python."""
    return [sys.executable, os.path.join(paths.OWN_FOLDER, "child", "start.py"), role, *arguments]


def python_path_with_recorder(python_path: str | None) -> str:
    """A PYTHONPATH that starts the recorder in each Python, by way of sitecustomize."""
    return os.pathsep.join(filter(None, [_STARTUP_FOLDER, python_path]))


def get_run_variables(run_directory: str) -> dict[str, str]:
    """Return the variables with which each Python records into `run_directory`."""
    return {
        layout.FOLDER_VARIABLE: run_directory,
        _STARTUP_VARIABLE: _STARTUP_FOLDER,
        "PYTHONPATH": python_path_with_recorder(os.environ.get("PYTHONPATH")),
    }


def get_missing_variables(variables: Mapping[str, str]) -> dict[str, str]:
    """Return what a subprocess with `variables` lacks in order to join this process's run."""
    names = (layout.FOLDER_VARIABLE, layout.SCRATCH_VARIABLE, _STARTUP_VARIABLE)
    missing = {name: os.environ[name] for name in names if name in os.environ.keys() - variables}
    python_path = os.fsdecode(variables.get("PYTHONPATH", ""))
    if python_path.partition(os.pathsep)[0] != _STARTUP_FOLDER:
        missing["PYTHONPATH"] = python_path_with_recorder(python_path)
    return missing


def hidden_name(variable: str) -> str:
    """The name under which a run gets one of a Framework's `hidden_variables`."""
    return f"ENVPROBE_{variable}"
