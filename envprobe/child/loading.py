"""Runs the target as a script, or finds its env: whichever it turns out to be."""

from __future__ import annotations

import functools
import sys
import threading
from collections.abc import Callable
from types import ModuleType

from envprobe import frameworks
from envprobe.child import startup
from envprobe.frameworks.loop import hooks as loop_hooks
from envprobe.model import messages, paths
from envprobe.model.job import Job
from envprobe.model.target import Target
from envprobe.recording import activity, blind_spots, functional
from envprobe.recording.session import Session
from envprobe.source_analysis import unrelated_work
from envprobe.targets import entry_points, files, finding, notebooks, pickled, registry, takeover
from envprobe.targets.source import EnvSource, is_env


def load(target: Target, current: Session) -> EnvSource | None:
    """The target's env, or None if the target was a script that has now run."""
    job = current.job
    if job.pickle_file is not None:
        return pickled.load(job.target or "", job.pickle_file)
    if target.notebook is not None:
        return _module_or_notebook(functools.partial(notebooks.run, target.notebook), current)
    if target.main_module is not None:
        run = functools.partial(files.run_module, target.main_module, job.script_args)
        return _module_or_notebook(run, current)
    if target.name is None:
        return _script_or_env_file(target.path or "", current)
    if job.source.is_entry_point:
        _begin_script(current, job.source.names_trainer)  # its module may parse arguments already
        sys.argv = [job.target or "", *job.script_args]
        return _entry_point(finding.find_named(target), current)
    source = _named_in_file(target, current) if target.path else finding.find_named(target)
    if not finding.may_be_program(source):
        return source
    _begin_script(current, trains_itself=True)  # so that a factory which steps its env may finish
    return _entry_point(source, current)


def _begin_script(current: Session, trains_itself: bool) -> None:
    takeover.expect_script(current.job, trains_itself)
    startup.before_script(current)


def _entry_point(source: EnvSource, current: Session) -> EnvSource | None:
    """Call the function. If it returns an env, it is a factory after all."""
    result = entry_points.call(source, current.job.target or "", current.job.script_args)
    if entry_points.shows_factory(result):
        takeover.discard_recording()
        if is_env(result):
            source.keep_as_first_copy(result)
        return source
    takeover.after_script()
    if isinstance(result, int):  # an exit code; Hydra's sweeps want a score returned instead
        sys.exit(result)
    return None


def _module_or_notebook(run: Callable[[], ModuleType], current: Session) -> EnvSource | None:
    """One that has not trained may define an env, as a file may."""
    _begin_script(current, current.job.source.names_trainer)
    registered = registry.watch_registrations()
    module = _until_exit(run, current)
    if _has_trained(current) or _may_have_trained():
        takeover.after_script()
        return None
    takeover.script_is_over()
    source = _find_env_of_env_file(module, current.job.target or "", registered, current)
    if source is None:
        return None
    return EnvSource(source.name, maker=getattr(module, source.name, None))


def _script_or_env_file(path: str, current: Session) -> EnvSource | None:
    job = current.job
    wants_env = _names_trainer(job) or job.probe
    facts = job.source
    is_env_file = facts.has_main_guard and facts.may_be_env_file and not facts.names_trainer
    _begin_script(current, job.source.names_trainer)
    registered = registry.watch_registrations()
    source = None
    if wants_env and is_env_file:
        # An env file's main guard holds a demo, which is not what was asked for.
        module = files.run_env_file(path, job.script_args, as_main=False)
        source = _env_in(module, path, registered, current)
        if source is not None and finding.is_imported_class(module, source.name):
            source = None  # the code under the guard decides how that class is configured
    if source is None:
        module = _until_exit(functools.partial(_run_script_or_env_file, path, current), current)
        if _has_trained(current) or (_may_have_trained() and not wants_env):
            takeover.after_script()
            if is_env_file and current.iteration == 1:
                current.add_note(
                    "This is what the file does when Python runs it. To train its env instead, "
                    "add --algo or --framework native."
                )
            return None
        source = _env_in(module, path, registered, current)
    takeover.script_is_over()
    if source is None:
        current.send(messages.NoEnvFound(finding.no_env_message(path)))
    return source


def _names_trainer(job: Job) -> bool:
    """Return whether the options of `job` ask for the target's env to be trained."""
    return bool(job.algo or job.framework or job.python_config)


def _find_env_of_env_file(
    module: ModuleType, target: str, registered: list[str], current: Session
) -> EnvSource | None:
    """Return the env of `module`, unless it ran as a program that does not step that env."""
    env_variables = finding.list_env_variables(module)
    if (registered or env_variables) and not _names_trainer(current.job):
        run = unrelated_work.FinishedRun(
            files=paths.CELLS or [module.__file__ or ""],
            namespace=vars(module),
            env_names=env_variables,
            update_sites=loop_hooks.get_setup_update_sites(),
            has_reset_env=activity.snapshot().process_calls > 0,
        )
        # `check` probes a file's own env, whatever else the file does.
        site = None if current.job.probe else unrelated_work.find_unrelated_work(run)
        if site is not None or unrelated_work.is_unused_import(run):
            env_name = [*registered, *env_variables][0]
            current.send(messages.NoEnvFound(finding.format_unused_env(target, env_name, site)))
            return None
    return finding.find_only_env(module, target, registered)


def _env_in(
    module: ModuleType, path: str, registered: list[str], current: Session
) -> EnvSource | None:
    """A file that holds a trainer's config object, and does not train, is its own --config."""
    files.widen_path(path)
    job, framework = current.job, frameworks.for_python_config()
    if (
        framework.python_config
        and not job.python_config
        and job.framework in (None, framework.name)
    ):
        reader = framework.load(framework.python_config)
        if reader.is_held_by(module, job.algo):
            job = current.update_job(python_config=path, config_is_object=True)
            if reader.env_of(job) is not None:
                source: EnvSource = reader.configured_env(job)
                return source
    return _find_env_of_env_file(module, path, registered, current)


def _named_in_file(target: Target, current: Session) -> EnvSource:
    takeover.expect_script(current.job, trains_itself=False, env_name=target.name)
    try:
        return finding.find_named(target)
    except takeover.Takeover as taken:
        takeover.start_afresh(taken)
        source = finding.find_named(target)
        # A worker that imported this file would start training too.
        source.detach_from_files()
        sys.modules.pop(files.import_file(target.path or "").__name__)
        return source
    finally:
        takeover.script_is_over()


def _until_exit(run: Callable[[], ModuleType], current: Session) -> ModuleType:
    try:
        return run()
    except SystemExit as stop:
        if stop.code not in (None, 0) or _has_trained(current):
            raise
        return sys.modules["__main__"]


def _run_script_or_env_file(path: str, current: Session) -> ModuleType:
    """Whatever may be a script gets Python's own path, unless it cannot even start with that."""
    facts, arguments = current.job.source, current.job.script_args
    if not facts.only_defines:
        try:
            return files.run_script(path, arguments)
        except ImportError as error:
            is_env_file = facts.may_be_env_file and files.needs_wider_path(path, error)
            if not is_env_file or _has_trained(current):
                raise
    return files.run_env_file(path, arguments, as_main=True)


def _has_trained(current: Session) -> bool:
    functional.flush()
    current.sync_from_nodes()
    return current.has_trainer or current.iteration > 0


def _may_have_trained() -> bool:
    return _work_goes_on() or blind_spots.any_reported() or functional.was_traced()


def _work_goes_on() -> bool:
    """True if the script has left a thread or a process running."""
    if sum(not thread.daemon for thread in threading.enumerate()) > 1:
        return True
    multiprocessing = sys.modules.get("multiprocessing")
    return bool(multiprocessing and multiprocessing.active_children())
