"""Runs `envprobe check` on published envs, beside Gymnasium's checker: see docs/ci.md."""

import argparse
import json
import os
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import tomllib

HERE = Path(__file__).resolve().parent
SETS = ("older", "newer")  # each has its pinned packages in NAME.txt
PEER_SECONDS = 300
VARIABLES = {**os.environ, "PYTHONPATH": str(HERE), "SDL_VIDEODRIVER": "dummy"}


class Entry(NamedTuple):
    """One env of envs.toml."""

    set: str
    package: str
    target: str
    true: dict[str, str]  # why each rule is right about it
    false: dict[str, str]  # or why it is wrong


class Result(NamedTuple):
    """What the two checkers made of it."""

    entry: Entry
    alarms: dict[str, str]  # the message of each rule that gave a warning or an error
    not_checked: list[str]
    status: str
    seconds: float
    peer_fails: bool


def entries() -> list[Entry]:
    """All envs, in the file's order."""
    tables = tomllib.loads((HERE / "envs.toml").read_text("utf-8"))
    return [
        Entry(name, package, target, labels.get("true", {}), labels.get("false", {}))
        for name in SETS
        for package, targets in tables[name].items()
        for target, labels in targets.items()
    ]


def install(folder: Path, name: str) -> None:
    """Make the set's virtual environment, unless it is there."""
    if not (folder / name).exists():
        subprocess.run([sys.executable, "-m", "venv", folder / name], check=True)
        packages = ["-r", HERE / f"{name}.txt", "-e", HERE.parent.parent]
        subprocess.run([folder / name / "bin/pip", "install", "--quiet", *packages], check=True)


def survey(folder: Path, entry: Entry) -> Result:
    """Run both checkers on one env."""
    python = folder / entry.set / "bin/python"
    options = {"cwd": folder, "env": VARIABLES, "capture_output": True, "text": True}
    started = time.monotonic()
    check = [python, "-m", "envprobe", "check", entry.target, "--exit-zero", "--format", "json"]
    checked = subprocess.run(check, **options)
    seconds = time.monotonic() - started
    if not checked.stdout:
        return Result(entry, {}, [], f"refused: {checked.stderr.strip()}", seconds, False)
    report = json.loads(checked.stdout)
    peer = subprocess.run([python, HERE / "peer.py", entry.target], timeout=PEER_SECONDS, **options)
    loud = [each for each in report["findings"] if each["severity"] != "note"]
    alarms = {each["rule"]: f"{each['file']}:{each['line']} {each['message']}" for each in loud}
    not_checked = [each["rule"] for each in report["not_checked"] or []]
    return Result(entry, alarms, not_checked, report["status"], seconds, peer.returncode != 0)


def show(result: Result, totals: Counter[str]) -> None:
    """Print one env's lines, and add it to the totals."""
    entry = result.entry
    peer = "fails" if result.peer_fails else "passes"
    print(f"{entry.set} {entry.target}: {result.status}, {result.seconds:.0f} s; the peer {peer}")
    for rule, message in result.alarms.items():
        label = "true" if rule in entry.true else "false" if rule in entry.false else "unlabelled"
        totals[f"warnings and errors, {label}"] += 1
        print(f"  {label} {rule} {message}")
    for rule in entry.true.keys() - result.alarms.keys():
        totals["known faults missed"] += 1
        print(f"  missed {rule}")
    if result.not_checked:
        print(f"  not checked: {', '.join(result.not_checked)}")
    has_fault = bool(entry.true.keys() & result.alarms.keys())
    totals["envs"] += 1
    totals["envs with a rule not checked"] += bool(result.not_checked)
    totals["envs with a true finding"] += has_fault
    totals["of those, the peer passes"] += has_fault and not result.peer_fails
    totals["envs that only the peer fails"] += result.peer_fails and not result.alarms
    sys.stdout.flush()


def main() -> None:
    """Survey the envs that the command line chooses."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the virtual environments, which are kept")
    parser.add_argument("words", nargs="*", help="only the envs whose set or target has one")
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    folder = options.folder.resolve()
    chosen = [
        each
        for each in entries()
        if not options.words or any(word in f"{each.set} {each.target}" for word in options.words)
    ]
    for name in {each.set for each in chosen}:
        install(folder, name)
    totals = Counter({"packages": len({each.package for each in chosen})})
    with ThreadPoolExecutor(options.jobs) as pool:
        for result in pool.map(lambda entry: survey(folder, entry), chosen):
            show(result, totals)
    for name, count in totals.items():
        print(f"{count:4} {name}")


if __name__ == "__main__":
    main()
