"""Starts each run, and ends everything that the run started, even if envprobe itself is killed.

It reads a run's folder from a pipe and starts that run. At the next line, or when the pipe closes,
it has the run's envs closed, kills it, restores the user's files, and answers with its SideEffects
as a line of JSON. Modules named as arguments are imported once, and each run is forked from here,
so a rerun pays no import. Its stdin is the user's, and is left to the runs.
"""

from __future__ import annotations

import contextlib
import importlib
import json
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable

from envprobe.bootstrap import close_requests
from envprobe.child import descendants
from envprobe.rollback.plan import read_plan
from envprobe.runfolder import environment, files, layout, pipes
from envprobe.side_effects.monitor import Monitor
from envprobe.side_effects.result import SideEffects

CAN_FORK = sys.platform == "linux"  # macOS's system libraries are not safe across a fork

_STDOUT, _STDERR = 1, 2
_READ_BYTES = 2**16
_THREAD_EXIT_SECONDS = 5


def serve(pipe: str, *preload: str) -> str:
    """Start and end each run. It returns only in a forked run, with that run's folder."""
    commands, answers = pipes.take(pipe), os.dup(_STDOUT)
    os.dup2(_STDERR, _STDOUT)  # or what an import prints would pass for an answer
    descendants.adopt_orphans()
    monitor_class = _choose_monitor_class()
    if CAN_FORK:
        _import_all(preload)
    scratch = os.environ[layout.SCRATCH_VARIABLE]
    pointer_path = os.path.join(scratch, layout.CURRENT_RUN_FILE)
    while folder := _read_line(commands):
        with contextlib.suppress(OSError), open(pointer_path, "wb") as file:
            file.write(os.fsencode(folder))
        plan = read_plan(folder)
        assert plan is not None
        monitor = monitor_class(folder, plan)
        output_reader, output_writer = os.pipe()
        if CAN_FORK:
            pid = os.fork()
            if pid == 0:
                for descriptor in (commands, answers, output_reader):
                    os.close(descriptor)
                _detach(output_writer)
                descendants.exit_with_parent()
                monitor.attach()
                return folder
            wait = None
        else:
            process = _spawn(folder, output_writer)
            pid, wait = process.pid, process.wait
        os.close(output_writer)
        monitor.start()
        side_effects = _supervise(folder, pid, wait, output_reader, commands, monitor)
        # It fails if envprobe has been killed.
        with contextlib.suppress(OSError), open(answers, "wb", closefd=False) as file:
            file.write(json.dumps(side_effects, default=vars).encode() + b"\n")
    files.remove(scratch)
    os._exit(0)


def _choose_monitor_class() -> type[Monitor]:
    if CAN_FORK and not os.environ.get(environment.NO_SECCOMP_VARIABLE):
        from envprobe.side_effects import syscall_monitor, syscalls

        if syscalls.is_supported():
            return syscall_monitor.SyscallMonitor
    from envprobe.side_effects import snapshot_monitor

    return snapshot_monitor.SnapshotMonitor


def _import_all(modules: Iterable[str]) -> None:
    for module in modules:
        with contextlib.suppress(Exception):  # the run will meet the same error, and report it
            importlib.import_module(module)


def _read_line(commands: int) -> str:
    line = b""
    while (byte := os.read(commands, 1)) not in (b"", b"\n"):
        line += byte
    return os.fsdecode(line)


def _detach(output: int) -> None:
    """Give a forked run what `_spawn` gives a new process: a session, and the pipe."""
    os.setsid()
    os.dup2(output, _STDOUT)
    os.dup2(output, _STDERR)
    os.close(output)


def _spawn(folder: str, output: int) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        environment.start_command("job", folder),
        stdout=output,
        stderr=output,
        start_new_session=True,
    )


def _supervise(
    folder: str,
    pid: int,
    wait: Callable[[], int] | None,
    output: int,
    commands: int,
    monitor: Monitor,
) -> SideEffects:
    """Keep the run's output and exit code, and end the run when envprobe says so.

    `wait` gives the exit code of a run that was not forked.
    """
    threads = [
        threading.Thread(target=_report_exit, args=(folder, pid, wait), daemon=True),
        threading.Thread(target=_keep_output, args=(folder, output), daemon=True),
    ]
    for thread in threads:
        thread.start()
    _read_line(commands)
    ended_by_itself = _has_ended_by_itself(folder)
    monitor.side_effects.unrecorded_pythons = monitor.list_unrecorded_pythons()
    if not monitor.has_stopped_run:  # else its calls stay suspended, and `close` could not finish
        monitor.side_effects.has_unclosed_envs = not close_requests.close_envs(folder)
    descendants.kill_all()
    if not CAN_FORK:
        descendants.kill_group(pid)  # no process adopts the run's orphans there
    for thread in threads:
        thread.join(_THREAD_EXIT_SECONDS)
    return monitor.finish(ended_by_itself)


def _has_ended_by_itself(folder: str) -> bool:
    """True if the program has exited without an error, and was neither stopped nor taken over."""
    control = files.map_control(folder)
    is_cut_short = control[layout.STOP] or control[layout.GENERATION] or control[layout.EXIT_CODE]
    return bool(control[layout.EXITED]) and not is_cut_short


def _keep_output(folder: str, output: int) -> None:
    """Copy from a pipe, since a file on a full disk would make the user's own print() raise."""
    path = os.path.join(folder, layout.OUTPUT_FILE)
    with open(output, "rb", buffering=0) as pipe, open(path, "ab", buffering=0) as file:
        while text := pipe.read(_READ_BYTES):
            with contextlib.suppress(OSError):
                file.write(text)


def _report_exit(folder: str, pid: int, wait: Callable[[], int] | None) -> None:
    control = files.map_control(folder)

    def report(code: int) -> None:
        control[layout.EXIT_CODE] = code % 2**32
        control[layout.EXITED] = 1

    if wait is not None:
        report(wait())
        return
    with contextlib.suppress(ChildProcessError):  # raised once no child is left
        while True:  # adopted orphans need reaping too
            ended, status = os.wait()
            if ended == pid:
                report(os.waitstatus_to_exitcode(status))
