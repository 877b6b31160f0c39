"""Times a program under several contenders, which take turns.

A busy machine then slows them all alike. Each has its own process, because recording changes a
class's methods for all of its objects.
"""

import os
import statistics
import subprocess
import sys
import tempfile
from multiprocessing.connection import Listener
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ENVPROBE = [sys.executable, "-m", "envprobe"]
BARE, TRACED, WATCHED = "bare", "envprobe trace", "envprobe run"
NO_LIMITS = ["--max-steps", str(10**10), "--timeout", "3600"]
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
# Plain Python has to keep Ray on loopback by itself.
PRIVATE_RAY = """
import os, runpy, sys
os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")
import ray._private.node
ray._private.node.Node.start_api_server = lambda *args, **options: None
sys.path.insert(0, os.path.dirname(sys.argv[1]))
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""

Samples = dict[str, list[float]]  # seconds, by contender and then by turn


def median_ratio(times: list[float], baseline: list[float]) -> float:
    """Of each time to the baseline's in the same turn."""
    return statistics.median(own / base for own, base in zip(times, baseline, strict=True))


def measure(program: str, variant: str, contenders: list[str], turns: int, rounds: int) -> Samples:
    """CPU time per step. Like processes differ by a few percent, so each round has new ones.

    `program` is "module:function" in programs/. With no variant, it gets the contender's name.
    """
    samples: Samples = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, times in _one_round(program, variant, contenders, turns).items():
            samples[name] += times
    return samples


def _worker_command(program: str, variant: str, contender: str, address: str) -> list[str]:
    script, arguments = str(ROOT / "benchmarks/worker.py"), [address, program, variant or contender]
    if contender == TRACED:
        return [*ENVPROBE, "trace", script, *NO_LIMITS, "--iterations", "1000", "--", *arguments]
    if program == "trainers:rllib":  # `run` leaves Ray to the program too
        arguments = ["-c", PRIVATE_RAY, script, *arguments]
    else:
        arguments = [script, *arguments]
    if contender == WATCHED:
        return [*ENVPROBE, "run", sys.executable, "--", *arguments]
    return [sys.executable, *arguments]


def _one_round(program: str, variant: str, contenders: list[str], turns: int) -> Samples:
    """Start a process for each contender, and let them work in turn."""
    connections, processes = {}, []
    with tempfile.TemporaryDirectory() as home, Listener() as listener:
        environment = {**os.environ, "HOME": home}  # RLlib writes there
        for name in contenders:
            command = _worker_command(program, variant, name, str(listener.address))
            processes.append(subprocess.Popen(command, env=environment, **QUIET))
            connections[name] = listener.accept()

        def time_one_block(name: str) -> float:
            connections[name].send(True)
            return connections[name].recv()

        for name in contenders:  # to warm up
            time_one_block(name)
        samples: Samples = {name: [] for name in contenders}
        order = list(contenders)
        for _ in range(turns):
            order.reverse()  # so that nobody always goes first
            for name in order:
                samples[name].append(time_one_block(name))

        for connection, process in zip(connections.values(), processes, strict=True):
            connection.send(False)
            process.wait()
    return samples
