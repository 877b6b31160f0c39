"""The interface of a trainer: a descriptor that says what it is and where its parts are."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class ReuseEffect:
    """What it does to a trainer when the env overwrites an observation that it has returned."""

    is_harmed: bool  # for certain
    text: str | None = None  # in place of the rule's general words


@dataclass(frozen=True)
class Advice:
    """What a rule's finding tells the user of one trainer."""

    key: str  # the finding points to the line that sets it
    fix: str
    mode: str | None = None  # the only one in which the trainer does what was found


@dataclass(frozen=True)
class LogWindow:
    """A trainer logs the mean of its last so many episodes."""

    episodes: int
    key: str | None = None  # that sets another number


@dataclass(frozen=True, kw_only=True)
class Framework:
    """Describes one trainer. Every process reads this, so making one must import nothing.

    A part is named as "module:function", relative to `folder`, and is imported by `load` only in
    the process that needs it. All parts but `law` and `hooks` are optional.
    """

    name: str  # in --framework, in traces and in the JSON report
    title: str  # in reports
    folder: str  # the package that holds the parts
    title_in_sentence: str | None = None  # where `title` needs an article

    # What is installed.
    packages: tuple[str, ...] = ()  # what its `train` must be able to import
    full_name: str | None = None  # for the message that says they are missing
    distributions: tuple[str, ...] = ()  # whose versions a report lists
    tested_versions: tuple[str, ...] = ()  # of the first of those, as "major.minor"

    # How a script that uses it is told from its source.
    script_imports: tuple[str, ...] = ()  # modules whose import shows that it is used
    training_imports: tuple[str, ...] = ()  # modules whose import shows that the file trains
    training_calls: tuple[str, ...] = ()  # names whose call shows the same

    # Its settings.
    algorithms: tuple[str, ...] = ()  # those that --algo can train an env with
    offline_algorithms: tuple[str, ...] = ()  # those that sample no env
    size_keys: tuple[str, ...] = ()  # the law counts up to these, so a saved trace's are checked
    setting_words: tuple[str, ...] = ()  # values that the law compares, which are never masked
    episode_length_keys: tuple[str, ...] = ()  # beside env_config, these may limit an episode
    seeds_only_env: bool = False  # its seed leaves the global generators as they are
    reports_counts: bool = False  # a report sets its own counts beside the recorded ones
    observes_on_resuming: bool = False  # each start of training asks the env for its observation
    suggests_want: bool = True  # a report on it ends by pointing to --want
    log_window: LogWindow | None = None
    restart: Advice | None = None  # a trainer has its key if each start of training resets the envs
    # By rule name, for the rules that the fields above and `round_functions` bring into play.
    advice: Mapping[str, Advice] = field(default_factory=dict)

    # How its processes are started.
    preloads: tuple[str, ...] = ()  # slow modules, worth importing once for all reruns
    env_preloads: tuple[str, ...] = ()  # the same for an env that only inherits from it
    environment: Mapping[str, str] = field(default_factory=dict)  # set for every run but `run`'s
    hidden_variables: tuple[str, ...] = ()  # the run gets these only as ENVPROBE_<name>
    worker_programs: tuple[str, ...] = ()  # the names of the scripts that its workers run

    # How its code looks on the stack of a reset or of an error.
    passing_modules: tuple[str, ...] = ()  # they pass a reset on, and are not the reason for it
    checker_modules: tuple[str, ...] = ()  # their resets are pre-checks
    round_functions: tuple[str, ...] = ()  # they reset every env as a sampling round begins
    remote_error_modules: tuple[str, ...] = ()  # their errors end with another process's error

    # Parts that run in envprobe's own process. They import no trainer.
    law: str  # (Trainer) -> Law | None
    config_form: str | None = None  # a module that reads the trainer's own kinds of config file
    observation_reuse: str | None = None  # (Trainer) -> ReuseEffect
    prepare_check: str | None = None  # (Job, affordable steps or None) -> the Job that check runs
    repro: str | None = None  # (Run, StandIn) -> TrainerScript: see model/repro.py
    # A module with `settings_of_reruns(Trainer)` and `setting_at_fault(Trainer, rule)`. Without it,
    # --audit does not cover this trainer.
    audit: str | None = None
    explain_crash: str | None = None  # (what the run printed) -> (lead-in, earlier error) | None

    # Parts that run in the user's processes.
    hooks: Mapping[str, str]  # each is called with the module of that name, once it is imported
    audit_hooks: Mapping[str, str] = field(default_factory=dict)  # the same, in an audit's reruns
    before_script: str | None = None  # (Job), before the user's script starts
    first_step: str | None = None  # (env, caller's frame), before each instance's first step
    current_runner: str | None = None  # () -> (runner's index, whether it evaluates) | None
    train: str | None = None  # (EnvSource, Job): trains an env that has no script
    python_config: str | None = None  # a module that reads a --config file written in Python

    def load(self, part: str) -> Any:
        """Import one of this trainer's parts: a function, or a module if none is named."""
        module_name, _, function = part.partition(":")
        # As an import statement would, so that a user's module cannot stand in for a standard one.
        module = __import__(f"{self.folder}.{module_name}", globals(), fromlist=("__name__",))
        return getattr(module, function) if function else module

    def call(self, part: str, *arguments: object) -> Any:
        """Import one of this trainer's functions, and call it."""
        return self.load(part)(*arguments)
