"""Switches experiment trackers off, so that a traced run uploads nothing."""

from __future__ import annotations

import os
from collections.abc import Callable
from types import ModuleType
from typing import Any

from envprobe.recording import imports

# The documented setting of each tracker. A value that the user has set takes precedence.
TRACKER_VARIABLES = {
    "WANDB_MODE": "disabled",
    "SWANLAB_MODE": "disabled",
    "NEPTUNE_MODE": "debug",
    "COMET_START_ONLINE": "0",
    "CLEARML_OFFLINE_MODE": "1",
}


def disable_trackers() -> None:
    """Set the variables of this process and its descendants."""
    for name, value in TRACKER_VARIABLES.items():
        os.environ.setdefault(name, value)
    imports.after_import("wandb", _hook_wandb)


def _hook_wandb(module: ModuleType) -> None:
    if hasattr(module, "init"):  # its log directory is importable under the same name
        imports.replace(module, "init", _create_run_directory)


def _create_run_directory(init: Callable[..., Any], /, *args: object, **kwargs: object) -> object:
    """Programs save models in `run.dir`, which a disabled run names and does not create."""
    run = init(*args, **kwargs)
    if isinstance(directory := getattr(run, "dir", None), str):
        os.makedirs(directory, exist_ok=True)
    return run
