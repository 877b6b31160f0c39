"""What every process of a traced run does before the user's code starts."""

from __future__ import annotations

import atexit
import contextlib
import faulthandler
import functools
import os
import sys
from types import ModuleType

from envprobe.bootstrap import interrupted_calls, subprocess_environment, trackers
from envprobe.child.audit import start as audit
from envprobe.child.episodes import listener, scalars
from envprobe.families import FAMILIES
from envprobe.frameworks import FRAMEWORKS, hooking
from envprobe.model import messages
from envprobe.model.framework import Framework
from envprobe.recording import attach, crashes, env_closing, imports
from envprobe.recording.instances import TrackedEnv
from envprobe.recording.listeners import LISTENERS, Inspector, Sampler
from envprobe.recording.session import Session
from envprobe.runfolder import layout
from envprobe.targets import takeover

_STDERR = 2


def join_run() -> None:
    """Record every env of this process into the folder that the environment names."""
    folder = _find_run_directory()
    if not os.path.exists(os.path.join(folder, layout.CONTROL_FILE)):
        return  # the run is over, and this process only inherited its environment
    current = attach.begin(folder, supervised=True, frameworks=FRAMEWORKS)
    if not current.only_watches:
        if not faulthandler.is_enabled():  # before a JVM, say, takes SIGSEGV for its own use
            faulthandler.enable(_STDERR)
        _set_framework_variables()
        trackers.disable_trackers()
        env_closing.install()
        _track_env_classes()
        install_audit_hook(folder)
        if sys.platform == "linux":
            interrupted_calls.install()
    subprocess_environment.install()
    attach.watch_every_env()
    LISTENERS.make_inspector = make_inspector
    LISTENERS.endings = listener.Listener()
    LISTENERS.first_step.append(listener.on_first_step)
    LISTENERS.first_step_after_reset = listener.read_loop
    if current.only_watches:
        LISTENERS.make_sampler = make_sampler
    scalars.install()
    for framework in FRAMEWORKS:
        install_hooks(framework)
        if framework.first_step:
            LISTENERS.first_step.append(functools.partial(framework.call, framework.first_step))
        if framework.current_runner:
            find_runner = functools.partial(framework.call, framework.current_runner)
            LISTENERS.find_runner.append(find_runner)
    if current.job.starts_program and not _is_worker():
        takeover.expect_program(current.job)
        audit.begin(current)
        before_script(current)
        current.answer_stack_requests()
        atexit.register(crashes.report_uncaught)


def install_audit_hook(run_directory: str) -> None:
    """Announce this process's file changes to the supervisor, if that cannot observe them."""
    address_path = os.path.join(run_directory, layout.MONITOR_ADDRESS_FILE)
    with contextlib.suppress(FileNotFoundError), open(address_path, encoding="utf-8") as file:
        from envprobe.side_effects import audit_hook

        audit_hook.install(file.read())


def _find_run_directory() -> str:
    """Variables that were read from an ancestor name the supervisor's directory, not the run's."""
    pointer_path = os.path.join(os.environ[layout.FOLDER_VARIABLE], layout.CURRENT_RUN_FILE)
    with contextlib.suppress(FileNotFoundError), open(pointer_path, "rb") as file:
        os.environ[layout.FOLDER_VARIABLE] = os.fsdecode(file.read())
    return os.environ[layout.FOLDER_VARIABLE]


def _track_env_classes() -> None:
    def track_subclasses(class_name: str, module: ModuleType) -> None:
        hooking.on_each_subclass(getattr(module, class_name), env_closing.register_env_class)

    for base in (base for family in FAMILIES if not family.is_batched for base in family.bases):
        module_name, _, class_name = base.partition(":")
        imports.after_import(module_name, functools.partial(track_subclasses, class_name))


def _set_framework_variables() -> None:
    """Keep Ray local, also in a process that was given its own environment."""
    for framework in FRAMEWORKS:
        for name, value in framework.environment.items():
            os.environ.setdefault(name, value)


def before_script(current: Session) -> None:
    """Say that the user's program starts in this process, and prepare for it."""
    current.send(messages.TargetStarted(is_script=True))
    for framework in FRAMEWORKS:
        if framework.before_script:
            framework.call(framework.before_script, current.job)


def _is_worker() -> bool:
    """True in a Python that a library has started to serve another."""
    programs = [name for framework in FRAMEWORKS for name in framework.worker_programs]
    is_spawned = "--multiprocessing-fork" in sys.orig_argv
    return is_spawned or any(os.path.basename(word) in programs for word in sys.argv[:1])


def install_hooks(framework: Framework) -> None:
    """Have each of a framework's hooks run once its module is imported."""
    for module, hook in framework.hooks.items():
        imports.after_import(module, functools.partial(framework.call, hook))


def make_inspector(instance: TrackedEnv) -> Inspector | None:
    """Import the inspector only in a process that has an env, since it needs NumPy."""
    from envprobe.child.inspector import batch_inspector, inspector

    budget = inspector.budget_left()
    if budget is None:
        return None
    if instance.family.is_batched:
        return batch_inspector.BatchInspector(instance.number, budget)
    return inspector.Inspector(instance.number, budget)


def make_sampler() -> Sampler:
    """Import it as late as the inspector."""
    from envprobe.child.inspector import sampler

    return sampler.Sampler()
