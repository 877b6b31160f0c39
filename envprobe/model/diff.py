"""What changed between two runs. Diff's fields are the JSON of `diff`: add, never rename."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from envprobe.model.summary import SCHEMA_VERSION, Finding, SchemaVersion
from envprobe.model.trace import CountName, SettingValue

EndedBy = Literal["ended_by.terminated", "ended_by.truncated", "ended_by.both"]
ComparedCount = Literal[CountName, "iterations", "instances", EndedBy]
RunPart = Literal["setup", "iteration", "evaluation", "run"]


@dataclass
class CountChange:
    """A count that differs, and what accounts for that by the law."""

    count: ComparedCount
    part: RunPart
    iteration: int | None
    old: int
    new: int
    keys: list[str] = field(default_factory=list)  # the settings that account for it
    by_lengths: bool = False  # the episode lengths account for it


@dataclass
class Change:
    """A named value that differs."""

    key: str
    old: SettingValue
    new: SettingValue


@dataclass
class SettingChange(Change):
    """A setting that differs."""

    effect: str | None = None  # what the law says of it, if anything


@dataclass
class Diff:
    """The report of `envprobe diff`."""

    schema_version: SchemaVersion = SCHEMA_VERSION
    differs: bool = False  # in a count, a finding or the status: what --exit-code tests
    answer: str = ""
    counts: list[CountChange] = field(default_factory=list)
    settings: list[SettingChange] = field(default_factory=list)
    run: list[Change] = field(
        default_factory=list
    )  # status, target, trainer, env, lengths, returns
    versions: list[Change] = field(default_factory=list)
    new_findings: list[Finding] = field(default_factory=list)
    gone_findings: list[Finding] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
