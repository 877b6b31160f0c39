"""Runs a job, and the reruns that prove its explanation."""

from __future__ import annotations

import contextlib
import dataclasses
import json
from collections.abc import Callable

from envprobe import frameworks
from envprobe.analysis import experiments, rerun_verdicts, want
from envprobe.analysis.analyser import analyse
from envprobe.analysis.lawcheck import LawCheck
from envprobe.config import values
from envprobe.launcher import auditing, external_runs
from envprobe.launcher.external_runs import ConnectionBlocked
from envprobe.launcher.launcher import Launcher, NewLauncher, OnProgress
from envprobe.launcher.run_end import Finished
from envprobe.launcher.script_input import ScriptInput
from envprobe.launcher.user_files import UserFiles
from envprobe.model import messages
from envprobe.model.errors import EnvprobeError
from envprobe.model.framework import Framework
from envprobe.model.job import Job, Override
from envprobe.model.trace import WHOLE_RUN_STATUSES, Rerun, Suggestion, Trace
from envprobe.model.words import assignments
from envprobe.render.wording import run_end as run_end_wording
from envprobe.render.wording import side_effects as side_effect_wording
from envprobe.render.wording import suggestion as wording
from envprobe.storage.collecting.processes import sent_by_any


def run_job(
    job: Job, confirm: bool | None, wanted_text: str | None, on_progress: OnProgress | None = None
) -> Trace:
    """Trace the job. `confirm` and `wanted_text` are the options --confirm and --want."""
    wanted = values.parse_want(wanted_text) if wanted_text else None
    user_files = UserFiles(runs_again=bool(confirm or wanted or job.audit))
    new_launcher = launcher_maker(on_progress, user_files)
    with user_files.adding_to_refusal():
        trace = trace_and_rerun(job, confirm, wanted, new_launcher)
    user_files.add_to(trace.run)
    external_runs.add_note(job, trace.run)
    return trace


def launcher_maker(on_progress: OnProgress | None, user_files: UserFiles) -> NewLauncher:
    """Makes the launchers for all runs of one target."""
    script_input = ScriptInput()
    return lambda preloads: Launcher(preloads, on_progress, script_input, user_files)


def trace_and_rerun(
    job: Job, confirm: bool | None, wanted: dict[str, int] | None, new_launcher: NewLauncher
) -> Trace:
    """The traced run, with the results of its reruns."""
    finished = _trace_and_explain(job, confirm, wanted, new_launcher)
    if job.audit:
        imported = sent_by_any(finished.processes, messages.LibrariesImported)
        libraries = dict.fromkeys(module for each in imported for module in each.modules)
        auditing.audit(job, finished.trace.run, list(libraries), new_launcher)
    return finished.trace


def _trace_and_explain(
    job: Job, confirm: bool | None, wanted: dict[str, int] | None, new_launcher: NewLauncher
) -> Finished:
    job = dataclasses.replace(job, needs_lengths=bool(wanted and wanted.keys() != {"steps"}))
    framework = _expected_framework(job)
    expects_reruns = not job.predict and (wanted or _confirms(confirm, job.is_training_script))
    preloads = framework.preloads if framework and expects_reruns else ()
    with contextlib.ExitStack() as stack:
        launcher = first_launcher = stack.enter_context(new_launcher(preloads))
        if preloads and _may_be_script(job, framework):
            # A script gets a fresh Python, as it would alone. The other one imports meanwhile.
            first_launcher = stack.enter_context(new_launcher(()))
        finished = first_launcher.run(job)
        trace, run = finished.trace, finished.trace.run
        confirms = _confirms(confirm, run.is_script)  # only the run shows for certain what it is
        if run.status not in WHOLE_RUN_STATUSES or not (wanted or confirms):
            return finished
        reruns = _Reruns(job, analyse(trace).check, launcher)
        try:
            if confirms and not job.predict and not reruns.attempt(reruns.confirm):
                run.experiments = []
                run.skipped_as_external += ["--confirm"] if confirm else []
            if wanted:
                reruns.suggest(wanted)
        except KeyboardInterrupt:
            run.status, run.failure = "interrupted", run_end_wording.RERUNS_INTERRUPTED
        return finished


def _expected_framework(job: Job) -> Framework | None:
    """The framework that will probably train. One that envprobe is to start must be installed."""
    if job.is_training_script:
        return frameworks.named(job.source.framework)
    framework = frameworks.for_job(job)
    frameworks.require_installed(framework)
    return framework


def _may_be_script(job: Job, framework: Framework | None) -> bool:
    """If no option chose a trainer, the file may yet turn out to have a loop of its own."""
    return job.is_training_script or framework is frameworks.DEFAULT


def _confirms(option: bool | None, is_script: bool) -> bool:
    """Whether to test the drivers. Unless the option says, a script is not run again."""
    return not is_script if option is None else option


class _Reruns:
    """Makes the reruns that analysis plans, each only once, and adds their results to the Run."""

    def __init__(self, job: Job, law_check: LawCheck, launcher: Launcher) -> None:
        self._job = job
        self._law_check = law_check
        self._launcher = launcher
        self._run = law_check.run
        self._results: dict[str, LawCheck | EnvprobeError] = {}

    def attempt(self, make_reruns: Callable[[], None]) -> bool:
        """Call `make_reruns`. Return False if the program is external, or a rerun shows that."""
        if external_runs.forbids_reruns(self._job, self._run):
            return False
        try:
            make_reruns()
        except ConnectionBlocked as blocked:
            external_runs.add_connections(self._run, blocked.addresses)
            return False
        return True

    def confirm(self) -> None:
        """Test each driver."""
        self._run.experiments = experiments.plan(self._law_check)
        for experiment in self._run.experiments:
            if experiment.control is not None:
                self._measure(experiment.control, iterations=1)
            self._measure(experiment.treatment, iterations=1)
            experiment.verdict = rerun_verdicts.judge(experiment, self._law_check)

    def suggest(self, wanted: dict[str, int]) -> None:
        """Find the change that gives these counts, and verify it."""
        self._run.suggestion = suggestion = wording.suggestion(want.solve(self._law_check, wanted))
        if self._job.predict:
            if suggestion.found:
                suggestion.message = wording.PREDICTED_ONLY
        elif suggestion.settings and not self.attempt(lambda: self._verify(suggestion)):
            self._run.skipped_as_external.append("--want")
            if suggestion.found:
                suggestion.message = side_effect_wording.NOT_VERIFIED

    def _verify(self, suggestion: Suggestion) -> None:
        """Rerun with the suggested settings, even where they give only the nearest count."""
        rerun = Rerun(suggestion.settings)
        self._measure(rerun, self._job.iterations)
        suggestion.measured = rerun.measured[0] if rerun.measured else None
        if suggestion.found:
            suggestion.verified = want.is_verified(rerun, suggestion.wanted)
            suggestion.message = wording.on_rerun(suggestion.wanted, rerun)

    def _measure(self, rerun: Rerun, iterations: int) -> None:
        """Make the rerun, unless the same one has been made, and fill in its results."""
        key = json.dumps([rerun.changes, iterations], sort_keys=True)
        if key not in self._results:
            try:
                self._results[key] = analyse(self._launch(rerun, iterations)).check
            except EnvprobeError as refusal:
                self._results[key] = refusal
        result = self._results[key]
        if isinstance(result, EnvprobeError):
            rerun.failure = str(result)
            return
        rerun_verdicts.record(rerun, result)
        if not rerun.measured and not rerun.failure:
            rerun.failure = run_end_wording.RERUN_WITHOUT_ITERATION

    def _launch(self, rerun: Rerun, iterations: int) -> Trace:
        job, label = self._job_for(rerun, iterations), assignments(rerun.changes)
        trace = self._launcher.run(job, label).trace
        if trace.run.status == "crashed" and job.no_learn and not self._job.no_learn:
            # A subclass or a callback may need the results of an update.
            trace = self._launcher.run(dataclasses.replace(job, no_learn=False), label).trace
        if trace.run.status == "interrupted":
            raise KeyboardInterrupt
        return trace

    def _job_for(self, rerun: Rerun, iterations: int) -> Job:
        law = self._law_check.law
        assert law is not None
        changes = [
            Override(key.split(".", 1), value, "rerun") for key, value in rerun.changes.items()
        ]
        return dataclasses.replace(
            self._job,
            overrides=(*self._job.overrides, *changes),
            iterations=iterations,
            no_learn=not law.waits_on_learning({**law.values, **rerun.changes}),
            rerun=True,
            show_output=False,
        )
