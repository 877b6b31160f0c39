"""Starts a program as the user's shell would, and records it to its end."""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass

from envprobe.analysis.analyser import Analysis
from envprobe.launcher import launcher, run_end, signals
from envprobe.launcher.live_report import LiveReport
from envprobe.model.errors import EnvprobeError
from envprobe.model.job import Job
from envprobe.model.target import cannot_start, parse_target
from envprobe.model.trace import Gate, Trace
from envprobe.runfolder import environment, files


@dataclass
class Watched:
    """A program that has ended. It has no result if envprobe has failed, or refuses it."""

    exit_code: int  # negative for a signal
    result: tuple[Analysis, Trace] | None = None
    refusal: EnvprobeError | None = None


def watch(job: Job, gate: Gate | None, save: str | None, say: Callable[[str], None]) -> Watched:
    """Run the job's program. A failure of envprobe is told to `say`, and harms nothing."""
    try:
        folder = launcher.new_folder(job)
    except EnvprobeError as error:
        say(f"{error} The program runs, and is not recorded.")
        return Watched(_start(job, signals.Forwarder(""), dict(os.environ)).wait())
    try:
        forwarder = signals.Forwarder(folder)
        start = run_end.new_run(job, is_script=True)
        start.gate = gate
        report = LiveReport(folder, start, save)
        program = _start(job, forwarder, _environment(folder))
        report.start()
        return _finish(report, program.wait(), say)
    finally:
        files.remove(folder)


def _finish(report: LiveReport, exit_code: int, say: Callable[[str], None]) -> Watched:
    watched = Watched(exit_code)
    try:
        watched.result = report.finish(exit_code)
    except EnvprobeError as refusal:
        watched.refusal = refusal
    except Exception as error:
        say(f"The recording failed, so there is no report ({error!r}). The program ran to its end.")
    if report.save_problem:
        say(report.save_problem)
    return watched


def _start(
    job: Job, forwarder: signals.Forwarder, variables: dict[str, str]
) -> subprocess.Popen[bytes]:
    command = [*_command(job.target or ""), *job.script_args]
    try:  # the user's shell may have opened further descriptors for it
        program = subprocess.Popen(command, env=variables, close_fds=False)
    except OSError as error:
        raise cannot_start(command[0], error) from None
    forwarder.pass_on_to(program)
    return program


def _command(text: str) -> list[str]:
    target = parse_target(text)
    if target.program is not None:
        return [target.program]
    if target.main_module is not None:
        return [sys.executable, "-m", target.main_module]
    if target.path is not None and target.name is None:
        return [sys.executable, target.path]
    return environment.start_command("target", text)


def _environment(folder: str) -> dict[str, str]:
    return {**os.environ, **environment.get_run_variables(folder)}
