"""Decides how a run ended, and why if it did not complete."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from envprobe import frameworks
from envprobe.launcher import output, versions
from envprobe.model import messages
from envprobe.model.errors import EnvprobeError
from envprobe.model.exits import exit_text
from envprobe.model.job import Job
from envprobe.model.trace import LOOP, Run, Trace
from envprobe.redaction.boundary import register_run
from envprobe.render.wording import run_end as wording
from envprobe.runfolder import files
from envprobe.storage.collecting import collect, processes
from envprobe.storage.collecting.processes import Process, sent_by_any

Limit = Literal["timeout", "step_limit", "interrupted"]

_SEARCHED_BYTES = 2**18
# By SIGINT or SIGTERM: as Python gives it, and as a shell passes it on.
_INTERRUPTED_CODES = (-2, -15, 130, 143)


@dataclass
class RunEnd:
    """What envprobe's own process saw of the run's end."""

    limit: Limit | None = None
    stop: messages.StopStatus | None = None
    exit_code: int | None = None
    seconds: float = 0.0
    stalled_seconds: float = 0.0  # since the last progress
    stacks: str | None = None
    missed_nodes: bool = False


@dataclass(frozen=True)
class Finished:
    """A run that is over."""

    trace: Trace
    processes: list[Process]  # for the messages that a trace does not keep


def new_run(job: Job, is_script: bool) -> Run:
    """What the job alone says of its run."""
    return Run(
        target=job.target,
        is_script=is_script,
        command=list(job.command),
        versions=versions.installed(),
        iterations_asked=1 if job.only_watches else job.iterations,
        no_learn=job.no_learn,
        notes=list(job.notes),
        is_watched=job.only_watches,
    )


def finish_watched(run: Run, recorded: list[Process], exit_code: int) -> None:
    """Say how a program has ended under `run`. Raises EnvprobeError if it was none to record."""
    for stop in sent_by_any(recorded, messages.Stopped):
        raise EnvprobeError(stop.failure)
    if not recorded:
        raise EnvprobeError(wording.no_python(run, exit_code, printed=None))
    if exit_code in _INTERRUPTED_CODES:
        run.status, run.failure = "interrupted", wording.INTERRUPTED
    elif exit_code:
        run.status, run.failure = "crashed", exit_text(run.target, exit_code)
        _add_uncaught_error(run, recorded)
    elif not run.instances and not _trained_without_env(run):
        run.status, run.failure = "crashed", _why_no_env(run, recorded)
    else:
        _end_only_iteration(run)


def finish(job: Job, folder: str, end: RunEnd) -> Finished:
    """Collect the run from its folder. Raises EnvprobeError if the run refused its input."""
    recorded = processes.read_all(folder)
    starts = sent_by_any(recorded, messages.TargetStarted)
    run = new_run(job, is_script=bool(starts and starts[-1].is_script))
    run.seconds = round(end.seconds, 3)
    _set_status(run, job, recorded, end)
    if job.starts_program and not starts and run.status in ("complete", "crashed"):
        raise EnvprobeError(wording.no_python(run, end.exit_code or 0, output.tail(folder)))
    if end.missed_nodes:
        run.notes.append(wording.MISSED_NODES)
    if run.status == "crashed":
        run.output_tail = output.tail(folder)
        run.failure = _with_earlier_error(run.failure or "", folder)
    trace = collect.collect(files.map_control(folder), run, recorded)
    if run.status == "complete":
        if run.dropped_events and not run.iterations:
            run.status, run.failure = "crashed", wording.NOTHING_RECORDED
        elif not run.instances and not job.probe and not _trained_without_env(run):
            run.status, run.failure = "crashed", _why_no_env(run, recorded)
            run.output_tail = output.tail(folder)
        elif not job.probe:
            _note_what_was_not_applied(run, job, recorded)
    register_run(run)
    return Finished(Trace(run, trace.events), recorded)


def _set_status(run: Run, job: Job, recorded: list[Process], end: RunEnd) -> None:
    stops = sent_by_any(recorded, messages.Stopped)
    stop = min(stops, key=lambda each: each.time, default=None)
    status = stop.status if stop else end.stop
    if status == "refused":
        raise EnvprobeError(stop.failure if stop else wording.REFUSAL_NOT_RECORDED)
    run.status = status or end.limit or ("crashed" if end.exit_code else "complete")
    run.failure = wording.usual_failure(run.status, job, end.exit_code or 0, end.stalled_seconds)
    run.traceback = end.stacks
    if stop and stop.failure:
        run.failure, run.traceback = stop.failure, stop.traceback or end.stacks
    elif run.status == "crashed":
        _add_uncaught_error(run, recorded)


def _add_uncaught_error(run: Run, recorded: list[Process]) -> None:
    """That of the Python which started last, since a launcher only passes a failure on."""
    if crashes := sent_by_any(recorded, messages.ProgramCrashed):
        run.failure, run.traceback = crashes[-1].failure, crashes[-1].traceback


def _end_only_iteration(run: Run) -> None:
    """With nothing to bound a loop's iterations, the whole run is one."""
    is_unbounded = len(run.iterations) == 1 and run.iterations[0].seconds is None
    if run.trainer.framework == LOOP and is_unbounded:
        run.iterations[0].seconds = run.seconds


def _with_earlier_error(failure: str, folder: str) -> str:
    """Add the real cause of a crash, where a framework has only printed it."""
    printed = "\n".join(output.last_lines(folder, _SEARCHED_BYTES))
    for framework in frameworks.FRAMEWORKS:
        found = (
            framework.call(framework.explain_crash, printed) if framework.explain_crash else None
        )
        if found is not None:
            what_happened, error = found
            if error not in failure:
                return wording.with_earlier_error(failure, what_happened, error)
    return failure


def _trained_without_env(run: Run) -> bool:
    law = frameworks.law_for(run.trainer)
    return bool(run.iterations) and not run.blind_spots and law is not None and law.samples_no_env()


def _why_no_env(run: Run, recorded: list[Process]) -> str:
    if run.iterations and run.iterations[0].reported.get("steps") == 0:
        return wording.NOTHING_SAMPLED
    if run.blind_spots:
        return wording.no_readable_env(run, run.blind_spots)
    if not_found := sent_by_any(recorded, messages.NoEnvFound):
        return not_found[0].failure
    return wording.no_visible_env(run)


def _note_what_was_not_applied(run: Run, job: Job, recorded: list[Process]) -> None:
    if job.algo and not _was_trained_by(job.algo, run):
        run.notes.append(wording.algo_not_applied(job))
    if run.trainer.framework == LOOP:
        _close_loop(run, job, recorded)
    if len(run.iterations) < job.iterations:
        run.notes.append(wording.fewer_iterations(len(run.iterations), job.iterations))


def _was_trained_by(algorithm: str, run: Run) -> bool:
    """True if this algorithm trained, or a subclass of it."""
    law = frameworks.law_for(run.trainer)
    return algorithm in (run.trainer.algorithm, law.base_algorithm if law else None)


def _close_loop(run: Run, job: Job, recorded: list[Process]) -> None:
    _end_only_iteration(run)
    applied = {key for key, each in run.trainer.settings.items() if each.source != "script"}
    given = [key for config in sent_by_any(recorded, messages.ConfigRead) for key in config.keys]
    given += [each.key for each in job.overrides]
    if unused := [key for key in given if key not in applied]:
        run.notes.append(wording.overrides_not_applied(unused))
    if job.no_learn:
        run.no_learn = False
        run.notes.append(wording.NO_LEARN_NOT_APPLIED)
