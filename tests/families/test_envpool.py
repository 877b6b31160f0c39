"""EnvPool, whose own `elapsed_step` shows what each row was."""

import json
import shutil

import pytest
from conftest import FIXTURES

pytest.importorskip("envpool")
pytestmark = pytest.mark.slow

POOL = """
import envpool
from counting import tally


def make(flavour, task="CartPole-v1", **options):
    env = envpool.make(task, flavour, max_episode_steps=5, seed=0, **options)
    receive = env._recv

    def receive_and_count():
        values = receive()
        state = dict(zip(env._state_keys, values))
        for elapsed, done in zip(state["elapsed_step"], state["done"]):
            tally(b"r" if elapsed == 0 else b"d" if done else b"s")
        return values

    env._recv = receive_and_count
    return env


def ids_of(result):
    return result.observation.env_id if hasattr(result, "step_type") else result[-1]["env_id"]
"""
flavours = pytest.mark.parametrize("flavour", ["gymnasium", "dm"])


@pytest.fixture
def project(project):
    shutil.copy(FIXTURES / "families/counting.py", project.folder)
    project.write("pool.py", POOL)
    return project


def assert_exact(report, project, lanes):
    assert report["totals"] == project.tally()
    assert len(report["instances"]) == lanes
    assert report["iterations"][0]["episode_lengths"] == {"min": 5, "mean": 5.0, "max": 5}
    assert report["blind_spots"] == []
    assert {finding["severity"] for finding in report["findings"]} <= {"note"}


@flavours
@pytest.mark.parametrize("batch_size", [4, 2])
def test_send_and_recv_are_counted_for_the_envs_that_answered(project, flavour, batch_size):
    source = f"""
        import numpy as np, pool

        env = pool.make({flavour!r}, num_envs=4, batch_size={batch_size})
        env.async_reset()
        for _ in range(900):
            ids = pool.ids_of(env.recv())
            env.send(np.zeros(len(ids), int), ids)
    """
    assert_exact(project.trace(project.write("train.py", source)), project, 4)


@flavours
@pytest.mark.parametrize("wrap", ["", "envprobe.wrap"])
def test_resets_and_steps_of_some_envs_count_only_those(project, flavour, wrap):
    source = f"""
        import envprobe, numpy as np, pool

        env = {wrap}(pool.make({flavour!r}, num_envs=4))
        env.reset()
        random = np.random.default_rng(0)
        for step in range(900):
            ids = random.permutation(4)[: random.integers(1, 5)].astype(np.int32)
            if step % 50 == 49:
                env.reset(ids)
            else:
                env.step(np.zeros(len(ids), int), ids)
        {'print(env.report().render("json"))' if wrap else ""}
    """
    if wrap:
        report = json.loads(project.python(source))
    else:
        report = project.trace(project.write("train.py", source))
    assert report["totals"] == project.tally()
    assert report["iterations"][0]["episode_lengths"] == {"min": 5, "mean": 5.0, "max": 5}


@pytest.mark.parametrize("wrap", ["", "envprobe.wrap"])
def test_a_wrapper_in_the_manner_of_cleanrl_keeps_its_autoreset(project, wrap):
    source = f"""
        import envprobe, gymnasium as gym, numpy as np, pool

        class Statistics(gym.Wrapper):
            num_envs = 3

            def reset(self, **options):
                return self.env.reset()

            def step(self, action):
                observations, rewards, terminated, truncated, _ = super().step(action)
                return observations, rewards, terminated | truncated, {{}}

        env = {wrap}(Statistics(pool.make("gymnasium", num_envs=3)))
        env.reset()
        for _ in range(900):
            env.step(np.zeros(3, int))
        {'print(env.report().render("json"))' if wrap else ""}
    """
    if wrap:
        report = json.loads(project.python(source))
    else:
        report = project.trace(project.write("train.py", source))
    assert_exact(report, project, 3)


def test_a_loop_that_resets_each_env_itself_is_not_reminded_of_the_autoreset(project):
    source = """
        import numpy as np, pool

        env = pool.make("gymnasium", num_envs=2)
        env.reset()
        for _ in range(20):
            if env.step(np.zeros(2, int))[3].all():
                env.reset()
    """
    assert project.trace(project.write("train.py", source))["findings"] == []


def test_steps_through_xla_are_a_blind_spot(project):
    pytest.importorskip("jax")
    source = """
        import pool

        env = pool.make("gymnasium", num_envs=2)
        env.reset()
        handle, recv, send, step = env.xla()
    """
    report = project.run("trace", "--format=json", project.write("train.py", source)).json
    assert "xla()" in report["blind_spots"][0]["reason"]
