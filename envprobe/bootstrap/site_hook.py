"""Starts the recorder in a Python of a run that has lost the run's PYTHONPATH.

It is installed as a top-level module, which envprobe.pth imports at each start of Python. Outside
a run it changes nothing. The run may belong to another installation of envprobe, so this module
imports none.
"""

import os
import sys

_PREFIX = "ENVPROBE_"
_STARTUP_VARIABLE = "ENVPROBE_STARTUP"  # the directory of the run's sitecustomize


def _find_ancestor_variables() -> dict[str, str]:
    """Return envprobe's variables from the nearest ancestor that has them. Only Linux can."""
    pid = os.getppid()
    while pid > 1:
        try:
            with open(f"/proc/{pid}/environ", "rb") as file:
                content = os.fsdecode(file.read())
            if f"\0{_STARTUP_VARIABLE}=" in f"\0{content}":
                entries = [entry.partition("=") for entry in content.split("\0")]
                return {name: value for name, _, value in entries if name.startswith(_PREFIX)}
            with open(f"/proc/{pid}/stat", "rb") as file:
                pid = int(file.read().rpartition(b")")[2].split()[1])
        except OSError:
            break
    return {}


if _STARTUP_VARIABLE not in os.environ:
    os.environ.update(_find_ancestor_variables())
if os.environ.get(_STARTUP_VARIABLE) and os.environ[_STARTUP_VARIABLE] not in sys.path[:1]:
    sys.path.insert(0, os.environ[_STARTUP_VARIABLE])
