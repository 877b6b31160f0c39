"""What the user's processes tell envprobe's, apart from the events. Each is one line of JSON."""

from __future__ import annotations

import json
from dataclasses import dataclass, field, is_dataclass
from typing import Literal

from envprobe.model.decode import decode
from envprobe.model.episode_notes import EpisodeLog, EvaluationEpisode, LateRead, LoggedValue
from envprobe.model.trace import BlindSpot, EnvType, Evidence, Origin, SettingValue, Trainer

StopStatus = Literal["complete", "predicted", "crashed", "step_limit", "refused"]
NO_INSTANCE = -1  # in place of a number, for what is known only of a class


class Message:
    """The base of all messages. Instance numbers and tokens hold within one process."""


@dataclass(frozen=True)
class EnvTypeSeen(Message):
    """A kind of env, which instances then refer to by its token."""

    token: int
    env_type: EnvType


@dataclass(frozen=True)
class InstanceSeen(Message):
    """`lanes` instances, numbered from `number`. It replaces an earlier one with that number."""

    number: int
    lanes: int
    env_type: int  # the token of an EnvTypeSeen
    runner: int | None
    evaluation: bool
    worker: int  # the rank of the process among a vector env's workers
    generation: int  # see runfolder.layout.GENERATION
    doubtful: bool = False  # it may be no env, so it counts only if no other env was recorded
    is_in_advance: bool = False  # for copies to come: only a number with an event is an instance


@dataclass(frozen=True)
class InnerInstances(Message):
    """Instances that were counted before the object around them turned out to be an env."""

    outer: int
    inner: list[int]
    is_adapter: bool  # then the calls on them that did not come through it still count
    # Others, which the program also steps by itself. They stay instances of their own.
    shared: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class UnreadableStep(Message):
    """An object whose step returned something that no family could read."""

    blind_spot: BlindSpot
    looks_like_env: bool  # it has spaces, or an env's base class
    generation: int
    number: int


@dataclass(frozen=True)
class OriginSeen(Message):
    """A place that calls come from, which events then refer to by its token."""

    token: int
    origin: Origin


@dataclass(frozen=True)
class EvidenceFound(Message):
    """What a rule saw in a call or in a probe."""

    evidence: Evidence


@dataclass(frozen=True)
class TrainerSeen(Message):
    """A trainer and its settings. In a run with no TurnBegan, the last one sent holds."""

    trainer: Trainer
    kept_defaults: list[str] | None = None  # if given, other keys at their default are left out
    token: str = ""  # unique in the whole run


@dataclass(frozen=True)
class TurnBegan(Message):
    """From this iteration until the next turn, the trainer with this token trains."""

    iteration: int
    token: str


@dataclass(frozen=True)
class SettingAssigned(Message):
    """A line of the user's that set a key, perhaps in another process than the trainer's."""

    framework: str
    key: str
    value: SettingValue
    file: str
    line: int


@dataclass(frozen=True)
class GivenOption:
    """A value that the program got from its command line, from Hydra or from a YAML file."""

    kind: Literal["flag", "hydra", "yaml"]
    path: list[str]  # its name, after those of the tables around it
    value: SettingValue
    typed_as: str  # what the user writes before a value, as "--n-steps " or "ppo.n_steps="
    file: str | None = None


@dataclass(frozen=True)
class OptionsRead(Message):
    """The program has read these."""

    options: list[GivenOption]


@dataclass(frozen=True)
class SettingsSupplied(Message):
    """Keys that envprobe set so that the trainer could run. They are not the user's."""

    keys: list[str]


@dataclass(frozen=True)
class TrainingGoesOn(Message):
    """These runners sample for training even while the trainer evaluates."""

    runners: list[int]


@dataclass(frozen=True)
class IterationEnded(Message):
    """An iteration has finished."""

    number: int
    in_trainer: bool  # else a hand-written loop's
    seconds: float
    reported: dict[str, float]  # the trainer's own counts
    merged: int = 1  # see IterationRecord


@dataclass(frozen=True)
class VectorWrappersSeen(Message):
    """The classes around a vector env, outermost first."""

    names: list[str]


@dataclass(frozen=True)
class TrainingPlanned(Message):
    """The program would stop after so many iterations."""

    iterations: int


@dataclass(frozen=True)
class LogSeen(Message):
    """A source of logged values, still without entries. It replaces one with the same token."""

    token: int
    log: EpisodeLog


@dataclass(frozen=True)
class ValueLogged(Message):
    """An entry of that log."""

    token: int
    entry: LoggedValue


@dataclass(frozen=True)
class EpisodeMissed(Message):
    """That log got no entry as its instance's episode of this number ended."""

    token: int
    episode: int


@dataclass(frozen=True)
class EvaluationEpisodeSeen(Message):
    """An episode of evaluation has ended."""

    episode: EvaluationEpisode


@dataclass(frozen=True)
class StateReplaced(Message):
    """An env's reset replaces these attributes, or what these methods read."""

    names: list[str]


@dataclass(frozen=True)
class StateRead(Message):
    """The user's code reads this of an env, after a step that has reset it."""

    read: LateRead


@dataclass(frozen=True)
class TargetStarted(Message):
    """The target runs as a script, or else its env is handed to a trainer or to the probes."""

    is_script: bool


@dataclass(frozen=True)
class ConfigRead(Message):
    """The keys of a Python config's dict, which envprobe's own process does not run."""

    keys: list[str]


@dataclass(frozen=True)
class EnvTaken(Message):
    """The script was stopped, and its env goes to another trainer."""


@dataclass(frozen=True)
class NoEnvFound(Message):
    """The target's file ended without calling an env, and defines none."""

    failure: str


@dataclass(frozen=True)
class ProbesStarted(Message):
    """The probes have got hold of the env."""


@dataclass(frozen=True)
class ProbeBegan(Message):
    """One of the experiments has begun."""

    probe: str


@dataclass(frozen=True)
class ProbeEnded(Message):
    """One of the experiments has ended, or will not be made."""

    probe: str
    obstacle: str | None = None  # a clause on why it has no whole result


@dataclass(frozen=True)
class ProbesRanOutOfTime(Message):
    """The env is too slow for all of the probes."""

    seconds_per_step: float


@dataclass(frozen=True)
class LibrariesImported(Message):
    """Under --audit, the modules that its reruns can share, in the order of their import."""

    modules: list[str]


@dataclass(frozen=True)
class NoteAdded(Message):
    """A sentence for the report's notes."""

    text: str


@dataclass(frozen=True)
class ProgramCrashed(Message):
    """A Python that a program started has ended with an exception. The program may go on."""

    failure: str
    traceback: str


@dataclass(frozen=True)
class Stopped(Message):
    """The process waits to be ended. The earliest of these decides the run's status."""

    status: StopStatus
    time: float
    failure: str | None = None
    traceback: str | None = None


_BY_NAME = {kind.__name__: kind for kind in Message.__subclasses__()}


def to_line(message: Message) -> bytes:
    """Encode a message, with its line end."""
    return json.dumps([type(message).__name__, message], default=_as_json).encode() + b"\n"


def from_line(line: bytes) -> Message:
    """Decode a message. Raises ValueError if the line was cut short."""
    name, fields = json.loads(line)
    return decode(_BY_NAME[name], fields)


def _as_json(value: object) -> object:
    return vars(value) if is_dataclass(value) else repr(value)
