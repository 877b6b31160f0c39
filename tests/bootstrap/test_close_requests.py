"""Each env is closed exactly once: those that envprobe constructs, and a stopped script's."""

import collections
import os
import socket
import sys
import tempfile

import pytest

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform == "win32", reason="needs signals")]

ENV = """
import os, socket, time
from fixed import Fixed

def send(event, key):
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(os.environ["LICENSE_SERVER"])
        client.sendall(f"{event} {key}".encode())

class Licensed(Fixed):
    def __init__(self):
        super().__init__()
        self.key = os.urandom(4).hex()
        send("open", self.key)

    def close(self):
        send("close", self.key)
"""
LOOP = """
import envprobe, gymnasium as gym
from licensed import Licensed

class Owner:
    def __init__(self):
        self.inner = gym.wrappers.TimeLimit(Licensed(), 9)
        self.action_space = self.inner.action_space
    def reset(self):
        return self.inner.reset()
    def step(self, action):
        return self.inner.step(action)
    def close(self):
        self.inner.close()

if __name__ == "__main__":
    closed_early = Licensed()
    closed_early.close()
    unused = gym.wrappers.TimeLimit(Licensed(), 9)
    env = {env}
    env.reset()
    while True:
        env.step(env.action_space.sample())
        {after_step}
"""


@pytest.fixture
def count_closes(project):
    """Return a function that gives the number of closes of each env that was opened."""
    project.write("licensed.py", ENV)
    with tempfile.TemporaryDirectory() as directory, socket.socket(socket.AF_UNIX) as server:
        project.environment["LICENSE_SERVER"] = address = os.path.join(directory, "socket")
        server.bind(address)
        server.listen(4096)
        server.setblocking(False)

        def count():
            counts = collections.Counter()
            while True:
                try:
                    connection, _ = server.accept()
                except BlockingIOError:
                    return list(counts.values())
                with connection:
                    event, key = connection.recv(100).split()
                    counts[key] += event == b"close"

        yield count


@pytest.mark.parametrize(
    "env",
    [
        "gym.wrappers.RecordEpisodeStatistics(Licensed())",
        "gym.vector.SyncVectorEnv([Licensed] * 2)",
        "gym.vector.AsyncVectorEnv([Licensed] * 2)",
        "Owner()",
    ],
    ids=["wrapped", "sync", "async", "owner"],
)
def test_a_stopped_script(project, count_closes, env):
    source = LOOP.format(env=env, after_step="envprobe.mark_iteration()")
    report = project.trace(project.write("train.py", source))
    counts = count_closes()
    assert set(counts) == {1} and len(counts) >= 3
    assert not [note for note in report["notes"] if "close()" in note]


@pytest.mark.parametrize("after_step", ["raise ValueError", "pass"], ids=["crash", "step-limit"])
def test_a_script_that_fails(project, count_closes, after_step):
    source = LOOP.format(env="Licensed()", after_step=after_step)
    project.trace(project.write("train.py", source), "--max-steps", 3, code=3)
    assert count_closes() == [1, 1, 1]


@pytest.mark.parametrize(
    "options",
    [
        "--num-envs 2",
        "--num-envs 2 --set vectorize=async --no-confirm",
        "--predict",
        "--framework sb3 --algo a2c --no-confirm",
        "--algo ppo --no-learn --no-confirm --set num_env_runners=1 --set train_batch_size=128",
    ],
    ids=["native", "async", "predict", "sb3", "rllib"],
)
def test_envs_that_envprobe_constructs(project, count_closes, options):
    report = project.trace("licensed.py:Licensed", *options.split())
    assert set(count_closes()) == {1}
    assert not [note for note in report["notes"] if "close()" in note]


def test_the_probes_copies(project, count_closes):
    assert project.run("check", "licensed.py:Licensed").code == 0
    counts = sorted(count_closes())
    assert set(counts[:-1]) == {1} and counts[-1] == 2  # one probe closes its copy twice


def test_a_close_that_hangs_is_cut_short(project, count_closes):
    project.write("licensed.py", ENV + "        time.sleep(600)\n")
    report = project.trace("licensed.py:Licensed", "--no-confirm")
    assert count_closes() == [1]
    assert [note for note in report["notes"] if "close() did not finish" in note]
