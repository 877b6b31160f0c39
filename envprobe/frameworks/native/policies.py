"""Loads the user's own policy for the native trainer."""

from __future__ import annotations

import importlib

from envprobe.model.errors import EnvprobeError
from envprobe.model.target import parse_target
from envprobe.targets import files
from envprobe.targets.random_play import Policy


def load(name: str) -> Policy:
    """The function or object named as file.py:name or module:name. A class is instantiated."""
    target = parse_target(name)
    if target.path is not None:
        module = files.import_file(target.path)
    else:
        module = importlib.import_module(target.module or "")
    policy: Policy | None = getattr(module, target.name or "", None)
    if isinstance(policy, type):
        policy = policy()
    if not callable(policy):
        raise EnvprobeError(
            f"The policy {name} does not exist or cannot be called. "
            "Name a function, or an object, that takes observations and returns actions."
        )
    return policy
