"""Measures what `envprobe run --save` needs in a long run: memory, disk, and time at its end."""

import contextlib
import itertools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from turns import ENVPROBE, QUIET

KINDS = ("CartPole", "random rewards", "one-step episodes")
# 1,000 batched CartPoles, with an iteration for each 10,000 events.
MANY_EVENTS = """
import sys, time
import envprobe, gymnasium as gym, numpy as np
limit = 1 if sys.argv[2] == "one-step episodes" else 500
envs = gym.make_vec("CartPole-v1", 1000, "vector_entry_point", max_episode_steps=limit)
if sys.argv[2] == "random rewards":
    class Noisy(type(envs)):
        def step(self, actions):
            observations, rewards, *rest = super().step(actions)
            return observations, self.np_random.normal(size=1000), *rest
    envs = Noisy(1000)
actions = np.random.default_rng(0).integers(2, size=(997, 1000))
envs.reset(seed=0)
start = time.time()
for step in range(1, int(sys.argv[1]) // 1000):
    envs.step(actions[step % 997])
    if "iterations" in sys.argv and step % 10 == 0:
        envprobe.mark_iteration()
with open("times", "w") as file:
    print(start, time.time(), file=file)
"""


def show_table() -> None:
    """One line for each kind of run and each length."""
    print("envprobe run --save")
    for kind, events in itertools.product(KINDS, (10**7, 10**8)):
        with tempfile.TemporaryDirectory() as name:
            print(
                f"  {events:>11,} events, {kind}: {_measure(Path(name), kind, events)}", flush=True
            )


def _measure(folder: Path, kind: str, events: int) -> str:
    Path(folder, "many.py").write_text(MANY_EVENTS)
    (temporary := folder / "tmp").mkdir()
    arguments = [str(events), kind, "iterations"]
    subprocess.run([sys.executable, "many.py", *arguments], cwd=folder, check=True)
    bare_start, bare_end = map(float, (folder / "times").read_text().split())
    process = psutil.Popen(
        [*ENVPROBE, "run", "many.py", "--save", "saved", "--", *arguments],
        cwd=folder,
        env={**os.environ, "TMPDIR": str(temporary)},
        **QUIET,
    )
    own_memory = program_memory = buffer = saved = 0
    while process.poll() is None:
        with contextlib.suppress(psutil.Error, OSError):
            own_memory = max(own_memory, process.memory_info().rss)
            program_memory = max(
                [program_memory, *(each.memory_info().rss for each in process.children())]
            )
            buffer = max(buffer, sum(path.stat().st_size for path in temporary.glob("*/*")))
            saved = max(saved, (folder / "saved").stat().st_size)
        time.sleep(0.05)
    ended = time.time()
    saved = max(saved, (folder / "saved").stat().st_size)
    start, end = map(float, (folder / "times").read_text().split())
    slowdown = (end - start) / (bare_end - bare_start)
    return (
        f"{slowdown:.2f} times as long; envprobe {own_memory / 1e6:.0f} MB, the program "
        f"{program_memory / 1e6:.0f} MB; buffer {buffer / 1e6:.0f} MB, saved "
        f"{saved / events:.2f} bytes an event; report after {ended - end:.1f} s"
    )
