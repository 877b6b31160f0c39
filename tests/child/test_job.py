"""Whether a file runs as a script, or its env goes to a trainer."""

import pytest

from envprobe import EnvprobeError
from envprobe.launcher.launcher import Launcher
from envprobe.model.job import Job, Override, SourceFacts

ENV = """
import gymnasium as gym

class Short(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(2)
    def reset(self, seed=None, options=None):
        return 0, {}
    def step(self, action):
        return 0, 1.0, False, False, {}

def demo():
    env = Short()
    env.reset(), env.step(0), env.step(0)
"""
DEMO = "if __name__ == '__main__': demo()"
NATIVE = {"framework": "native"}


@pytest.fixture(scope="module")
def launcher():
    with Launcher(["gymnasium"]) as started:
        yield started


@pytest.fixture
def run(launcher, tmp_path):
    def run(ending, name="", **options):
        (tmp_path / "world.py").write_text(ENV + ending)
        facts = SourceFacts(has_main_guard="__main__" in ending)
        short = (Override(["rollout_length"], 7, "--set"),)
        job = Job(f"{tmp_path / 'world.py'}{name}", facts, overrides=short, **options)
        return launcher.run(job).trace

    return run


@pytest.mark.parametrize(
    ("ending", "name", "options", "framework", "steps"),
    [
        pytest.param("", "", {}, "native", 7, id="a file that only defines an env"),
        pytest.param("raise SystemExit", "", {}, "native", 7, id="one that exits"),
        pytest.param("demo()", "", {}, "loop", 2, id="a script"),
        pytest.param(DEMO, "", {}, "loop", 2, id="a demo"),
        pytest.param(DEMO, "", NATIVE, "native", 7, id="a demo, with a trainer named"),
        pytest.param("demo()", "", NATIVE, "native", 7, id="a script, with a trainer named"),
        pytest.param("demo()", ":Short", {}, "native", 7, id="a script, with its env named"),
    ],
)
def test_what_trains(run, ending, name, options, framework, steps):
    trace = run(ending, name, **options)
    assert (trace.run.status, trace.run.trainer.framework) == ("complete", framework)
    assert sum(map(len, trace.events)) == 1 + steps


def test_a_crash_shows_only_the_users_frames(run):
    crashed = run("demo(); 1 / 0").run
    assert crashed.failure == "The run crashed with ZeroDivisionError: division by zero"
    assert crashed.traceback.count('  File "') == 1


def test_bad_input_is_refused_and_the_supervisor_goes_on(run):
    with pytest.raises(EnvprobeError, match="Did you mean Short"):
        run("", ":Shrot")
    assert run("").run.status == "complete"
