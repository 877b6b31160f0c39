"""A real Ray cluster on loopback. Its nodes see neither envprobe nor the user's folder."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import pytest

pytestmark = pytest.mark.slow

# The head has no CPUs, and each of the other nodes has one, so that runners must spread.
CLUSTER = """
import sys
from ray.cluster_utils import Cluster
cluster, nodes = Cluster(), []
for number, line in enumerate(sys.stdin):
    word, _, folder = line.strip().partition(" ")
    if word == "add":
        os.environ["TMPDIR"] = folder
        os.chdir(folder)
        head = {} if nodes else {"include_dashboard": False}
        nodes.append(cluster.add_node(num_cpus=int(bool(nodes)), object_store_memory=10**8, **head))
    elif word == "kill":
        cluster.remove_node(nodes[-1], allow_graceful=False)
    else:
        import ray
        ray.init(cluster.address, ignore_reinit_error=True, log_to_driver=False)
        alive = len(ray.util.list_named_actors(all_namespaces=True))
        print("answer", alive, ray.available_resources().get("CPU"), flush=True)
        continue
    print("answer", cluster.address, flush=True)
cluster.shutdown()
"""
HIDE_ENVPROBE = """
import os, sys
from importlib.machinery import FileFinder
sys.path[:] = [entry for entry in sys.path if not os.path.isdir(os.path.join(entry, "envprobe"))
               or "runtime_resources" in entry]
def hide(entry):  # Ray puts the driver's folder on its workers' path
    if os.path.basename(entry) != "project":
        raise ImportError
    return FileFinder(entry)
sys.path_hooks.insert(0, hide)
"""
PPO = ("--algo=ppo", "--no-confirm", "--no-learn", "--set=num_env_runners=2")


class Nodes:
    def __init__(self, root, start):
        self.tally, self.folders = root / "tally", [root / f"node{n}" for n in range(3)]
        for folder in (self.tally, root / "site", *self.folders):
            folder.mkdir()
        (root / "site" / "sitecustomize.py").write_text(HIDE_ENVPROBE)
        variables = {"HOME": str(root), "CALL_TALLY": str(self.tally), "RAY_TMPDIR": str(root)}
        self.token = variables["RAY_AUTH_TOKEN"] = secrets.token_hex(32)
        self.process = subprocess.Popen(
            [sys.executable, "-c", start + CLUSTER],
            env={**os.environ, **variables, "PYTHONPATH": str(root / "site")},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            cwd=root,
        )
        self.address = [self.ask(f"add {folder}") for folder in self.folders][-1]

    def ask(self, line):
        print(line, file=self.process.stdin, flush=True)
        answer = next(line for line in self.process.stdout if line.startswith("answer"))
        return answer.removeprefix("answer ").strip()

    def steps(self):
        calls = b"".join(path.read_bytes() for path in self.tally.iterdir())
        return len(calls) - calls.count(b"r")

    def leftovers(self):
        return [path for folder in self.folders for path in folder.glob("envprobe*")]


@pytest.fixture(scope="module")
def running_nodes(private_ray):
    root = Path(tempfile.mkdtemp(prefix="c"))  # short, for Ray's sockets
    nodes = Nodes(root, private_ray)
    yield nodes
    started = psutil.Process(nodes.process.pid).children(recursive=True)
    nodes.process.communicate()
    for process in psutil.wait_procs(started, timeout=5)[1]:
        process.kill()
    shutil.rmtree(root, ignore_errors=True)


@pytest.fixture
def nodes(running_nodes, project):
    project.environment["RAY_AUTH_TOKEN"] = running_nodes.token
    for path in running_nodes.tally.iterdir():
        path.unlink()
    return running_nodes


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_runners_on_other_nodes_are_recorded_and_the_cluster_is_left_clean(project, nodes):
    report = project.trace(
        *("uneven.py:by_index", *PPO, "--ray-address", nodes.address, "--iterations=3"),
        *("--set=train_batch_size_per_learner=120", "--set=minibatch_size=60"),
    )
    assert [(row["steps"], row["episodes"]) for row in report["iterations"]] == [(120, 50)] * 3
    assert report["totals"]["steps"] == nodes.steps()
    assert project.tally()["steps"] == 0
    assert [instance["episodes"] for instance in report["instances"]] == [90, 60]
    assert not [note for note in report["notes"] if "Gap" in note]
    wait_until(lambda: nodes.ask("state") == "0 2.0" and not nodes.leftovers())


@pytest.mark.extended
def test_a_script_that_connects_by_itself_and_trains_in_a_trial(project, nodes):
    source = f"""
        import ray, fixed
        from ray import tune

        ray.cloudpickle.register_pickle_by_value(fixed)
        ray.init("{nodes.address}")
        config = {{"env": fixed.Fixed, "num_env_runners": 1, "train_batch_size": 40}}
        tune.run("PPO", config={{**config, "minibatch_size": 20, "num_epochs": 1}})
    """
    report = project.trace(project.write("train.py", source), "--iterations=2")
    assert [row["steps"] for row in report["iterations"]] == [40, 40]
    assert report["totals"]["steps"] == nodes.steps()


LOOP_IN_ACTORS = """
    import os, ray, torch, envprobe, fixed

    ray.cloudpickle.register_pickle_by_value(fixed)
    ray.init(os.environ["CLUSTER"])
    optimizer = torch.optim.SGD([torch.zeros(1, requires_grad=True)], 0.1)

    @ray.remote(num_cpus=1)
    class Worker:
        def play(self):
            self.env = getattr(self, "env", None) or fixed.Fixed()
            self.env.reset()
            while not self.env.step(0)[2]:
                pass

    workers = [Worker.remote() for _ in range(2)]
    while True:
        ray.get([worker.play.remote() for worker in workers * 3])
        %s
"""


@pytest.mark.parametrize(
    "bound", ["envprobe.mark_iteration()", "optimizer.step(), optimizer.step()"]
)
def test_a_hand_written_loop_bounds_the_iterations_of_its_actors(project, nodes, bound):
    project.environment["CLUSTER"] = nodes.address
    report = project.trace(project.write("train.py", LOOP_IN_ACTORS % bound), "--iterations=3")
    assert [(row["steps"], row["episodes"]) for row in report["iterations"]] == [(30, 6)] * 3
    assert report["totals"]["steps"] == nodes.steps()


def test_late_imports_reach_the_nodes_and_a_hang_there_is_shown(project, nodes):
    project.write("tools/__init__.py", "")
    project.write("tools/waiting.py", "import time\ndef forever():\n    time.sleep(600)")
    source = """
        import ray
        ray.init()
        import fixed

        @ray.remote
        def play():
            class Stuck(fixed.Fixed):
                def reset(self):
                    from tools.waiting import forever
                    forever()
            env = fixed.Fixed()
            env.reset(), env.step(0), Stuck().reset()

        ray.get(play.remote())
    """
    script = project.write("train.py", source)
    report = project.trace(script, "--ray-address", nodes.address, "--timeout=25", code=3)
    assert (report["status"], report["totals"]["steps"]) == ("timeout", 1)
    first_stack = report["traceback"].split("\nStack at")[0].splitlines()
    assert first_stack[-2] == '  File "train.py", line 11, in reset'
    assert first_stack[-1].endswith('waiting.py", line 3, in forever')


def test_a_nearby_cluster_is_not_used_unasked(project, nodes):
    project.environment["RAY_ADDRESS"] = nodes.address
    report = project.trace(
        *("fixed.py:Fixed", "--algo=dqn", "--no-confirm", "--set=num_env_runners=1"),
        "--set=min_sample_timesteps_per_iteration=9",
    )
    assert report["totals"] == project.tally()
    assert nodes.steps() == 0
    assert any("RAY_ADDRESS was ignored" in note for note in report["notes"])
    wait_until(lambda: nodes.ask("state") == "0 2.0")


@pytest.mark.extended
def test_a_lost_node_is_a_gap(project, nodes):
    process = project.start(
        *("trace", "fixed.py:Fixed", *PPO, "--ray-address", nodes.address, "--format=json"),
        *("--set=train_batch_size_per_learner=8000", "--set=restart_failed_env_runners=false"),
        "--set=ignore_env_runner_failures=true",
    )
    wait_until(lambda: nodes.steps() > 1000)
    nodes.ask("kill")
    report = json.loads(process.communicate()[0])
    assert [note for note in report["notes"] if note.startswith("Gap: node")]
    assert 0 < report["totals"]["steps"] <= nodes.steps()


def test_an_address_where_nothing_listens_is_refused(project):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        message = project.refusal("trace", "fixed.py:Fixed", *PPO, "--ray-address", address)
    assert f"No Ray cluster answers at {address}" in message


def test_ray_client_is_refused(project):
    address = "ray://127.0.0.1:10001"
    message = project.refusal("trace", "fixed.py:Fixed", *PPO, "--ray-address", address)
    assert "Ray Client" in message


def test_run_follows_two_trials_at_once_on_the_nodes(project, nodes, private_ray):
    source = f"""{private_ray}
import fixed
from ray import tune

ray.cloudpickle.register_pickle_by_value(fixed)
config = {{"env": fixed.Fixed, "num_env_runners": 0, "minibatch_size": 10, "num_epochs": 1}}
config["train_batch_size"] = tune.grid_search([20, 30])
tune.run("PPO", config=config, stop={{"training_iteration": 20}})
"""
    project.environment["RAY_ADDRESS"] = nodes.address
    report = project.watch(project.write("train.py", source))
    assert sorted(row["steps"] for row in report["iterations"]) == [20] * 20 + [30] * 20
    assert report["totals"]["steps"] == nodes.steps()
    wait_until(lambda: nodes.ask("state") == "0 2.0" and not nodes.leftovers())
