"""Everything that one run left behind. These fields are the trace format: add, never rename."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeAlias, get_args

from envprobe.model.env_facts import Spaces, TimeLimit
from envprobe.model.episode_notes import EpisodeLog, EvaluationEpisode, LateRead

if TYPE_CHECKING:
    import numpy as np

CountName = Literal["resets", "steps", "episodes"]
COUNT_NAMES: tuple[CountName, ...] = get_args(CountName)
LOOP = "loop"  # the framework of a run in which no known trainer was seen
# The keys of IterationRecord.reported for the means that the trainer logged.
LOGGED_RETURN, LOGGED_LENGTH = "episode_return_mean", "episode_length_mean"
MOST_TRAINERS = 100  # that a Run lists
MOST_RESTORED_FILES = 10_000  # likewise
ROWS_OF_ONE_ITERATION = 20_000  # under `run`, later iterations share their IterationRecords

# The value of a setting: whatever a script or a config file gave it. In a trace, plain JSON.
SettingValue: TypeAlias = Any

Status = Literal["complete", "crashed", "timeout", "step_limit", "interrupted", "predicted"]
WHOLE_RUN_STATUSES: tuple[Status, ...] = ("complete", "predicted")  # the others broke off
Severity = Literal["error", "warning", "note"]
Verdict = Literal["confirmed", "refuted", "inconclusive", "not_run"]
Autoreset = Literal["next_step", "same_step", "disabled"]
# For a counted reset, who asked for it. For a nested call, what it was nested in.
OriginKind = Literal["user", "pre-check", "round", "trainer", "reset", "step", "constructor"]

# The first traces have no EnvType.has_agents. These were the families with agents then.
_FIRST_FAMILIES_WITH_AGENTS = ("multi-agent", "parallel", "aec")


@dataclass
class Counts:
    """How many calls were made, and how many episodes ended."""

    resets: int = 0
    steps: int = 0
    episodes: int = 0


@dataclass
class Returns:
    """The summed rewards of the episodes that ended. Null if none did, or if one is no number."""

    min: float | None = None
    mean: float | None = None
    max: float | None = None

    @classmethod
    def of(cls, *values: float) -> Returns:
        """With the digits that a trace's 32-bit rewards have, so that ten times 0.1 is 1."""
        return cls(*(float(f"{value:.7g}") for value in values))


@dataclass
class EnvType:
    """What instances of one kind of env have in common."""

    family: str  # a Family's name
    layers: list[str]  # class names, outermost first
    observation_space: str | None = None
    action_space: str | None = None
    file: str | None = None
    line: int | None = None
    autoreset: Autoreset | None = None  # of a batched env
    has_agents: bool = False
    agents_as_lanes: int = 1  # how many lanes are the agents of one real env
    time_limit: TimeLimit | None = None
    spaces: Spaces | None = None  # None if they are of no known kind, or in an older trace

    def __post_init__(self) -> None:
        self.has_agents = self.has_agents or self.family in _FIRST_FAMILIES_WITH_AGENTS


@dataclass
class Instance:
    """One env as the trainer sees it."""

    env_type: int  # index into Run.env_types
    process: int  # processes are numbered from 0
    runner: int | None = None
    slot: int = 0
    evaluation: bool = False  # belongs to an evaluation runner


@dataclass
class Origin:
    """Where a reset, or a nested call, came from."""

    kind: OriginKind
    file: str | None = None
    line: int | None = None
    callee: str | None = None  # the class that received a nested call


@dataclass
class Setting:
    """The value of one of a trainer's keys, and where it was set."""

    value: SettingValue
    default: SettingValue = None
    source: str = "default"  # or "X's default", "script", or an Override's source
    file: str | None = None
    line: int | None = None
    unknown: bool = False  # the trainer has no such key
    advice: str | None = None  # for an unknown key: the nearest real one, or what replaced it
    typed_as: str | None = None  # if an option of the program gave it: see messages.GivenOption

    @property
    def by_user(self) -> bool:
        """True if the user set it, even to its default."""
        return not self.source.endswith("default")


@dataclass
class Trainer:
    """What trained, and with which settings."""

    framework: str = LOOP
    algorithm: str | None = None
    settings: dict[str, Setting] = field(default_factory=dict)
    facts: dict[str, SettingValue] = field(default_factory=dict)  # what else its law needs
    iteration_bound: str = "run"  # train, rollout, update, mark, optimizer, run or another noun

    @property
    def values(self) -> dict[str, SettingValue]:
        """The value of each setting."""
        return {key: setting.value for key, setting in self.settings.items()}


@dataclass
class IterationRecord:
    """What is known of an iteration apart from its events."""

    seconds: float | None = None  # None: it did not finish
    reported: dict[str, float] = field(default_factory=dict)  # the framework's own counts
    trainer: int | None = 0  # index into Run.trainers; None if there were too many to list
    agent_returns: Returns | None = None  # of single agents, in its training episodes
    merged: int = 1  # how many iterations in a row it stands for


@dataclass
class Evidence:
    """Something that a detector saw inside the user's process."""

    rule: str
    instance: int | None = None
    details: dict[str, Any] = field(default_factory=dict)
    file: str | None = None
    line: int | None = None


@dataclass
class Rerun:
    """A run with changed settings. The prediction is written down before it starts."""

    changes: dict[str, SettingValue]
    evaluation: bool = False  # the counts below are evaluation's
    expected_longest: int | None = None  # where the change is meant to set the episode length
    low: Counts | None = None  # the first iteration as predicted; low == high when exact
    high: Counts | None = None
    measured: list[Counts] = field(default_factory=list)
    longest_episode: int | None = None
    obeys_law: bool = False  # the law gives these counts from the rerun's own episode lengths
    failure: str | None = None


@dataclass
class Experiment:
    """Two runs that differ in one key."""

    key: str
    treatment: Rerun
    control: Rerun | None = None  # None: the traced run itself
    verdict: Verdict = "not_run"


@dataclass
class Suggestion:
    """The answer to --want."""

    wanted: dict[str, int]
    settings: dict[str, SettingValue] = field(default_factory=dict)
    found: bool = False  # else `settings` gives the nearest count
    verified: bool = False
    measured: Counts | None = None
    line: str | None = None  # to paste into the user's config
    message: str = ""
    side_effects: list[str] = field(default_factory=list)


@dataclass
class Gate:
    """What the run must meet in order to pass."""

    expect: list[str] = field(default_factory=list)
    check: bool = False  # the env was probed, and findings can fail the run
    strict: bool = False
    exit_zero: bool = False
    select: list[str] = field(default_factory=list)  # empty: every rule
    ignore: list[str] = field(default_factory=list)


@dataclass
class BlindSpot:
    """An object whose steps envprobe saw and could not read."""

    object: str  # the name of its class
    reason: str


@dataclass
class RestoredFile:
    """A file that the run changed, and that envprobe put back."""

    path: str
    run_version: str | None  # where the run's own version is kept; None if the run deleted it


@dataclass
class NotChecked:
    """A rule for which `check` could not make an experiment."""

    rule: str
    reason: str


@dataclass
class AuditVerdict:
    """What the audit has found on one of its rules."""

    rule: str
    verdict: Literal["passed", "failed", "not_checked"]
    reason: str


@dataclass
class Run:
    """Everything about a run apart from its events."""

    status: Status = "complete"
    target: str | None = None
    is_script: bool = False
    command: list[str] = field(default_factory=list)
    versions: dict[str, str] = field(default_factory=dict)
    seconds: float = 0.0
    iterations_asked: int = 1
    no_learn: bool = False
    trainer: Trainer = field(default_factory=Trainer)  # the one that ran iteration 1
    # A trainer is listed again if its settings change, or if it starts afresh.
    later_trainers: list[Trainer] = field(default_factory=list)
    iterations: list[IterationRecord] = field(default_factory=list)
    env_types: list[EnvType] = field(default_factory=list)
    instances: list[Instance] = field(default_factory=list)
    origins: list[Origin] = field(default_factory=list)
    evidence: list[Evidence] = field(default_factory=list)
    experiments: list[Experiment] = field(default_factory=list)
    suggestion: Suggestion | None = None
    failure: str | None = None  # one sentence on why the run is not complete
    traceback: str | None = None
    output_tail: str | None = None
    dropped_events: int = 0
    notes: list[str] = field(default_factory=list)  # choices made, and what could not be seen
    gate: Gate | None = None
    blind_spots: list[BlindSpot] | None = None  # None in a trace from before they were recorded
    restored_files: list[RestoredFile] | None = None  # None there too, and under envprobe.wrap
    has_spaces_as_data: bool = False  # false in a trace from before EnvType.spaces
    vector_wrappers: list[str] | None = None  # outermost first; None in an older trace
    logs: list[EpisodeLog] = field(default_factory=list)
    evaluation_episodes: list[EvaluationEpisode] = field(default_factory=list)
    late_reads: list[LateRead] = field(default_factory=list)
    planned_iterations: int | None = None  # how many the program would run, if that is known
    is_watched: bool = False  # it was recorded by `run`
    not_checked: list[NotChecked] | None = None  # None unless `check` has recorded it
    audit: list[AuditVerdict] | None = None  # None without --audit
    external_connections: list[str] | None = None  # None in an older trace, under `run` and `wrap`
    skipped_as_external: list[str] = field(default_factory=list)  # requested probes and reruns

    @property
    def trainers(self) -> list[Trainer]:
        """All trainers, in the order in which they began to train."""
        return [self.trainer, *self.later_trainers]

    def first_iteration_in(self, row: int) -> int:
        """The number of the iteration with which this one of `iterations` begins. Both from 1."""
        return row + sum(record.merged - 1 for record in self.iterations[: max(row - 1, 0)])


class EventChunk(Protocol):
    """A run of events, by column. Each instance's events keep their order across chunks.

    instance   index into Run.instances; for a nested call, the instance that it was nested in
    iteration  from 1; 0 is setup
    flags      see envprobe.model.flags
    detail     for a reset or a nested call, an index into Run.origins; for a multi-agent step,
               the agents observed (low 16 bits) and the agents that ended (high 16 bits)
    reward     summed over agents
    seed       where the flags say SEEDED
    """

    def __len__(self) -> int: ...

    def __getitem__(self, column: str) -> np.ndarray: ...


@dataclass
class Trace:
    """A run and its events: what --save keeps."""

    run: Run
    events: Iterable[EventChunk]  # can be read any number of times
    is_whole: bool = True  # else these are only the first events, of a run that was watched
