"""What a report says. Summary's fields are the JSON report: add, never rename."""

from __future__ import annotations

import typing
from dataclasses import dataclass, field
from typing import Literal

from envprobe.model.course import Course
from envprobe.model.trace import (
    LOOP,
    AuditVerdict,
    BlindSpot,
    Counts,
    NotChecked,
    RestoredFile,
    Returns,
    SettingValue,
    Severity,
    Status,
    Suggestion,
    Verdict,
)

SchemaVersion = Literal[1]
# Why a reset was made. render/assets/plot.js has a letter for each, in this order.
Cause = Literal[
    "first_use", "episode_ended", "pre_check", "new_round", "evaluation", "user", "trainer"
]
LawState = Literal[
    "agrees",  # the law gives the steps that were measured
    "disagrees",
    "clock",  # time takes part in deciding the steps
    "unchecked",  # no iteration finished
    "none",  # there is no law, or it gives no count here
]

SCHEMA_VERSION: SchemaVersion = 1
SEVERITIES: tuple[Severity, ...] = typing.get_args(Severity)  # the highest first


@dataclass
class Lengths:
    """The lengths of the episodes that ended, in steps. Null if none did."""

    min: int | None = None
    mean: float | None = None
    max: int | None = None


@dataclass
class Endings:
    """How many episodes ended with each done flag alone, and with both."""

    terminated: int = 0
    truncated: int = 0
    both: int = 0


@dataclass
class Measured:
    """The counts of a part of the run. Null under --predict."""

    resets: int | None = None
    steps: int | None = None
    episodes: int | None = None


@dataclass
class IterationSummary(Measured):
    """One iteration. Its own counts leave out its evaluation."""

    predicted_steps: int | None = None
    episode_lengths: Lengths = field(default_factory=Lengths)
    ended_by: Endings | None = None
    evaluation: Measured = field(default_factory=Measured)
    finished: bool = True
    reported: dict[str, float] = field(default_factory=dict)  # the framework's own counts and means
    episode_returns: Returns = field(default_factory=Returns)  # summed over agents
    agent_returns: Returns | None = None
    underlying: Measured | None = None  # of the real envs, where the instances are their agents
    merged: int = 1  # how many iterations it stands for: more than one late in a long run


@dataclass
class InstanceSummary(Counts):
    """One env as the trainer sees it, over the whole run."""

    episode_lengths: Lengths = field(default_factory=Lengths)
    runner: int | None = None
    slot: int = 0
    process: int = 0
    evaluation: bool = False
    outlier: bool = False  # its number of episodes is far from the others'


@dataclass
class HistogramBin:
    """How many training episodes lasted from `low` to `high` steps."""

    low: int
    high: int
    episodes: int


@dataclass
class ResetCause:
    """How many resets had one cause. The user's own calls have a file and a line."""

    cause: Cause
    resets: int
    file: str | None = None
    line: int | None = None


@dataclass
class Driver:
    """A config key that decided a count."""

    key: str
    value: SettingValue
    origin: Literal["user", "default"]
    verdict: Verdict = "not_run"
    reason: str = ""  # its part in the arithmetic
    source: str = "default"  # default, script, config file, or the option that set it
    file: str | None = None
    line: int | None = None
    proof: str | None = None  # the rerun behind the verdict
    typed_as: str | None = None  # the flag, Hydra key or YAML key that gave it, with its value


@dataclass
class Explanation:
    """What the trainer's law says about the counts."""

    law: LawState = "none"
    drivers: list[Driver] = field(default_factory=list)
    inert_keys: list[str] = field(default_factory=list)
    unknown_keys: list[str] = field(default_factory=list)
    arithmetic: str | None = None
    remarks: list[str] = field(default_factory=list)


@dataclass
class Finding:
    """Something that a rule found."""

    rule: str
    severity: Severity
    message: str
    file: str | None = None
    line: int | None = None
    effect: str | None = None  # what it does to learning
    fix: str | None = None
    fails: bool = False  # it makes `check` fail
    count: int = 1  # repeats folded into this one
    # Where it was first seen.
    instance: int | None = None  # an index into Summary.instances
    episode: int | None = None  # of that instance, from 1
    step: int | None = None  # in that episode; 0 is the reset


@dataclass
class FrameworkSummary:
    """What trained."""

    name: str  # not a closed set: later releases add trainers
    algorithm: str | None = None


class _NotInJson:
    course: Course | None = None  # for the plots


@dataclass
class Summary(_NotInJson):
    """The whole report."""

    schema_version: SchemaVersion = SCHEMA_VERSION
    status: Status = "complete"
    answer: str = ""
    target: str | None = None
    framework: FrameworkSummary = field(default_factory=lambda: FrameworkSummary(LOOP))
    iteration_bound: str = "run"
    no_learn: bool = False
    setup: Measured = field(default_factory=Measured)
    iterations: list[IterationSummary] = field(default_factory=list)
    between_iterations: Measured = field(default_factory=Measured)
    totals: Measured = field(default_factory=Measured)
    instances: list[InstanceSummary] = field(default_factory=list)
    histogram: list[HistogramBin] = field(default_factory=list)
    reset_causes: list[ResetCause] = field(default_factory=list)
    discarded_steps: int = 0
    dropped_events: int = 0
    blind_spots: list[BlindSpot] | None = None  # None for a trace from before they were recorded
    restored_files: list[RestoredFile] | None = None  # None there too, and under envprobe.wrap
    explanation: Explanation = field(default_factory=Explanation)
    suggestion: Suggestion | None = None
    findings: list[Finding] = field(default_factory=list)
    passed: bool | None = None  # the verdict of `check`, or of --expect
    notes: list[str] = field(default_factory=list)
    failure: str | None = None
    traceback: str | None = None
    output_tail: str | None = None
    versions: dict[str, str] = field(default_factory=dict)
    command: str | None = None
    evaluation: Measured | None = None  # before the first iteration, and between iterations
    not_checked: list[NotChecked] | None = None  # None but for `check`
    audit: list[AuditVerdict] | None = None  # None without --audit
    external_connections: list[str] | None = None  # None where they were not observed
