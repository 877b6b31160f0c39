"""Every Python that a run starts is recorded, or else named."""

import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from envprobe.bootstrap import site_hook

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="uses /proc")]

WORKER = """
class Env:
    def reset(self):
        return 0
    def step(self, action):
        return 0, 1.0, True, {}

env = Env()
for _ in range(7):
    env.reset(), env.step(0)
"""
SITE_PACKAGES = Path(sysconfig.get_path("purelib"))


@pytest.fixture(scope="module")
def bare_python(tmp_path_factory):
    """An interpreter that has NumPy and no envprobe."""
    directory = tmp_path_factory.mktemp("bare")
    venv.create(directory, symlinks=True)
    (site_packages,) = directory.glob("lib/python*/site-packages")
    numpy_directory = Path(pytest.importorskip("numpy").__file__).parent
    for path in numpy_directory.parent.glob("numpy*"):
        (site_packages / path.name).symlink_to(path)
    return directory / "bin/python"


def test_the_installed_hook_is_current_and_changes_nothing_outside_a_run():
    installed_hook = SITE_PACKAGES / "_envprobe_site_hook.py"
    assert installed_hook.read_text() == Path(site_hook.__file__).read_text(), "reinstall envprobe"
    source = (
        "import os, sys; print([n for n in [*sys.modules, *os.environ] if 'envprobe' in n.lower()])"
    )
    printed = subprocess.check_output([sys.executable, "-I", "-c", source], env={}, text=True)
    assert printed.strip() == "['_envprobe_site_hook']"


@pytest.mark.parametrize("command", ["trace", "run"])
def test_a_launcher_that_changes_the_environment(project, command):
    project.write("worker.py", WORKER)
    lines = [
        "#!/bin/sh",
        "export PYTHONPATH=$PWD",
        "python worker.py",
        "python -I worker.py",
        f"env -i {sys.executable} worker.py",
    ]
    launcher = project.write_program("train.sh", "\n".join(lines))
    report = project.trace(launcher) if command == "trace" else project.watch(launcher)
    assert report["totals"]["steps"] == 21
    assert not [note for note in report["notes"] if "could not record" in note]


def test_a_worker_with_its_own_environment_and_interpreter(project, bare_python):
    project.write("worker.py", WORKER)
    source = f"""
        import subprocess
        subprocess.run([{str(bare_python)!r}, "worker.py"], env={{b"PYTHONPATH": b"."}}, check=True)
    """
    assert project.trace(project.write("train.py", source))["totals"]["steps"] == 7


def test_a_python_that_is_out_of_reach_is_named(project, bare_python):
    source = f"{WORKER}\nimport os\nos.system('PYTHONPATH= {bare_python} worker.py')"
    project.write("worker.py", WORKER)
    report = project.trace(project.write("train.py", source))
    assert report["totals"]["steps"] == 7
    (note,) = report["notes"]
    assert "could not record" in note and os.path.basename(os.path.realpath(bare_python)) in note
