"""Loads the env class, object or factory that `envprobe.trace` or `envprobe.check` was given."""

from __future__ import annotations

import linecache
import os
import pickle
import sys

from envprobe.model import paths
from envprobe.targets.source import EnvSource


def load(name: str, path: str) -> EnvSource:
    """Read what config/pickled_target.py has written."""
    with open(path, "rb") as file:
        added = [
            entry for entry in map(os.path.abspath, pickle.load(file)) if entry not in sys.path
        ]
        sys.path[:0] = added
        # For a trainer's workers, which import what was pickled by its name.
        os.environ["PYTHONPATH"] = os.pathsep.join([os.environ["PYTHONPATH"], *added])
        maker = pickle.load(file)
        for cell, lines in pickle.load(file).items():
            linecache.cache[cell] = (len(lines), None, lines, cell)
            paths.CELLS.append(cell)
    return EnvSource(name, maker=maker)
