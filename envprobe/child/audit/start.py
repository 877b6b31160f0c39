"""What a process does for --audit before the user's code starts."""

from __future__ import annotations

import functools
import sys
from types import ModuleType

from envprobe.model import messages, paths
from envprobe.recording import imports, session
from envprobe.recording.listeners import LISTENERS
from envprobe.recording.session import Session


def begin(current: Session) -> None:
    """Set up a rerun, or have the traced run say what its reruns will need to import."""
    if current.job.audit_folder:
        from envprobe.child.audit.rerun import Rerun

        Rerun(current, current.job.audit_folder).begin()
    elif current.job.audit:
        send = functools.cache(_send_libraries)  # so that it runs once
        LISTENERS.first_step.append(lambda env, frame: send())
        # With the envs in workers, this is the sign that the imports are over.
        imports.after_import("torch._dynamo", lambda module: _send_libraries())


def _send_libraries() -> None:
    modules = list(sys.modules.items())
    files = {
        name: vars(each).get("__file__") for name, each in modules if isinstance(each, ModuleType)
    }
    own = {_package(name) for name, file in files.items() if file and paths.is_user_file(file)}
    names = [
        name
        for name, file in files.items()
        if file and _package(name) not in own and not name.endswith("__main__")
    ]
    session.require().send(messages.LibrariesImported(names))


def _package(module: str) -> str:
    return module.partition(".")[0]
