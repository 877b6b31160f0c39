"""What the commands do to a project's files, however the run ends."""

import os
import signal
import subprocess
import sys
import time

import psutil
import pytest
from rollback.trees import read_tree

import envprobe

pytestmark = pytest.mark.slow

START = """
import os, pathlib, sys, time
from fixed import Fixed
pathlib.Path("model").write_text("one iteration")
log = open("log", "w")
os.remove("old.csv")
pathlib.Path("new").write_text("new")
env = Fixed()
env.reset()
env.step(0)
"""
WAIT = START + "pathlib.Path(f'pid{os.getpid()}').touch()\ntime.sleep(100)"
OLD = {"model": "a week of training", "log": "old log", "old.csv": "1,2"}


@pytest.fixture(autouse=True)
def old_files(project):
    for name, text in OLD.items():
        project.write(name, text)


def contents(project):
    paths = {name: project.folder / name for name in OLD}
    return {name: path.read_text() for name, path in paths.items() if path.exists()}


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def start_waiting_run(project, source=WAIT):
    """Start envprobe, and give it and the script's process once the files are changed."""
    earlier = set(project.folder.glob("pid*"))
    process = project.start("trace", project.write("train.py", source))
    wait_until(lambda: set(project.folder.glob("pid*")) - earlier)
    (flag,) = set(project.folder.glob("pid*")) - earlier
    return process, psutil.Process(int(flag.name.removeprefix("pid")))


def test_a_program_that_ends_by_itself_unchanged_keeps_what_it_wrote(project):
    assert project.trace(project.write("train.py", START))["restored_files"] == []
    assert contents(project) == {"model": "one iteration", "log": ""}
    assert not (project.folder / ".envprobe").exists()


@pytest.mark.parametrize(
    ("ending", "arguments"),
    [
        ("raise ValueError", []),
        ("os.kill(os.getpid(), 9)", []),
        ("time.sleep(100)", ["--timeout", 8]),
        ("while True: env.step(0)", ["--max-steps", 50]),
        ("", ["--no-learn"]),
        ("", ["--framework", "native", "--no-confirm"]),
    ],
    ids=["crash", "killed", "timeout", "step-limit", "changed", "taken-over"],
)
def test_a_program_that_fails_or_is_stopped_or_changed_does_not(project, ending, arguments):
    script = project.write("train.py", START + ending)
    report = project.run("trace", script, "--format", "json", *arguments).json
    assert contents(project) == OLD
    assert not (project.folder / "new").exists()
    assert project.read_output("new") == "new"
    versions = {each["path"]: each["run_version"] for each in report["restored_files"]}
    assert versions.keys() == OLD.keys()
    assert versions["old.csv"] is None
    assert (project.folder / versions["model"]).read_text() == "one iteration"


def test_every_format_says_so_and_a_saved_trace_names_no_home(project, monkeypatch):
    project.write(project.home / "notes", "old")
    script = START + "pathlib.Path.home().joinpath('notes').write_text('new')"
    project.run("trace", project.write("train.py", script), "--no-learn", "--save", "t.envprobe")
    report = envprobe.load(project.folder / "t.envprobe")
    assert report.restored_files[-1].path == "~/notes"
    assert (project.folder / report.restored_files[-1].run_version).read_text() == "new"
    for name in ("text", "markdown", "html"):
        assert "Put back after the run: " in report.render(name)
    subprocess.run(["git", "init", "-q"], cwd=project.folder, check=True)
    assert b".envprobe/" not in subprocess.check_output(["git", "status", "-s"], cwd=project.folder)


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_files_come_back_when_envprobe_is_interrupted_or_killed(project, sent):
    process, _ = start_waiting_run(project)
    process.send_signal(sent)
    process.communicate()
    wait_until(lambda: not list(project.folder.glob(".envprobe/*/saving")))
    assert contents(project) == OLD


def test_files_come_back_when_the_supervisor_is_killed(project):
    process, script = start_waiting_run(project, WAIT.replace('"w")', '"w"); log.close()'))
    script.parent().kill()
    process.communicate()
    script.kill()
    assert contents(project) == OLD


def test_the_next_envprobe_finishes_for_one_that_was_killed_whole(project):
    process, script = start_waiting_run(project)
    everyone = [psutil.Process(process.pid), script.parent(), script]
    for stop in (psutil.Process.suspend, psutil.Process.kill):
        for each in everyone:
            stop(each)
    process.communicate()
    project.write("log", "edited since")
    note = " ".join(project.trace("fixed.py:Fixed", "--no-confirm")["notes"])
    assert not (project.folder / "new").exists()
    assert contents(project) == {**OLD, "log": "edited since"}
    (original,) = project.folder.glob(".envprobe/*/before/log")
    assert original.read_text() == OLD["log"]
    assert "Put back now: model and old.csv." in note
    assert str(original.relative_to(project.folder)) in note


@pytest.mark.parametrize("first_to_end", [0, 1])
def test_two_envprobes_in_one_folder_leave_the_users_version(project, first_to_end):
    source = WAIT.replace('log = open("log", "w")\nos.remove("old.csv")', "")
    processes = [start_waiting_run(project, source)[0] for _ in range(2)]
    for process in (processes[first_to_end], processes[1 - first_to_end]):
        process.send_signal(signal.SIGINT)
        process.communicate()
    assert contents(project) == OLD


def test_the_report_reaches_a_redirection_or_a_file_that_the_program_writes_too(project):
    script = project.write("train.py", START)
    command = [sys.executable, "-m", "envprobe", "trace", script, "--no-learn", "--save", "model"]
    with open(project.folder / "log", "a") as log:
        subprocess.run(command, cwd=project.folder, stdout=log, check=True)
    assert "Not put back" in (project.folder / "log").read_text()
    assert envprobe.load(project.folder / "model").totals.steps == 1


ENV_THAT_WRITES = """
import os, pathlib
from fixed import Fixed

assert pathlib.Path("model").read_text() == "a week of training"
pathlib.Path("model").write_text(str(os.getpid()))
os.mkdir("results")
pathlib.Path(f"results/{os.getpid()}").write_text("new")

class Writes(Fixed):
    pass
"""


@pytest.mark.parametrize("command", ["trace", "check"])
def test_reruns_and_probes_start_from_the_files_as_they_were_and_leave_nothing(project, command):
    project.write("writes.py", ENV_THAT_WRITES)
    before = read_tree(project.folder)
    report = project.run(command, "writes.py:Writes", "--confirm", "--format", "json").json
    assert {each["verdict"] for each in report["explanation"]["drivers"]} == {"confirmed"}
    assert [note for note in report["notes"] if "model" in note or "not finish" in note] == []
    (restored,) = report["restored_files"]
    first_run = (project.folder / restored["run_version"]).read_text()
    assert read_tree(project.folder) == before
    assert project.read_output(f"results/{first_run}") == "new"
    assert len(os.listdir(project.folder / ".envprobe")) == 2  # with .gitignore


def limit_file_size():
    """This stands for a full disk."""
    import resource

    resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, 2**20))


@pytest.mark.parametrize("obstacle", ["no-directory", "no-space"])
@pytest.mark.parametrize("no_seccomp", ["", "1"])
def test_a_file_that_cannot_be_saved_is_not_changed(project, obstacle, no_seccomp):
    project.environment["ENVPROBE_NO_SECCOMP"] = no_seccomp
    project.write("big", bytes(2**21))
    if obstacle == "no-directory":
        project.write(".envprobe", "")
    script = "try:\n    open('big', 'w')\nexcept BaseException:\n    open('log', 'w')"
    result = project.run("trace", project.write("train.py", script), preexec_fn=limit_file_size)
    assert result.code == 2
    message = result.err
    assert "stopped before it changed big" in message
    assert (project.folder / "big").stat().st_size == 2**21
    assert contents(project) == OLD
    assert not (project.folder / ".envprobe").is_dir()


def test_a_program_may_not_delete_the_saved_originals(project):
    script = project.write("train.py", START + "import shutil; shutil.rmtree('.envprobe')")
    assert "leave .envprobe/ alone" in project.refusal("trace", script)
    assert contents(project) == OLD


@pytest.mark.parametrize("command", ["trace", "check"])
def test_a_refusal_says_what_became_of_the_files(project, command):
    script = """
        import glob, os, shutil
        open("model", "w").close()
        open("log", "w").close()
        open("new", "w").close()
        (saving,) = glob.glob(".envprobe/*/saving")
        shutil.rmtree(os.path.dirname(saving))
    """
    message = project.refusal(command, project.write("train.py", script))
    assert "Put back after the run: log and model." in message
    assert "Moved aside: new. The run's new file is .envprobe/" in message


def test_what_a_ray_worker_changes_is_put_back(project):
    pytest.importorskip("ray")
    script = """
        import pathlib, ray
        ray.get(ray.remote(lambda: pathlib.Path("model").write_text("a worker's")).remote())
        raise ValueError("the worker has written")
    """
    report = project.trace(project.write("train.py", script), code=3)
    assert "the worker has written" in report["failure"]
    assert [each["path"] for each in report["restored_files"]] == ["model"]
    assert contents(project) == OLD


def test_wrap_leaves_files_and_file_calls_alone(project):
    project.python("""
        import envprobe
        from fixed import Fixed
        envprobe.wrap(Fixed()).reset()
        assert type(open) is type(len)
        open("model", "w").write("new")
    """)
    assert contents(project)["model"] == "new"
