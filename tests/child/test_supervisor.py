"""One supervisor runs many jobs, each from a clean start, and leaves no process behind."""

import os
import sys
from pathlib import Path

import psutil
import pytest

from envprobe.launcher.launcher import Launcher
from envprobe.model.job import Job

PLAY = """
import os, subprocess, sys

class Env:
    def reset(self):
        return 0
    def step(self, action):
        return 0, 1.0, True, {}

env = Env()
env.reset(), env.step(0)
"""


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(launcher, ending, **options):
    Path("train.py").write_text(PLAY + ending)
    return launcher.run(Job("train.py", **options)).trace.run


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere each run is a new Python")
def test_runs_share_one_import_and_no_state(monkeypatch):
    Path("heavy.py").write_text("open('imports', 'a').write('x'); print('loaded'); runs = 0")
    monkeypatch.setenv("PYTHONPATH", os.getcwd(), prepend=os.pathsep)
    with Launcher(["heavy", "no_such_module"]) as launcher:
        for _ in range(2):
            ending = "import heavy; heavy.runs += 1; sys.exit(10 + heavy.runs)"
            assert run(launcher, ending).failure == "train.py exited with code 11."
    assert Path("imports").read_text() == "x"


def test_a_process_that_a_run_leaves_behind_is_ended():
    ending = """
sleeper = subprocess.Popen([sys.executable, "-I", "-c", "import time; time.sleep(600)"])
open("pid", "w").write(str(sleeper.pid))
"""
    with Launcher() as launcher:
        assert run(launcher, ending).status == "complete"
        pid = int(Path("pid").read_text())
        assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def test_a_run_has_no_folder_of_ours_on_its_path():
    ending = """
ours = [entry for entry in sys.path if entry.endswith(("child", "site"))]
print(ours, sys.argv)
sys.exit(1)
"""
    with Launcher() as launcher:
        printed = run(launcher, ending, script_args=("--n", "3")).output_tail
    assert printed == "[] ['train.py', '--n', '3']"


def test_files_in_the_working_folder_do_not_hide_the_supervisors_imports():
    for name in ("psutil", "dataclasses", "json"):
        Path(f"{name}.py").write_text("raise SystemExit('the wrong module')")
    with Launcher() as launcher:
        assert run(launcher, "").status == "complete"
