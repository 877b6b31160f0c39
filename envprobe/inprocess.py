"""The public functions that record inside the user's own process."""

from __future__ import annotations

import functools
import multiprocessing.util
import os
import sys
import tempfile
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from envprobe import families, frameworks
from envprobe.child import startup
from envprobe.child.episodes import listener
from envprobe.families.support import objects
from envprobe.frameworks import loop
from envprobe.model.errors import EnvprobeError
from envprobe.model.trace import Run, Trace
from envprobe.recording import (
    attach,
    device_blocks,
    functional,
    instances,
    lifetimes,
    recorder,
    session,
    tracked_batches,
    watching,
)
from envprobe.recording.listeners import LISTENERS
from envprobe.redaction.boundary import redaction_scope
from envprobe.runfolder import files, layout
from envprobe.targets.source import EnvSource, is_env

if TYPE_CHECKING:
    from envprobe.report import Report

EnvT = TypeVar("EnvT")
_CLEAN_UP_LAST = -100
# Without it, two threads could each begin a session, and the first one's envs would be lost.
_setup_lock = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_setup_lock.acquire,
        after_in_parent=_setup_lock.release,
        after_in_child=_setup_lock.release,
    )


def wrap(env: EnvT) -> EnvT:
    """Record this env's calls from now on, and give it a `report()` method.

    It returns the very env that it was given, so its type and family do not change.
    """
    if not is_env(env):
        what = f"the class {env.__name__}" if isinstance(env, type) else f"a {type(env).__name__}"
        raise EnvprobeError(f"wrap takes an env object, with reset and step methods, not {what}.")
    if not _can_take_report_method(env):
        raise EnvprobeError(
            f"A {type(env).__name__} cannot take a report method: it has its own, or uses "
            "__slots__. Put it inside a gymnasium.Wrapper first, or run your script with "
            "`envprobe trace`."
        )
    object.__setattr__(env, "report", _Reporter(env))
    watching.watch_object(env)
    for inner in _recorded_layers(env)[1:]:
        _watch(inner)
    return env


@redaction_scope()
def vector_env(factory: Callable[..., Any], num_envs: int = 2) -> Any:
    """A recorded Gymnasium vector env of `num_envs` copies.

    A factory with one parameter gets an empty dict that has the attributes `env_idx` and
    `num_envs`, so that each copy can have its own parameters.
    """
    import gymnasium

    from envprobe.targets import as_gymnasium

    if type(num_envs) is not int or num_envs < 1:
        raise EnvprobeError(f"num_envs is {num_envs!r}; give a whole number, 1 or more.")
    if not callable(factory):
        raise EnvprobeError("vector_env takes a function or class that makes one env.")
    source = EnvSource(getattr(factory, "__name__", "the factory"), maker=factory)
    slots = [as_gymnasium.convert(source.make({}, n, num_envs)) for n in range(num_envs)]
    for slot in slots:
        _watch(slot)
    return wrap(gymnasium.vector.SyncVectorEnv([functools.partial(_same, s) for s in slots]))


def mark_iteration() -> None:
    """End an iteration of a hand-written loop. Does nothing when nothing records."""
    if session.current() is not None:
        from envprobe.frameworks.loop import hooks

        hooks.end_iteration("mark", sys._getframe(1))


def _same(env: EnvT) -> EnvT:
    return env


def _can_take_report_method(env: object) -> bool:
    try:
        return isinstance(object.__getattribute__(env, "report"), _Reporter)
    except AttributeError:
        return bool(type(env).__dictoffset__) and not hasattr(type(env), "report")


def _recorded_layers(env: object) -> list[object]:
    """The env and, if that is an adapter, its layers down to the env that it stands for."""
    if objects.layout_of(type(env)):  # it may be given other outer layers, which keep the last
        return [each for each in objects.layers_of(env) if objects.layout_of(type(each))]
    layers = []
    for layer in objects.layers_of(env):
        layers.append(layer)
        if not families.is_adapter(layer):
            break
    return layers


def _begin_recording() -> None:
    folder = tempfile.mkdtemp(prefix="envprobe-")
    files.create_control(folder)
    attach.begin(folder, supervised=False, frameworks=frameworks.FRAMEWORKS)
    startup.install_hooks(loop.FRAMEWORK)
    LISTENERS.make_inspector = startup.make_inspector
    LISTENERS.endings = listener.Listener()
    # Unlike atexit, this also runs in a multiprocessing worker, and only in the folder's owner.
    multiprocessing.util.Finalize(None, _end_recording, (folder,), exitpriority=_CLEAN_UP_LAST)


def _end_recording(folder: str) -> None:
    attach.let_go()
    files.remove(folder)


def _watch(env: object) -> None:
    with _setup_lock:
        _instrument_env(env)


def _instrument_env(env: object) -> None:
    from envprobe.child.inspector import inspector

    if session.current() is None:
        _begin_recording()
    is_alone = not session.require().supervised  # else every env records already
    if is_alone:
        inspector.renew_budget()
    session.require().control[layout.KEEPS_LOGS] = 1
    watching.watch_class(type(env), is_outermost=is_alone)
    layers = objects.layers_of(env)
    if any(map(families.resets_by_itself, layers)):  # its resets show only in the layers below
        for layer in layers:
            watching.watch_class(type(layer))
    if id(env) not in recorder.WRAPPED_IDS:
        recorder.WRAPPED_IDS[id(env)] = None
        lifetimes.remove_when_gone(env, recorder.WRAPPED_IDS)


class _Reporter:
    """An env's `report` method. A deep or pickled copy is recorded as an instance of its own."""

    def __init__(self, env: object) -> None:
        self._env = env
        _watch(env)

    def __reduce__(self) -> tuple[object, ...]:
        # As state, since a wrapper's own __deepcopy__ may copy its attributes before it is known.
        return object.__new__, (_Reporter,), (self._env,)

    def __setstate__(self, state: tuple[object]) -> None:
        _Reporter.__init__(self, *state)

    @redaction_scope()
    def __call__(self) -> Report:
        from envprobe.launcher import versions
        from envprobe.report import Report
        from envprobe.storage.collecting import collect, log_files, processes

        functional.flush()
        device_blocks.fetch()
        current = session.require()
        if current.supervised:
            log_files.wait_until_copied(current.control)
        run = Run(target=type(objects.root_of(self._env)).__name__, versions=versions.installed())
        recorded = processes.read_all(current.folder, is_copied=current.supervised)
        trace = collect.collect(current.control, run, recorded, self._holds)
        if not run.instances and not run.blind_spots:
            run.notes.append("The env has not been called since it was wrapped.")
        if run.trainer.iteration_bound == "run" and run.iterations:
            run.iterations[0].seconds = 0.0
        return Report(Trace(run, trace.events))

    def _holds(self, pid: int, number: int) -> bool:
        """True if that process's instance of that number belongs to this env."""
        if pid != os.getpid():
            innermost = objects.layers_of(self._env)[-1]
            workers = families.of(innermost).worker_processes(innermost)
            return any(worker.pid == pid for worker in workers)
        stand_ins = families.of_class(type(self._env)).stand_ins(self._env)
        for layer in (*_recorded_layers(self._env), objects.root_of(self._env), *stand_ins):
            batch, instance = tracked_batches.known(layer), instances.known(layer)
            if (batch and batch.holds(number)) or (instance and instance.number == number):
                return True
        return functional.holds(self._env, number)
