"""Runs jobs in child processes, within their limits."""

from __future__ import annotations

import contextlib
import ctypes
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from envprobe.frameworks import FRAMEWORKS
from envprobe.launcher import output, run_end, timeout_stacks
from envprobe.launcher.external_runs import ConnectionBlocked
from envprobe.launcher.script_input import ScriptInput
from envprobe.launcher.stall import StallClock
from envprobe.launcher.user_files import UserFiles, recover_run
from envprobe.model.decode import decode
from envprobe.model.errors import EnvprobeError
from envprobe.model.job import Job
from envprobe.render.wording import files as file_wording
from envprobe.render.wording import side_effects as wording
from envprobe.rollback.other_runs import create_owner
from envprobe.rollback.plan import RollbackPlan, write_plan
from envprobe.runfolder import environment, files, layout, pipes, stacks
from envprobe.side_effects.result import SideEffects
from envprobe.storage.collecting.log_files import Copier

_POLL_SECONDS = 0.01
_COUNT_SECONDS = 0.2
_RELAY_SECONDS = 30
# Ray's socket paths, below the scratch folder, must stay within about 100 characters.
_LONGEST_TEMP_PATH = 22


@dataclass(frozen=True)
class Progress:
    """How far a run has come."""

    label: str  # says what a rerun changes; empty for the traced run itself
    iteration: int
    resets: int
    steps: int
    awaits_input: bool = False  # the script's prompt needs the terminal


OnProgress = Callable[[Progress], None]


class Launcher:
    """One supervisor process, which imports `preload` once for all the jobs that it runs.

    Launchers that run the same script share one `script_input` and one `user_files`. Without the
    latter, a run's changes to files are not undone.
    """

    def __init__(
        self,
        preload: Sequence[str] = (),
        on_progress: OnProgress | None = None,
        script_input: ScriptInput | None = None,
        user_files: UserFiles | None = None,
    ) -> None:
        self._user_files = user_files
        self._on_progress = on_progress
        self._input = script_input or ScriptInput()
        self.scratch = new_folder(Job())
        if len(tempfile.gettempdir()) > _LONGEST_TEMP_PATH and os.name == "posix":
            short = tempfile.mkdtemp(prefix="envprobe-", dir="/tmp")
            os.symlink(short, os.path.join(self.scratch, layout.SOCKET_FOLDER))
        reader, self._commands = pipes.make()
        pipe, pipe_options = pipes.hand_over(reader)
        with open(os.path.join(self.scratch, layout.OUTPUT_FILE), "wb") as printed:
            self._supervisor = subprocess.Popen(
                environment.start_command("supervisor", pipe, *preload),
                stdin=subprocess.DEVNULL if sys.__stdin__ is None else None,
                stdout=subprocess.PIPE,
                stderr=printed,
                env=_environment(self.scratch),
                start_new_session=True,  # Ctrl-C is for envprobe, which then reports
                **pipe_options,
            )
        os.close(reader)

    def __enter__(self) -> Launcher:
        return self

    def __exit__(self, *_: object) -> None:
        self._supervisor.kill()  # it has no run by now, but may still be importing
        self._supervisor.communicate()
        os.close(self._commands)
        files.remove(self.scratch)

    def run(self, job: Job, label: str = "") -> run_end.Finished:
        """Run the job to its end or its limit.

        Raises EnvprobeError if it is refused, and ConnectionBlocked if it may not be external.
        """
        folder = new_folder(job, inside=self.scratch)
        try:
            plan = self._write_plan(job, folder)
            copier = Copier(folder)
            with self._input.given_to(folder), copier.running():
                end, side_effects = self._run_to_end(job, folder, label, copier, plan)
            if side_effects.failure:
                raise EnvprobeError(side_effects.failure)
            if side_effects.was_blocked:
                raise ConnectionBlocked(side_effects.external_connections)
            finished = run_end.finish(job, folder, end)
            finished.trace.run.external_connections = side_effects.external_connections
            finished.trace.run.notes += wording.list_limitations(side_effects)
            return finished
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def _write_plan(self, job: Job, run_directory: str) -> RollbackPlan:
        if self._user_files:
            plan = self._user_files.create_plan(job, self.scratch, self._supervisor.pid)
        else:  # the empty directory name matches every path
            owner, store = create_owner(self._supervisor.pid), os.path.join(run_directory, "store")
            plan = RollbackPlan(run_directory, store, owner, ignored_directories=("",))
        try:
            write_plan(run_directory, plan)
        except OSError as error:
            raise EnvprobeError(file_wording.cannot_plan(error)) from None
        return plan

    def _run_to_end(
        self, job: Job, folder: str, label: str, counts: Copier, plan: RollbackPlan
    ) -> tuple[run_end.RunEnd, SideEffects]:
        control, started = files.map_control(folder), time.monotonic()
        echo, end = output.Echo(folder, job.show_output), run_end.RunEnd()
        clock = StallClock(self._supervisor.pid, job.stall_seconds, lambda: _is_slow_work(folder))
        try:
            self._send(folder)
            end.limit = self._wait(job, folder, label, counts, echo, clock)
            if end.limit == "timeout":
                end.stalled_seconds = clock.waited
                control[layout.TIMED_OUT] = 1
                stacks.request(folder)
        except KeyboardInterrupt:
            end.limit = "interrupted"
        finally:
            if control[layout.EXITED]:
                end.exit_code = ctypes.c_int32(control[layout.EXIT_CODE]).value
            end.stop = layout.STOPS[control[layout.STOP]]
            end.seconds = time.monotonic() - started
            end.missed_nodes = not _fetch_from_nodes(control)
            side_effects = self._end_run() or recover_run(plan)
            if self._user_files:
                self._user_files.add_result(plan, side_effects)
        echo.copy()
        if end.limit == "timeout":
            end.stacks = timeout_stacks.read(folder)
        return end, side_effects

    def _send(self, line: str) -> None:
        with contextlib.suppress(BrokenPipeError):
            os.write(self._commands, os.fsencode(line) + b"\n")

    def _end_run(self) -> SideEffects | None:
        """Return the supervisor's answer, or None if it has been killed."""
        assert self._supervisor.stdout is not None
        self._send("end")
        while True:
            # A second Ctrl-C must not leave the run's processes behind.
            with contextlib.suppress(KeyboardInterrupt):
                line = self._supervisor.stdout.readline()
                break
        try:
            return decode(SideEffects, json.loads(line))
        except ValueError:
            return None

    def _wait(
        self,
        job: Job,
        folder: str,
        label: str,
        counts: Copier,
        echo: output.Echo,
        clock: StallClock,
    ) -> run_end.Limit | None:
        """Wait for the run to stop or exit. Returns the limit that it hit first, if any."""
        control = files.map_control(folder)
        started = counted = time.monotonic()
        while not (control[layout.STOP] or control[layout.EXITED]):
            time.sleep(_POLL_SECONDS)
            now = time.monotonic()
            if job.timeout is not None and now - started > job.timeout:
                return "timeout"
            if now - counted < _COUNT_SECONDS:
                continue
            counted = now
            self._show(label, control, counts, echo)
            if control[layout.AWAITS_INPUT]:
                clock.restart()
            elif job.timeout is None and clock.has_stalled(_progress_of(job, control, counts)):
                return "timeout"
            # Each process stops itself at the limit; this is for their sum.
            if counts.steps > job.max_steps:
                return "step_limit"
            if self._supervisor.poll() is not None:
                reason = output.tail(self.scratch) or "it was killed."
                raise EnvprobeError(f"envprobe's helper process ended unexpectedly: {reason}")
        return None

    def _show(self, label: str, control: memoryview, counts: Copier, echo: output.Echo) -> None:
        awaits_input = bool(control[layout.AWAITS_INPUT])
        if self._on_progress:
            iteration = control[layout.PHASE] >> layout.PHASE_SHIFT
            self._on_progress(Progress(label, iteration, counts.resets, counts.steps, awaits_input))
        echo.copy_complete_lines()
        if awaits_input:
            echo.show_prompt()


NewLauncher = Callable[[Sequence[str]], Launcher]  # from the modules that it is to preload


def _progress_of(job: Job, control: memoryview, counts: Copier) -> tuple[int, ...]:
    """A value that changes when the run makes progress."""
    resets = min(counts.resets, job.max_steps)  # no other limit would end a loop of resets
    return resets, counts.steps, control[layout.PHASE], control[layout.HEARTBEAT]


def _is_slow_work(folder: str) -> bool:
    stacks.request(folder)
    return timeout_stacks.show_slow_work(folder)


def _fetch_from_nodes(control: memoryview) -> bool:
    """On a cluster, let the run bring in the nodes' last events. False if it could not."""
    if control[layout.RELAY] == layout.RELAY_RUNS:
        control[layout.RELAY] = layout.RELAY_MUST_FINISH
    deadline = time.monotonic() + _RELAY_SECONDS
    with contextlib.suppress(KeyboardInterrupt):
        while control[layout.RELAY] == layout.RELAY_MUST_FINISH:
            if control[layout.EXITED] or time.monotonic() > deadline:
                break
            time.sleep(_POLL_SECONDS)
    return control[layout.RELAY] != layout.RELAY_MUST_FINISH


def new_folder(job: Job, inside: str | None = None) -> str:
    """Make a run's folder, with its control file and its job."""
    folder = None
    try:
        folder = tempfile.mkdtemp(prefix="envprobe-", dir=inside)
        files.create_control(folder)
        files.write_job(folder, job)
        open(os.path.join(folder, layout.OUTPUT_FILE), "wb").close()
    except OSError as error:
        if folder is not None:
            shutil.rmtree(folder, ignore_errors=True)
        raise EnvprobeError(
            f"Cannot prepare a folder for the run: {error.strerror}. "
            "Set TMPDIR to a folder with free space."
        ) from None
    return folder


def _environment(scratch: str) -> dict[str, str]:
    variables = dict(os.environ)
    for framework in FRAMEWORKS:
        variables |= framework.environment
        for name in framework.hidden_variables:
            variables[environment.hidden_name(name)] = variables.pop(name, "")
    return {
        **variables,
        **environment.get_run_variables(scratch),
        layout.SCRATCH_VARIABLE: scratch,
        "PYTHONUNBUFFERED": "1",
    }
