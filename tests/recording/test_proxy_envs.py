"""An env behind a proxy in another thread or process counts once. Independent envs all count."""

import multiprocessing
import textwrap

import pytest

pytestmark = pytest.mark.slow

HEADER = """
import concurrent.futures, threading, time
import gymnasium as gym, numpy as np
from fixed import Fixed
from proxies import PlainProxy, Proxy, run_episodes, start_worker

class Slow(Fixed):
    def step(self, action):
        time.sleep(0.04)
        return super().step(action)

if __name__ == "__main__":
"""


def write_script(project, body):
    return project.write("train.py", HEADER + textwrap.indent(textwrap.dedent(body), "    "))


def assert_exact_counts(project, report, instance_count):
    assert report["totals"] == project.tally()
    assert len(report["instances"]) == instance_count
    assert report["blind_spots"] == []


@pytest.mark.parametrize("worker_kind", ["thread", "spawn", "fork"])
def test_each_proxy_counts_once(project, worker_kind):
    if worker_kind not in ("thread", *multiprocessing.get_all_start_methods()):
        pytest.skip(f"this platform has no {worker_kind}")
    body = f"""
        connections = [start_worker({worker_kind!r}) for _ in range(2)]
        envs = [gym.wrappers.TimeLimit(Proxy(connections[0]), 50), PlainProxy(connections[1])]
        for _ in range(30):
            for env in envs:
                run_episodes(env, 1)
    """
    assert_exact_counts(project, project.trace(write_script(project, body)), instance_count=2)


def test_a_monitored_run_counts_a_proxy_once(project):
    script = write_script(project, 'run_episodes(Proxy(start_worker("spawn")), 200)')
    assert_exact_counts(project, project.watch(script), instance_count=1)


def test_a_worker_may_replace_its_env_at_each_reset(project):
    script = write_script(project, 'run_episodes(Proxy(start_worker("spawn"), "replace"), 60)')
    assert_exact_counts(project, project.trace(script), instance_count=1)


def test_two_proxies_may_share_a_worker(project):
    body = """
        connection = start_worker("thread")
        for env in Proxy(connection), PlainProxy(connection):
            run_episodes(env, 10)
    """
    assert_exact_counts(project, project.trace(write_script(project, body)), instance_count=2)


def test_a_pause_between_short_episodes_does_not_hide_a_proxy(project):
    body = """
        proxy = Proxy(start_worker("thread", lambda: Fixed({"length": 1})))
        run_episodes(proxy, 1)
        time.sleep(1.2)
        run_episodes(proxy, 8)
    """
    assert_exact_counts(project, project.trace(write_script(project, body)), instance_count=1)


def test_inner_steps_do_not_count_towards_the_step_limit(project):
    script = write_script(project, 'run_episodes(Proxy(start_worker("thread")), 100)')
    report = project.trace(script, "--max-steps", "60", code=3)
    assert (report["status"], report["totals"]["steps"]) == ("step_limit", 60)


def test_a_batched_proxy_counts_once(project):
    body = """
        class BatchedProxy(gym.vector.VectorEnv):
            num_envs = 2
            metadata = {"autoreset_mode": "Disabled"}

            def reset(self, *, seed=None, options=None):
                return np.stack([self.call(index, "reset")[0] for index in range(2)]), {}

            def step(self, actions):
                results = [self.call(index, "step", 0)[:4] for index in range(2)]
                return *map(np.array, zip(*results)), {}

            def call(self, index, name, *arguments):
                connections[index].send((name, arguments))
                return connections[index].recv()

        import subprocess, sys
        from multiprocessing.connection import Listener
        connections = []
        with Listener(("127.0.0.1", 0)) as listener:
            source = (
                "import fixed, proxies; from multiprocessing.connection import Client;"
                f"proxies.serve_calls(Client({listener.address}), fixed.Fixed)"
            )
            for _ in range(2):
                subprocess.Popen([sys.executable, "-c", source], stderr=subprocess.DEVNULL)
                connections.append(listener.accept())
        env = BatchedProxy()
        for _ in range(20):
            env.reset()
            for _ in range(5):
                env.step(np.zeros(2))
        for connection in connections:
            connection.close()
    """
    assert_exact_counts(project, project.trace(write_script(project, body)), instance_count=2)


def test_a_fast_env_within_each_step_of_a_slow_one_is_independent(project):
    body = """
        slow, fast = Slow(), Fixed()
        slow.reset(), fast.reset()
        with concurrent.futures.ThreadPoolExecutor() as pool:
            for _ in range(5):
                future = pool.submit(slow.step, 0)
                time.sleep(0.005)
                fast.step(0)
                future.result()
    """
    assert_exact_counts(project, project.trace(write_script(project, body)), instance_count=2)


def test_actors_and_an_evaluation_thread_beside_a_proxy_all_count(project):
    body = """
        class Busy(Fixed):
            def step(self, action):
                sum(range(30_000))
                return super().step(action)

        jobs = [(Busy(), 8) for _ in range(6)] + [(Slow(), 2), (Proxy(start_worker("thread")), 8)]
        threads = [threading.Thread(target=run_episodes, args=job) for job in jobs]
        [thread.start() for thread in threads]
        [thread.join() for thread in threads]
    """
    assert_exact_counts(project, project.trace(write_script(project, body)), instance_count=8)


@pytest.mark.parametrize("order", ["(proxy, inner)", "(inner, proxy)"])
def test_an_inner_env_that_is_also_stepped_directly_is_a_blind_spot(project, order):
    body = f"""
        inner = Fixed()
        proxy = Proxy(start_worker("thread", lambda: inner))
        for env in {order}:
            run_episodes(env, 3)
    """
    (blind_spot,) = project.trace(write_script(project, body))["blind_spots"]
    assert blind_spot["object"] == "Fixed"
    assert "a proxy env in another thread or process" in blind_spot["reason"]
