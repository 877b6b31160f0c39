"""The versions that a maintainer would ask for."""

from __future__ import annotations

import contextlib
import functools
import importlib.metadata
import platform

import envprobe
from envprobe.families import FAMILIES
from envprobe.frameworks import FRAMEWORKS

_OWN_DEPENDENCIES = ("gymnasium", "numpy")


@functools.cache
def installed() -> dict[str, str]:
    """Those of envprobe, Python and the system, and of the trainers and env libraries present."""
    versions = {
        "envprobe": envprobe.__version__,
        "python": platform.python_version(),
        "system": f"{platform.system()} {platform.machine()}",
    }
    of_trainers = [name for framework in FRAMEWORKS for name in framework.distributions]
    of_envs = [name for family in FAMILIES for name in family.distributions]
    for name in dict.fromkeys([*_OWN_DEPENDENCIES, *of_trainers, *of_envs]):
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[name] = importlib.metadata.version(name)
    return versions
