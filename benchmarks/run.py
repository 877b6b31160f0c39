"""Measures envprobe against the same programs without it, and beside its peers."""

import argparse
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import families
import long_runs
from turns import (
    BARE,
    ENVPROBE,
    NO_LIMITS,
    PRIVATE_RAY,
    QUIET,
    ROOT,
    TRACED,
    WATCHED,
    Samples,
    measure,
    median_ratio,
)


class Cost(NamedTuple):
    """What a command took."""

    seconds: float  # on the clock
    megabytes: float  # at its peak


def show(title: str, samples: Samples, unit: str, scale: float) -> None:
    """Print each contender's median time, and its median ratio to the first in the same turn."""
    print(title)
    baseline = next(iter(samples.values()))
    for name, times in samples.items():
        median = statistics.median(times) * scale
        ratio = median_ratio(times, baseline)
        print(f"  {name:<26}{median:9.2f} {unit}  {ratio:.3f}", flush=True)


def cost_per_step(
    program: str, peers: list[str], turns: int, rounds: int, variant: str = ""
) -> None:
    """Compare the bare program, its peers, `envprobe trace` and `envprobe run`."""
    samples = measure(program, variant, [BARE, *peers, TRACED, WATCHED], turns, rounds)
    show(f"{variant or program.partition(':')[2]}: CPU time per step", samples, "us", 1e6)


def cost_of(command: list[str], folder: str) -> Cost:
    """Run the command in the folder, which is its home too."""
    start = time.perf_counter()
    process = subprocess.Popen(command, cwd=folder, env={**os.environ, "HOME": folder}, **QUIET)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(command)}")
    return Cost(time.perf_counter() - start, usage.ru_maxrss / 1024)


def whole_commands(turns: int = 3) -> None:
    """Compare plain Python with `envprobe trace` and its options, from start to end."""
    script = str(ROOT / "fixtures/scripts/one_step_dqn.py")
    commands = {"python": [sys.executable, "-c", PRIVATE_RAY, script]}
    for flag in ("--no-confirm", "--confirm", "--no-learn", "--predict"):
        commands[flag] = [*ENVPROBE, "trace", script, flag]
    samples: Samples = {name: [] for name in commands}
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(turns):
            for name, command in commands.items():
                samples[name].append(cost_of(command, folder).seconds)
    show("one_step_dqn.py: from command to report", samples, "s ", 1)


def large_reports() -> None:
    """Record long traces, and measure their text and HTML reports."""
    print("envprobe report on a saved trace")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "many.py").write_text(long_runs.MANY_EVENTS)
        for kind, events in itertools.product(long_runs.KINDS, (10**7, 10**8)):
            record = ["trace", "many.py", *NO_LIMITS, "--save", "saved", "--", str(events), kind]
            cost_of([*ENVPROBE, *record], folder)
            bytes_per_event = Path(folder, "saved").stat().st_size / events
            text = cost_of([*ENVPROBE, "report", "saved"], folder)
            html = cost_of([*ENVPROBE, "report", "saved", "-o", "report.html"], folder)
            print(
                f"  {events:>11,} events, {kind}: {text.seconds:.1f} s, {text.megabytes:.0f} MB, "
                f"{bytes_per_event:.2f} bytes an event; as HTML, {html.seconds:.1f} s",
                flush=True,
            )


def short_lived_copies(rounds: int) -> None:
    """Compare the copies that a tree search makes, plain and traced."""
    for variant in (
        "deep copies of CartPole",
        "deep copies of a tiny env",
        "shallow copies of a tiny env",
    ):
        cost_per_step("gymnasium_envs:copies", [], 10, rounds, variant)


def main() -> None:
    """Run the benchmarks that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__)
    wrappers = ["RecordEpisodeStatistics", "envprobe.wrap"]
    benchmarks = {
        "single": lambda: cost_per_step(
            "gymnasium_envs:single", ["Monitor", *wrappers], 20, options.rounds
        ),
        "batched": lambda: cost_per_step("gymnasium_envs:batched", wrappers, 12, options.rounds),
        "families": lambda: families.show_table(options.rounds, options.row),
        "copies": lambda: short_lived_copies(options.rounds),
        "sb3": lambda: cost_per_step("trainers:sb3", [], 10, options.rounds),
        "rllib": lambda: cost_per_step("trainers:rllib", [], 10, options.rounds),
        "command": whole_commands,
        "report": large_reports,
        "long": long_runs.show_table,
    }
    parser.add_argument("names", nargs="*", help=f"{', '.join(benchmarks)}; by default all")
    parser.add_argument("--rounds", type=int, default=6, help="sets of processes to pool")
    parser.add_argument(
        "--row", action="append", default=[], help="only the families' rows with this word"
    )
    options = parser.parse_args()
    if unknown := set(options.names) - set(benchmarks):
        parser.error(f"there is no benchmark {', '.join(sorted(unknown))}")
    for name in options.names or benchmarks:
        benchmarks[name]()


if __name__ == "__main__":
    main()
