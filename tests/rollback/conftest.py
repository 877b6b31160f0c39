import os
import subprocess
import threading

import pytest

from envprobe.launcher.launcher import Launcher
from envprobe.launcher.user_files import UserFiles
from envprobe.model.job import Job
from envprobe.runfolder.environment import NO_SECCOMP_VARIABLE
from envprobe.side_effects import syscalls

# Gives a script run_outside(command), which runs a shell command in a process outside the run.
PRELUDE = """
def run_outside(command):
    with open({request!r}, "w") as request:
        request.write(command)
    with open({response!r}) as response:
        response.read()
"""


@pytest.fixture(scope="session")
def has_seccomp():
    return syscalls.is_supported()


@pytest.fixture
def seccomp(has_seccomp):
    if not has_seccomp:
        pytest.skip("system calls cannot be observed here")


@pytest.fixture
def snapshot(monkeypatch):
    monkeypatch.setenv(NO_SECCOMP_VARIABLE, "1")


@pytest.fixture(params=["seccomp", "snapshot"])
def each_monitor(request):
    request.getfixturevalue(request.param)
    return request.param


@pytest.fixture
def run_script(project, monkeypatch):
    """Run a script and restore its files, as `check` would. Return the Run."""
    monkeypatch.chdir(project.folder)
    monkeypatch.setenv("HOME", str(project.home))
    request, response, script = (project.folder.parent / name for name in ("in", "out", "run.py"))
    os.mkfifo(request)
    os.mkfifo(response)

    def serve_commands():
        while command := request.read_text():
            subprocess.run(command, shell=True, cwd=project.folder, check=False)
            response.write_text("")

    def run(source):
        project.write(script, source)
        prelude = PRELUDE.format(request=str(request), response=str(response))
        script.write_text(prelude + script.read_text())
        user_files = UserFiles(runs_again=True)
        with Launcher(user_files=user_files) as launcher:
            run = launcher.run(Job(target=str(script), timeout=120)).trace.run
        user_files.add_to(run)
        assert run.traceback is None, run.traceback
        return run

    server = threading.Thread(target=serve_commands, daemon=True)
    server.start()
    yield run
    request.write_text("")
    server.join()
