"""A run that is read as it goes on gives the report that `trace` gives at its end."""

import sys

import pytest

pytestmark = pytest.mark.slow

# envprobe, but it settles nearly all events at once, and in many chunks.
HASTY = """
from envprobe.cli import app
from envprobe.storage.collecting import live
live._NEWEST_EVENTS, live._SMALL_PIECE, live._CHUNK_EVENTS = 100, 10, 50
app.main()
"""
MIXED = """
    import time, envprobe, gymnasium as gym, numpy as np
    from fixed import Fixed
    from player import play

    class Lanes:  # it declares no autoreset mode
        num_envs, time = 3, 0
        def reset(self):
            self.time = 0
            return np.zeros((3, 1)), {}
        def step(self, actions):
            self.time += 1
            return np.zeros((3, 1)), np.ones(3), np.full(3, self.time == 4), np.zeros(3, bool), {}

    class Outer:  # a plain class, whose inner env is reset before it shows what it is
        def __init__(self):
            self.env = Fixed({"length": 3})
        def reset(self):
            return self.env.reset()
        def step(self, action):
            return self.env.step(action)

    lanes, workers = Lanes(), gym.vector.AsyncVectorEnv([Fixed] * 2)
    workers.reset()
    for _ in range(12):
        play(9, Outer())
        lanes.reset()
        for _ in range(4):
            lanes.step(np.zeros(3))
        for _ in range(50):
            workers.step([0, 0])
        time.sleep(0.05)
        envprobe.mark_iteration()
"""


def watch_hastily(project, script):
    command = [sys.executable, "-c", HASTY]
    return project.run(
        "run", script, "--save=saved", "--format=json", "-o/dev/stdout", command=command
    ).json


def test_the_counts_are_those_of_trace(project):
    script = project.write("train.py", MIXED)
    traced, watched = project.trace(script, "--iterations=99"), watch_hastily(project, script)
    for field in ("setup", "iterations", "totals", "histogram", "reset_causes"):
        assert watched[field] == traced[field]
    assert len(watched["instances"]) == len(traced["instances"]) == 17
    assert project.run("report", "saved", "--format=json").json == watched


def test_a_long_loop_before_a_trainer_keeps_its_iteration(project):
    source = """
        import time
        from fixed import Fixed
        from player import play
        for _ in range(5):
            play(100), time.sleep(0.2)
        from stable_baselines3 import A2C
        A2C("MlpPolicy", Fixed(), n_steps=10).learn(20)
    """
    report = watch_hastily(project, project.write("train.py", source))
    assert [row["steps"] for row in report["iterations"]] == [2500, 10, 10]
    assert report["totals"] == project.tally()


LATE_OUTER = """
    from envprobe.recording import session
    from envprobe.storage.collecting.log_files import wait_until_copied
    from fixed import Fixed
    from player import play

    class Outer:  # only its first step shows that it is an env, with others inside
        def __init__(self, count):
            self.envs = [Fixed() for _ in range(count)]
        def reset(self):
            return [env.reset() for env in self.envs][0]
        def step(self, action):
            return [env.step(action) for env in self.envs][0]

    def wait():
        wait_until_copied(session.require().control)

    def play_others(rounds):
        for _ in range(rounds):
            play(100), wait()

    play_others(2)
    outer = Outer({inner})
    outer.reset(), wait(), play_others({rounds})
    outer.step(0)
"""


@pytest.mark.parametrize(("inner", "rounds"), [(3, 0), (1, 3)])
def test_an_env_that_turns_out_to_be_inside_another_is_no_instance(project, inner, rounds):
    script = project.write("train.py", LATE_OUTER.format(inner=inner, rounds=rounds))
    traced, watched = project.trace(script), watch_hastily(project, script)
    assert len(watched["instances"]) == len(traced["instances"]) == 3 + rounds
    assert watched["totals"] == traced["totals"]


def test_the_report_says_when_that_turns_out_too_late_for_the_counts(project):
    script = project.write("train.py", LATE_OUTER.format(inner=3, rounds=5))
    assert any("2 envs turned out" in note for note in watch_hastily(project, script)["notes"])
