"""Closes this process's envs when the supervisor is about to kill it.

A stopped program is never unwound, so its own `env.close()` does not run. The request is a signal,
which suspends the main thread for good and closes the envs on it.
"""

from __future__ import annotations

import contextlib
import gc
import os
import signal
import weakref
from collections.abc import Callable
from types import FrameType, FunctionType

from envprobe import families
from envprobe.families.support import objects, players
from envprobe.recording import bytecode, lifetimes, session, watch
from envprobe.recording.calls import THREAD
from envprobe.recording.listeners import LISTENERS
from envprobe.runfolder import layout

_CONTAINERS = (dict, list, tuple)
_MAX_HELD_COUNT = 20_000

_is_installed = False
_is_fork = False  # then envs that it has not used belong to its parent
_is_marked = False
_open_envs: dict[int, Callable[[], object]] = {}  # by id, a reference to each
_closed_envs: dict[int, None] = {}  # by id
_custom_classes: weakref.WeakSet[type] = weakref.WeakSet()  # their `close` is not their API's


def install() -> None:
    """Track the envs of this process, and answer the supervisor's request to close them."""
    global _is_installed
    if layout.CLOSE_SIGNAL is None:
        return
    try:
        signal.signal(layout.CLOSE_SIGNAL, _handle_request)
    except ValueError:  # Ray's setup hook on a cluster node does not run on the main thread
        return
    _is_installed = True
    LISTENERS.first_step.append(_register_live_env)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_start_fork)


def start_job() -> None:
    """Note that this fork of the supervisor has inherited no env."""
    global _is_fork
    _is_fork = False


def register_env_class(cls: type) -> None:
    """Have each object of `cls` closed, even one that is never stepped, if `close` is custom."""
    owner, family = objects.owner_of(cls, "close"), families.of_class(cls)
    if not _is_installed or owner is None or family.is_batched or not family.bases:
        return
    api_packages = [base.partition(".")[0] for base in family.bases]
    if objects.class_name(owner)[0] not in (*api_packages, "envprobe"):
        _track_close_calls(cls)
        _custom_classes.add(cls)
        if objects.definition_site(cls, "close").is_users:
            _mark_process()


def register_constructed_env(env: object) -> None:
    """Have an `env` that envprobe has constructed closed, even if its user drops it."""
    if _is_installed and _track_close_calls(type(env)):
        _open_envs[id(env)] = lambda: env
        _mark_process()
    elif _is_installed:  # its close calls are not seen, so holding it would leak it
        _register_live_env(env)


def _register_live_env(env: object, _caller: FrameType | None = None) -> None:
    if id(env) in _open_envs or not lifetimes.allows_reference(env):
        return
    if objects.owner_of(type(env), "close") is not None:
        _track_close_calls(type(env))
        _open_envs[id(env)] = lifetimes.remove_when_gone(env, _open_envs)
        _mark_process()


def _start_fork() -> None:
    global _is_fork, _is_marked
    _is_fork, _is_marked = True, False
    _open_envs.clear()


def _track_close_calls(cls: type) -> bool:
    """Observe the calls of `cls.close`, and return whether that is possible."""
    owner = objects.owner_of(cls, "close")
    if owner is None or type(function := vars(owner)["close"]) is not FunctionType:
        return False
    if watch.around(function.__code__) is None and bytecode.can_surround(function.__code__):
        watch.before_calls(owner, "close", _mark_closed)
    return watch.around(function.__code__) is not None


def _mark_closed(env: object, *_: object) -> None:
    _open_envs.pop(id(env), None)
    if id(env) not in _closed_envs and lifetimes.allows_reference(env):
        _closed_envs[id(env)] = None
        lifetimes.remove_when_gone(env, _closed_envs)


def _get_marker_path() -> str:
    return os.path.join(session.require().folder, f"{os.getpid()}{layout.OPEN_ENVS_SUFFIX}")


def _mark_process() -> None:
    global _is_marked
    if not _is_marked:
        _is_marked = True
        with contextlib.suppress(OSError):
            open(_get_marker_path(), "wb").close()


def _handle_request(_signal_number: int, _frame: FrameType | None) -> None:
    current = session.require()
    if not os.path.exists(os.path.join(current.folder, layout.CLOSE_REQUEST_FILE)):
        return
    THREAD.muted = True
    try:
        for env in _list_envs():
            if id(env) not in _closed_envs and id(objects.root_of(env)) not in _closed_envs:
                with contextlib.suppress(Exception, SystemExit):
                    players.close(env)
                _mark_closed(env)
    finally:
        with contextlib.suppress(OSError):
            os.remove(_get_marker_path())
        current.wait_to_be_killed()


def _list_envs() -> list[object]:
    """Return the envs that may be open, each before those that it holds and will close."""
    envs = [env for reference in list(_open_envs.values()) if (env := reference()) is not None]
    if _custom_classes and not _is_fork:  # such as an evaluation env that has not been used yet
        classes = set(_custom_classes)
        envs += [obj for obj in gc.get_referrers(*classes) if type(obj) in classes]
    env_ids = set(map(id, envs))
    return sorted(envs, key=lambda env: len(env_ids & _find_held_ids(env)), reverse=True)


def _find_held_ids(env: object) -> set[int]:
    """Return the ids of what `env` refers to through containers and objects with a `step`."""
    held_ids, queue = {id(env)}, [env]
    for holder in queue:  # which grows meanwhile
        for obj in gc.get_referents(holder):
            if id(obj) not in held_ids and (type(obj) in _CONTAINERS or objects.has_step(obj)):
                held_ids.add(id(obj))
                queue.append(obj)
        if len(queue) > _MAX_HELD_COUNT:
            break
    return held_ids
