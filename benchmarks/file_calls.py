"""Times file calls in a plain Python and under `envprobe trace`, and prints a Markdown table."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

CALL_COUNT, ROUND_COUNT = 2000, 5
SCRIPT = f"""
import json, os, subprocess, time

def measure(call, count={CALL_COUNT}):
    start = time.perf_counter()
    for index in range(count):
        call(index)
    return (time.perf_counter() - start) / count * 1e6

print(json.dumps({{
    "Open a file for reading": measure(lambda index: open("log").close()),
    "Open an existing log for appending": measure(lambda index: open("log", "a").close()),
    "Create a file": measure(lambda index: open(f"new{{index}}", "w").close()),
    "Delete a file that existed": measure(lambda index: os.remove(f"old{{index}}")),
    "Run `/bin/sh`": measure(lambda index: subprocess.run(["/bin/sh", "-c", ""]), 100),
}}))
"""
TRACE = [sys.executable, "-m", "envprobe", "trace", "--show-output"]
VARIANTS = {
    "Plain": ([sys.executable], {}),
    "seccomp": (TRACE, {}),
    "Fallback": (TRACE, {"ENVPROBE_NO_SECCOMP": "1"}),
}


def measure_calls(command, variables):
    with tempfile.TemporaryDirectory() as directory:
        for name in ("log", *(f"old{index}" for index in range(CALL_COUNT))):
            Path(directory, name).write_text("old")
        Path(directory, "calls.py").write_text(SCRIPT)
        result = subprocess.run(
            [*command, "calls.py"],
            cwd=directory,
            env=os.environ | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
    return json.loads(next(line for line in result.stdout.splitlines() if line.startswith("{")))


def main():
    rounds = [
        {name: measure_calls(*variant) for name, variant in VARIANTS.items()}
        for _ in range(ROUND_COUNT)
    ]
    print("| Call, in µs |", " | ".join(VARIANTS), "|")
    print("|---|" + "--:|" * len(VARIANTS))
    for call in rounds[0]["Plain"]:
        medians = [statistics.median(row[name][call] for row in rounds) for name in VARIANTS]
        print(f"| {call} |", " | ".join(f"{median:.0f}" for median in medians), "|")


if __name__ == "__main__":
    main()
