"""Probes a target's env and traces the target, and joins the two into one trace."""

from __future__ import annotations

import dataclasses

from envprobe import frameworks
from envprobe.launcher import auditing, external_runs, tracing, unchecked
from envprobe.launcher.external_runs import ConnectionBlocked
from envprobe.launcher.launcher import Launcher, NewLauncher, OnProgress
from envprobe.launcher.run_end import Finished
from envprobe.launcher.user_files import UserFiles
from envprobe.model import messages
from envprobe.model.errors import EnvprobeError
from envprobe.model.framework import Framework
from envprobe.model.job import Job
from envprobe.model.target import parse_target
from envprobe.model.trace import Evidence, Run, Status, Trace
from envprobe.render.wording import run_end as wording
from envprobe.render.wording import side_effects
from envprobe.rules import catalog, evidence
from envprobe.storage.collecting.processes import sent_by_any

PROBE_SECONDS = 60.0  # with no --timeout: what the probes plan for, and the length of a stall
_NO_STEP_LIMIT = 2**62
_SLOW_RUN_SHARE = 1 / 12  # of the probes' timeout, for the traced run of a slow env


def probing_job(job: Job, timeout: float | None = None) -> Job:
    """The job that probes the env which `job` would train."""
    return dataclasses.replace(
        job,
        probe=True,
        timeout=timeout,
        stall_seconds=PROBE_SECONDS,
        max_steps=_NO_STEP_LIMIT,
        iterations=1,
        no_learn=False,
        ray_address=None,
    )


def run_check(
    job: Job,
    confirm: bool,
    probe_timeout: float | None,
    exact_counts: bool,
    on_progress: OnProgress | None = None,
) -> Trace:
    """Probe, then trace. With `exact_counts`, a slow env's traced run is not shortened."""
    user_files = UserFiles(runs_again=True)
    new_launcher = tracing.launcher_maker(on_progress, user_files)
    with user_files.adding_to_refusal():
        trace = _probe_and_trace(job, confirm, probe_timeout, exact_counts, new_launcher)
    if job.audit:
        auditing.leave_unchecked(trace.run, "The check ended with its probes.")
    user_files.add_to(trace.run)
    external_runs.add_note(job, trace.run)
    return trace


def _probe_and_trace(
    job: Job,
    confirm: bool,
    probe_timeout: float | None,
    exact_counts: bool,
    new_launcher: NewLauncher,
) -> Trace:
    """A program is traced first, to learn whether it may start again. An env is probed first."""
    if job.starts_program:  # its env cannot be taken from it
        traced = tracing.trace_and_rerun(job, confirm, None, new_launcher)
        traced.run.not_checked = unchecked.all_rules(wording.NOT_PROBED)
        return _skip_probes(traced) if external_runs.forbids_reruns(job, traced.run) else traced
    framework, probing = frameworks.for_job(job), probing_job(job, probe_timeout)
    if not job.is_training_script:
        frameworks.require_installed(framework)

    def trace_target(launcher: Launcher | None, affordable_steps: int | None = None) -> Trace:
        # Even for what looks like a script, since it may turn out to leave the training to us.
        traced_job = dataclasses.replace(job, must_repeat=True)
        if framework.prepare_check and not job.is_training_script:
            traced_job = framework.call(framework.prepare_check, traced_job, affordable_steps)
        if launcher is None or confirm or job.audit:
            return tracing.trace_and_rerun(traced_job, confirm, None, new_launcher)
        return launcher.run(traced_job).trace

    # One after the other: two copies of a simulator may not be able to share a port or a file.
    with new_launcher(_preloads(job, framework)) as launcher:
        trace = None
        if _is_program(job):
            trace = trace_target(None if job.is_training_script else launcher)
            if trace.run.status == "interrupted":
                return trace
            if external_runs.forbids_reruns(job, trace.run):
                return _skip_probes(trace)
        try:
            finished = _probe(launcher, probing)
        except ConnectionBlocked as blocked:
            trace = trace or trace_target(launcher)
            external_runs.add_connections(trace.run, blocked.addresses)
            return _skip_probes(trace)
        probed = finished.trace.run
        has_started = bool(sent_by_any(finished.processes, messages.ProbesStarted))
        if probed.status == "interrupted":
            return _untraced(probed, "interrupted", probed.failure, [])
        found = _evidence_of(finished, probing) if has_started else []
        if any(catalog.RULES[each.rule].prevents_tracing for each in found):
            status: Status = "timeout" if probed.status == "timeout" else "crashed"
            return _untraced(probed, status, wording.ENV_UNPLAYABLE, found)
        steps = None if exact_counts else _affordable_steps(finished, probing.seconds)
        trace = trace or trace_target(launcher, steps)
    run = trace.run
    run.evidence += found
    run.notes += [note for note in probed.notes if note not in run.notes]
    external_runs.add_connections(run, probed.external_connections or [])
    is_whole = probed.status == "complete"
    reason = wording.NOT_PROBED if is_whole else wording.probes_unfinished(probed)
    if has_started or run.status == "complete":  # else the run's own failure says it all
        run.not_checked = unchecked.after(finished, reason)
    return trace


def _is_program(job: Job) -> bool:
    """Return whether the target is expected to run by itself. It decides only the order of runs."""
    if job.is_training_script:
        return True
    if (
        job.pickle_file
        or job.target is None
        or parse_target(job.target).name
        or job.algo
        or job.framework
    ):
        return False
    return job.source.has_main_guard or not job.source.may_be_env_file


def _skip_probes(trace: Trace) -> Trace:
    trace.run.skipped_as_external.insert(0, side_effects.PROBES)
    trace.run.not_checked = unchecked.all_rules(side_effects.EXTERNAL_RUN)
    return trace


def _preloads(job: Job, framework: Framework) -> tuple[str, ...]:
    """Both runs are forked from one process, which imports the slow packages once."""
    if job.is_training_script:
        return ()
    imported = frameworks.named(job.source.framework)
    return framework.preloads + (imported.env_preloads if imported else ())


def _probe(launcher: Launcher, job: Job) -> Finished:
    try:
        return launcher.run(job)
    except EnvprobeError as refusal:  # if the input is at fault, the traced run will say so too
        return Finished(Trace(Run(status="crashed", failure=str(refusal)), []), [])


def _untraced(probed: Run, status: Status, failure: str | None, found: list[Evidence]) -> Trace:
    """The result of a check that ended with its probes."""
    run = Run(
        status=status,
        target=probed.target,
        command=probed.command,
        versions=probed.versions,
        seconds=probed.seconds,
        evidence=found,
        failure=failure,
        traceback=probed.traceback,
        external_connections=probed.external_connections,
    )
    return Trace(run, [])


def _evidence_of(finished: Finished, job: Job) -> list[Evidence]:
    """What the probes reported, and what the rules make of the way that their process ended."""
    # What a script's own calls showed, before its env was taken, has an instance of that run.
    probed = finished.trace.run
    found = [each for each in probed.evidence if each.instance is None]
    if unchecked.ended_outside_contract(finished):
        return found
    for rule in catalog.RULES.values():
        found += map(evidence.from_fault, rule.on_probes_ended(probed, job))
    return found


def _affordable_steps(probed: Finished, probe_timeout: float) -> int | None:
    """How many steps the traced run has time for, if the probes found the env slow."""
    slow = sent_by_any(probed.processes, messages.ProbesRanOutOfTime)
    if not slow:
        return None
    return max(int(_SLOW_RUN_SHARE * probe_timeout / slow[0].seconds_per_step), 1)
