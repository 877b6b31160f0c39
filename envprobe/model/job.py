"""What the user asked for, as data that crosses to the user's processes."""

from __future__ import annotations

from dataclasses import dataclass

from envprobe.model.target import parse_target
from envprobe.model.trace import SettingValue
from envprobe.model.words import place

DUMP = "params file"  # the source of an override from a file that lists every key
CHECK_SEED = "check"  # the source of the seed that `check` gives a trainer that has none

DEFAULT_STALL_SECONDS = 240
DEFAULT_STEPS_PER_ITERATION = 1_000_000


@dataclass(frozen=True)
class Override:
    """One setting from outside the script. A longer path reaches into tables."""

    path: list[str]
    value: SettingValue
    source: str  # "config file", "rerun", or the option that gave it, such as "--set"
    file: str | None = None
    line: int | None = None

    @property
    def key(self) -> str:
        """The path as the user would type it."""
        return ".".join(self.path)

    @property
    def where(self) -> str:
        """The file and line that gave it, or else the option."""
        return place(self.file, self.line) or self.source


@dataclass(frozen=True)
class SourceFacts:
    """What the source of the target's file shows, without running it."""

    has_main_guard: bool = False
    names_trainer: bool = False  # it imports or calls something that trains
    framework: str | None = None  # the one that it imports
    only_defines: bool = False  # nothing at its top level sets a program going
    may_be_env_file: bool = False  # it only defines things, or has a class and calls no trainer
    is_entry_point: bool = False  # the target names a function in it that is no factory


@dataclass(frozen=True)
class Job:
    """One run of the user's code. A rerun is another Job, made with `dataclasses.replace`."""

    target: str | None = None
    source: SourceFacts = SourceFacts()
    pickle_file: str | None = None  # holds the env class, object or factory that `target` names
    starts_program: bool = False  # the user's code runs in Pythons of its own, not in envprobe's
    script_args: tuple[str, ...] = ()
    algo: str | None = None
    framework: str | None = None
    overrides: tuple[Override, ...] = ()  # later ones win
    python_config: str | None = None
    config_is_object: bool = False  # it seems to hold a trainer's own config object, and no dict
    iterations: int = 1
    max_steps: int = DEFAULT_STEPS_PER_ITERATION
    timeout: float | None = None  # with none, the run goes on until it stalls
    stall_seconds: float = DEFAULT_STALL_SECONDS
    no_learn: bool = False
    predict: bool = False
    needs_lengths: bool = False  # under `predict`, sample episode lengths whatever the config
    env_idx: int | None = None  # trace only this copy of the factory's
    rerun: bool = False
    probe: bool = False  # run the probes of `check` on the env, in place of a trainer
    audit: bool = False
    allow_external: bool = False  # a run with outside connections may be repeated and probed
    audit_folder: str | None = None  # in a rerun of the audit: see model/audit.py
    must_repeat: bool = False  # every run should give the same verdict, as `check` promises
    only_watches: bool = False  # for `run`: nothing may stop or change the program
    ray_address: str | None = None
    show_output: bool = False
    stdin_is_closed: bool = False
    command: tuple[str, ...] = ()  # the arguments that ask for this job
    notes: tuple[str, ...] = ()  # what reading the config could not restore

    @property
    def seconds(self) -> float:
        """The time limit that holds: of the whole run, or else of a stall."""
        return self.stall_seconds if self.timeout is None else self.timeout

    @property
    def is_training_script(self) -> bool:
        """True if the target's source suggests that it trains by itself."""
        if self.source.is_entry_point:
            return True
        return self.source.names_trainer and parse_target(self.target).name is None
