"""With no --timeout, a run is stopped once it makes no progress, and not for being slow."""

import dataclasses
import os
import subprocess
import sys

import pytest

from envprobe.launcher import checking
from envprobe.launcher.launcher import Launcher
from envprobe.model.job import Job

pytestmark = pytest.mark.slow

ENV = """
import gymnasium as gym, os, threading, time

def work(seconds):
    end = time.process_time() + seconds
    while time.process_time() < end:
        pass

class Env(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(2)
    def reset(self, seed=None, options=None):
        return 0, {}
    def step(self, action):
        STEP
        return 0, 1.0, False, False, {}
"""
PLAY = "env = Env(); env.reset(); [env.step(0) for _ in range(STEPS)]"
STALL = 2


@pytest.fixture(scope="module")
def launcher():
    with Launcher(["gymnasium", "envprobe.child.inspector.inspector"]) as started:
        yield started


@pytest.fixture
def run(launcher, tmp_path):
    def run(step="pass", steps=1, ending="", **options):
        source = f"{ENV}{PLAY}\n{ending}".replace("STEPS", str(steps)).replace("STEP", step)
        (tmp_path / "train.py").write_text(source)
        job = Job(str(tmp_path / "train.py"), stall_seconds=STALL, **options)
        return launcher.run(job).trace.run

    return run


def test_a_slow_run_goes_on(run):
    assert run("time.sleep(0.2)", steps=20).status == "complete"


def test_a_timeout_that_was_given_holds_whatever_the_progress(run):
    stopped = run("time.sleep(0.2)", steps=10**4, timeout=1)
    assert stopped.failure.startswith("The run was stopped after 1 s. If it")


@pytest.mark.parametrize(
    "hang", ["threading.Event().wait()", "while True: self.action_space.sample()"]
)
def test_a_hang_ends_with_its_stack(run, hang):
    stopped = run(hang)
    assert stopped.status == "timeout"
    assert "s with no step, update or new iteration" in stopped.failure
    assert 'train.py", line 14, in step' in stopped.traceback


def test_a_loop_of_resets_ends(run):
    assert run(ending="while True: env.reset(); time.sleep(0.01)", max_steps=9).status == "timeout"


def test_a_long_import_is_waited_for(run, tmp_path):
    (tmp_path / "site-packages").mkdir()
    slow = "import time\nend = time.process_time() + 4\nwhile time.process_time() < end: pass"
    (tmp_path / "site-packages" / "simulator.py").write_text(slow)
    step = f"import sys; sys.path.append({str(tmp_path / 'site-packages')!r}); import simulator"
    assert run(step).status == "complete"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows who waits for the CPU")
def test_time_lost_to_other_programs_does_not_count(run):
    core = {min(os.sched_getaffinity(0))}
    # Linux may share the CPU by session, so each rival gets its own.
    spin = [sys.executable, "-c", "while True: pass"]
    rivals = [subprocess.Popen(spin, start_new_session=True) for _ in range(4)]
    try:
        for rival in rivals:
            os.sched_setaffinity(rival.pid, core)
        assert run(f"os.sched_setaffinity(0, {core}); work(0.7)").status == "complete"
    finally:
        for rival in rivals:
            rival.kill()
            rival.wait()


def test_the_probes_of_a_slow_env_are_not_stopped(launcher, tmp_path):
    slow_to_make = "    def __init__(self): time.sleep(0.5)\n"
    (tmp_path / "slow.py").write_text(ENV.replace("STEP", "time.sleep(0.5)") + slow_to_make)
    job = checking.probing_job(Job(f"{tmp_path / 'slow.py'}:Env"))
    probed = launcher.run(dataclasses.replace(job, stall_seconds=STALL)).trace.run
    assert probed.status == "complete"


def test_a_hang_points_at_the_users_line_when_python_is_in_the_home_folder(project):
    project.environment["HOME"] = os.path.dirname(os.path.dirname(os.__file__))
    project.write("stuck.py", ENV.replace("STEP", "threading.Event().wait()"))
    (finding,) = project.run("check", "stuck.py", "--timeout=6", "--format=json").json["findings"]
    assert (finding["rule"], finding["file"], finding["line"]) == ("env-hangs", "stuck.py", 14)
