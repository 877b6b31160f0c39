"""Random file operations by Python, a shell and C are undone byte for byte."""

import os
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from rollback import random_operations
from rollback.trees import read_tree

from envprobe.launcher.launcher import Launcher
from envprobe.launcher.user_files import UserFiles
from envprobe.model.job import Job
from envprobe.model.trace import Run

pytestmark = pytest.mark.slow

SCRIPT = random_operations.__file__
SEEDS = range(*map(int, os.environ.get("ROLLBACK_SEEDS", "0-40").split("-")))


def reset_project(directory):
    for path in directory.iterdir():
        shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
    random_operations.create_project(directory)
    return read_tree(directory)


def test_the_directory_is_restored(tmp_path, monkeypatch, each_monitor):
    monkeypatch.chdir(tmp_path)
    user_files, restored_count = UserFiles(runs_again=True), 0
    with Launcher(user_files=user_files) as launcher:
        for seed in SEEDS:
            expected, is_rerun = reset_project(tmp_path), seed % 2 == 1
            arguments = (str(seed), str(random.Random(seed).randrange(3, 45)))
            run = launcher.run(Job(SCRIPT, script_args=arguments, rerun=is_rerun)).trace.run
            assert run.traceback is None, run.traceback
            assert read_tree(tmp_path) == expected, seed
            assert each_monitor == "snapshot" or os.path.samefile("a", "twin"), seed
            if is_rerun:
                assert not os.path.exists(".envprobe"), seed
                continue
            user_files.add_to(run := Run())
            assert not [note for note in run.notes if "Not put back" in note], seed
            assert all(os.path.lexists(file.run_version or ".") for file in run.restored_files)
            restored_count += len(run.restored_files)
    assert restored_count > len(SEEDS)


@pytest.mark.parametrize("seed", SEEDS[:3])
def test_the_directory_is_restored_after_sigkill(tmp_path, each_monitor, wait_until, seed):
    directory, fifo = tmp_path / "project", tmp_path / "fifo"
    directory.mkdir()
    os.mkfifo(fifo)
    expected = reset_project(directory)
    command = [sys.executable, "-m", "envprobe", "trace", SCRIPT, "--", str(seed), "30", fifo]
    with subprocess.Popen(command, cwd=directory) as process:
        fifo.read_text()
        time.sleep(random.Random(seed).uniform(0, 0.2))
        assert list(directory.glob(".envprobe/*/saving"))
        process.kill()
    wait_until(lambda: not list(Path(directory).glob(".envprobe/*/saving")))
    assert read_tree(directory) == expected
