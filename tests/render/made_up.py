"""Traces that are written down rather than recorded, so that they can be odd or huge."""

import json
from pathlib import Path

import jsonschema
import numpy as np

from envprobe.model import flags
from envprobe.model.summary import Finding
from envprobe.model.trace import EnvType, Instance, IterationRecord, Origin, Run, Trace, Trainer
from envprobe.render import diff
from envprobe.report import Report, diff_of
from envprobe.storage.columns import DTYPES, Spool

FIXTURES = Path(__file__).parents[2] / "fixtures"
SCHEMA = FIXTURES.parent / "docs" / "report.schema.json"
RESET, STEP = flags.RESET, flags.STEP
TERMINATED, TRUNCATED = STEP | flags.TERMINATED, STEP | flags.TRUNCATED
HOSTILE = (
    "<script>alert(1)</script><img src=x onerror=alert(2)> @octocat #12 [x](http://evil.test) "
    "| ``` ` </details> ]]> \x1b[2J\x1b]0;title\x07 \x00 \udc80 ##[error]a\n::error::b\r::debug::c"
    "\n\n# heading\n@team **bold** 漢字 %0A"
)


def validate(document, definition=None):
    schema = json.loads(SCHEMA.read_text())
    if definition:
        schema["oneOf"] = [{"$ref": f"#/$defs/{definition}"}]
    jsonschema.Draft202012Validator(schema).validate(document)


def run_of(instances=1, iterations=1, **fields):
    defaults = {
        "target": "env.py",
        "iterations": [IterationRecord(1.0) for _ in range(iterations)],
        "env_types": [EnvType("gymnasium", ["TimeLimit", "Env"], "Box(4,)", "Discrete(2)")],
        "instances": [Instance(0, 0, None, slot) for slot in range(instances)],
        "trainer": Trainer(iteration_bound="mark"),
        "origins": [Origin("trainer"), Origin("step")],
    }
    return Run(**{**defaults, **fields})


def columns(bits, instance=0, iteration=1, **more):
    given = {"flags": bits, "instance": instance, "iteration": iteration, **more}
    return {
        name: np.broadcast_to(np.asarray(given.get(name, 0), dtype), len(bits))
        for name, dtype in DTYPES.items()
    }


class Chunk(dict):
    """Columns that can be fed as they are, so that a test chooses where the events are cut."""

    def __len__(self):
        return len(self["flags"])


def trace_of(run, *parts):
    events = Spool()
    for part in parts:
        events.add(part)
    return Trace(run, events)


def episodes(*lengths, ending=TERMINATED):
    return [bits for length in lengths for bits in (RESET, *[STEP] * (length - 1), ending)]


def report_of(*findings, passed=None, **fields):
    report = Report(trace_of(run_of(**fields), columns(episodes(3, 3, 5))))
    report._summary.findings, report._summary.passed = list(findings), passed
    return report


def finding(severity="error", rule="nan-reward", message="The reward is nan.", **fields):
    return Finding(rule, severity, message, **{"file": "env.py", "line": 7, **fields})


def large(instances, events, iterations=4):
    """Copies that step in turn, and end their episodes by chance, some more often than others."""
    random, spool = np.random.default_rng(0), Spool()
    ticks = events // instances
    chance = random.uniform(0.005, 0.05, instances)
    over, block = np.ones(instances, bool), max(2**19 // instances, 1)
    for start in range(0, ticks, block):
        tick = np.arange(start, min(start + block, ticks))
        draws = random.random((len(tick), instances))
        bits = np.where(draws < chance, np.where(draws < 0.004, TRUNCATED, TERMINATED), STEP)
        for row in bits:
            row[over] = RESET
            over = row & flags.DONE != 0
        spool.add(
            columns(
                bits.ravel(),
                np.tile(np.arange(instances), len(tick)),
                np.repeat(1 + tick * iterations // ticks, instances),
                reward=bits.ravel() != RESET,
            )
        )
    return Trace(run_of(instances, iterations), spool)


def diff_texts(old, new):
    """The diff of two reports, in each of its formats."""
    found = diff_of(old, new)
    return [diff.render(name, found) for name in diff.FORMATS]
