"""Carries out --audit: makes the reruns that the rules ask for, and records their verdicts."""

from __future__ import annotations

import dataclasses
import itertools
import pickle
import sys
from collections.abc import Sequence
from pathlib import Path

from envprobe import frameworks
from envprobe.audit import baseline
from envprobe.audit.learner import Learner
from envprobe.launcher import external_runs
from envprobe.launcher.external_runs import ConnectionBlocked
from envprobe.launcher.launcher import Launcher, NewLauncher
from envprobe.model.audit import (
    MOST_STEPS,
    RECORDING_FILE,
    TRIAL_FILE,
    CannotCheck,
    Recording,
    Trial,
)
from envprobe.model.errors import EnvprobeError, no_learner
from envprobe.model.framework import Framework
from envprobe.model.job import Job, Override
from envprobe.model.trace import AuditVerdict, Run, Trainer
from envprobe.model.words import assignments, sentence
from envprobe.render.wording import run_end as wording
from envprobe.render.wording.side_effects import EXTERNAL_RUN
from envprobe.rules import evidence
from envprobe.rules.catalog import AUDIT_RULES

_SECONDS_OF_RERUN = 120  # with no --timeout


def audit(job: Job, run: Run, libraries: Sequence[str], new_launcher: NewLauncher) -> None:
    """Add the verdicts to the traced run, whose processes have imported `libraries`."""
    run.audit = []
    if external_runs.forbids_reruns(job, run):
        _skip_as_external(run)
        return
    try:
        framework = _covered_framework(run)
        rerun_job = _job_of_reruns(job, framework, run.trainer)
        modules = [*libraries, *framework.preloads]
        uses_torch = any(module.partition(".")[0] == "torch" for module in modules)
        with new_launcher(modules) as launcher:
            learner = baseline.find_learner(_Reruns(rerun_job, launcher).make, uses_torch)
            _judge(learner, run)
        _note_changes(rerun_job.overrides[len(job.overrides) :], learner, run)
    except CannotCheck as problem:
        if isinstance(problem, baseline.NothingLearns) and _is_demo_of_env(job, run):
            raise no_learner(job.target) from None
        leave_unchecked(run, str(problem))
    except ConnectionBlocked as blocked:
        external_runs.add_connections(run, blocked.addresses)
        _skip_as_external(run)
    except KeyboardInterrupt:
        run.status, run.failure = "interrupted", wording.RERUNS_INTERRUPTED
        leave_unchecked(run, "The audit was interrupted.")


def leave_unchecked(run: Run, reason: str) -> None:
    """Give each rule that has no verdict yet this reason."""
    verdicts = run.audit or []
    rest = AUDIT_RULES[len(verdicts) :]
    run.audit = verdicts + [AuditVerdict(rule.name, "not_checked", reason) for rule in rest]


def _skip_as_external(run: Run) -> None:
    run.skipped_as_external.append("--audit")
    leave_unchecked(run, EXTERNAL_RUN)


def _covered_framework(run: Run) -> Framework:
    framework = frameworks.named(run.trainer.framework)
    if run.status not in ("complete", "step_limit"):
        raise CannotCheck("The traced run did not finish.")
    if framework is None or framework.audit is None:
        title = frameworks.title_in_sentence(run.trainer.framework)
        raise CannotCheck(f"The audit does not cover {title}.")
    return framework


def _job_of_reruns(job: Job, framework: Framework, trainer: Trainer) -> Job:
    assert framework.audit is not None
    settings = framework.load(framework.audit).settings_of_reruns(trainer)
    return dataclasses.replace(
        job,
        overrides=(*job.overrides, *(Override([k], v, "rerun") for k, v in settings.items())),
        iterations=sys.maxsize,
        max_steps=2 * MOST_STEPS,  # reached only by steps that the audit does not see
        timeout=job.timeout or _SECONDS_OF_RERUN,
        no_learn=False,
        rerun=True,
        ray_address=None,
        show_output=False,
    )


def _judge(learner: Learner, run: Run) -> None:
    assert run.audit is not None
    for rule in AUDIT_RULES:
        try:
            found = rule.on_audit(learner)
        except CannotCheck as problem:
            run.audit.append(AuditVerdict(rule.name, "not_checked", str(problem)))
            continue
        if isinstance(found, str):
            run.audit.append(AuditVerdict(rule.name, "passed", found))
            continue
        run.audit.append(AuditVerdict(rule.name, "failed", found.message))
        run.evidence.append(evidence.from_fault(found))
        if rule.explains_others:
            leave_unchecked(run, f"{rule.name} has to be fixed first.")
            return


def _note_changes(overrides: Sequence[Override], learner: Learner, run: Run) -> None:
    if learner.lowered_limit:
        run.notes.append(
            f"To bring about truncations, the audit lowered the time limit from "
            f"{learner.baseline.time_limit} to {learner.lowered_limit} steps in its reruns."
        )
    if overrides:
        settings = assignments({each.key: each.value for each in overrides})
        run.notes.append(f"To keep its reruns short, the audit set {settings}.")


def _is_demo_of_env(job: Job, run: Run) -> bool:
    """True if the target defines the env, and plays it only under its main guard."""
    files = {Path(each.file).name for each in run.env_types if each.file}
    return job.source.has_main_guard and Path(job.target or "").name in files


class _Reruns:
    """Forks each rerun from one process, which has made the program's imports."""

    def __init__(self, job: Job, launcher: Launcher) -> None:
        self._folder = Path(launcher.scratch)
        self._job = dataclasses.replace(job, audit_folder=launcher.scratch)
        self._launcher = launcher
        self._numbers = itertools.count(1)
        self._failures: dict[bytes, str] = {}  # so that no rule repeats a rerun that fails

    def make(self, trial: Trial) -> Recording:
        """Raises CannotCheck if it does not get far enough."""
        pickled = pickle.dumps(trial)
        if pickled not in self._failures:
            try:
                return self._run(pickled)
            except (CannotCheck, EnvprobeError, OSError) as problem:
                self._failures[pickled] = sentence(str(problem))
        raise CannotCheck(self._failures[pickled])

    def _run(self, trial: bytes) -> Recording:
        recording = self._folder / RECORDING_FILE
        recording.unlink(missing_ok=True)
        (self._folder / TRIAL_FILE).write_bytes(trial)
        run = self._launcher.run(self._job, f"audit {next(self._numbers)}").trace.run
        if run.status == "interrupted":
            raise KeyboardInterrupt
        if run.status not in ("complete", "step_limit"):
            raise CannotCheck(f"A rerun did not finish. {run.failure}")
        if not recording.exists():
            raise CannotCheck(
                "The audit needs a single-agent Gymnasium env that is stepped in the learner's "
                "own process."
            )
        found: Recording = pickle.loads(recording.read_bytes())
        return found
