"""envprobe as pip installs it, run away from the checkout."""

import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parent.parent
MAIN_JOB = ("fixed.py:Fixed", "--algo=dqn", "--set=min_sample_timesteps_per_iteration=20")


def call(*command, cwd=None):
    subprocess.run([str(word) for word in command], cwd=cwd, check=True, capture_output=True)


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a repository, so that uncommitted changes are tested too."""
    copy = tmp_path_factory.mktemp("repository")
    shutil.copytree(ROOT / "envprobe", copy / "envprobe", ignore=shutil.ignore_patterns("__py*"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, copy)
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for arguments in (["init"], ["add", "."], [*identity, "commit", "-m", "all"]):
        call("git", *arguments, cwd=copy)
    return copy


def install(tmp_path, *arguments):
    venv = tmp_path / "venv"
    call(sys.executable, "-m", "venv", venv)
    call(venv / "bin/pip", "install", *arguments)
    return venv


@pytest.mark.parametrize("source", ["wheel", "git"])
@pytest.mark.extended
def test_an_install_runs_the_main_job(project, repository, tmp_path, source):
    package = f"git+{repository.as_uri()}"
    if source == "wheel":
        call(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", tmp_path, repository)
        (package,) = tmp_path.glob("rl_envprobe-*.whl")
    venv = install(tmp_path, "--no-deps", package)
    # The frameworks are borrowed. A path listed like this does not bring its editable envprobe.
    (site,) = venv.glob("lib/*/site-packages")
    (site / "frameworks.pth").write_text(sysconfig.get_path("purelib"))
    project.environment["PYTHONPATH"] = ""
    result = project.run("trace", *MAIN_JOB, "--format=json", command=[venv / "bin/envprobe"])
    assert result.json["iterations"][0]["steps"] == 20
    assert result.json["explanation"]["drivers"][0]["verdict"] == "confirmed"


def test_the_core_works_with_no_extra(project, repository, tmp_path):
    command = [install(tmp_path, repository) / "bin/envprobe"]
    project.environment["PYTHONPATH"] = ""
    for arguments in (
        ["trace", "CartPole-v1", "--save=a.envprobe"],
        ["check", "CartPole-v1"],
        ["report", "a.envprobe"],
        ["diff", "a.envprobe", "a.envprobe", "--exit-code"],
    ):
        result = project.run(*arguments, command=command)
        assert result.code == 0, result.err
    refused = project.run("trace", *MAIN_JOB, command=command)
    assert refused.code == 2
    assert '".[rllib]"' in refused.err
