"""Switches recording on in this process."""

from __future__ import annotations

import atexit
import functools
import os
from collections.abc import Callable, Sequence
from importlib.machinery import SourceFileLoader
from types import ModuleType

from envprobe import families
from envprobe.model import paths
from envprobe.model.framework import Framework
from envprobe.recording import (
    bytecode,
    code_readers,
    device_blocks,
    endings,
    fast_path,
    functional,
    identify,
    imports,
    instances,
    plain_classes,
    served,
    session,
    time_limits,
    tracked_batches,
    watching,
)
from envprobe.recording.calls import THREAD
from envprobe.recording.log import LOG


def begin(folder: str, supervised: bool, frameworks: Sequence[Framework]) -> session.Session:
    """Record into `folder` from now on, in this process and in its forks."""
    is_first = session.current() is None
    current = session.begin(folder, supervised, frameworks)
    if is_first:
        code_readers.install()
        functional.install()
        if supervised:
            atexit.register(let_go)  # as the first to be registered, it is the last to run
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=_after_fork)
    forget_instances()
    LOG.open(current)
    return current


def forget_instances() -> None:
    """Treat every env as new at its next call."""
    instances.forget_all()
    identify.forget_all()
    endings.forget_all()
    fast_path.forget_all()
    tracked_batches.forget_all()
    functional.forget_all()
    THREAD.call = THREAD.candidate_call = None


def watch_every_env() -> None:
    """Watch each env class of every family, as soon as it is made."""
    for family in families.FAMILIES:
        for base in family.bases:
            module, _, name = base.partition(":")
            imports.after_import(module, functools.partial(_watch_subclasses, name))
        for worker in family.lane_workers:
            module, _, name = worker.partition(":")
            mute = functools.partial(imports.replace, name=name, around=_run_unrecorded)
            imports.after_import(module, mute)
    plain_classes.install()
    served.install()
    time_limits.install()
    if not session.require().only_watches:
        imports.replace(SourceFileLoader, "set_data", _write_only_library_bytecode)


def let_go() -> None:
    """Stop at exit. A class that is still held keeps the script's objects from being finalised."""
    session.require().send_last_row()
    functional.flush()
    device_blocks.fetch()
    bytecode.forget_watches()
    forget_instances()


def _after_fork() -> None:
    current = session.require()
    current.become_new_process()
    forget_instances()
    LOG.open(current)


def _watch_subclasses(base_name: str, module: ModuleType) -> None:
    watching.watch_subclasses(getattr(module, base_name))


def _run_unrecorded(worker: Callable[..., object], /, *args: object, **kwargs: object) -> object:
    THREAD.muted = True
    return worker(*args, **kwargs)


def _write_only_library_bytecode(
    write: Callable[..., None], loader: SourceFileLoader, *args: object, **kwargs: object
) -> None:
    """A trace leaves no __pycache__ in the user's folder."""
    if not paths.is_user_file(loader.path):
        write(loader, *args, **kwargs)
