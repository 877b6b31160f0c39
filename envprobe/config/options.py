"""Turns the options of a command, or of a Python call, into a Job."""

from __future__ import annotations

import dataclasses
import json
import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from envprobe import frameworks
from envprobe.config import target_source, values
from envprobe.config.files import ConfigFile, read_config_file
from envprobe.config.scan import scan_file
from envprobe.frameworks import choices
from envprobe.model.config_form import SettingsTable
from envprobe.model.errors import EnvprobeError
from envprobe.model.job import (
    DEFAULT_STEPS_PER_ITERATION,
    Job,
    Override,
)
from envprobe.model.target import MODULE_FLAG, Target, parse_target
from envprobe.model.trace import Gate

Command = Literal["trace", "check", "run"]

_NO_LIMIT = 2**62
_MINIMUMS = {"num_envs": 1, "env_idx": 0, "seed": 0, "iterations": 1, "max_steps": 1}
# In a report's command line, the first three have places of their own, and the others none.
_NOT_WRITTEN_AS_FLAGS = ("target", "script_args", "settings", "show_output", "pickle_file")


@dataclass
class Options:
    """One field for each option that shapes a run. None means that it was not given."""

    target: str | None = None
    script_args: Sequence[str] = ()
    algo: str | None = None
    framework: str | None = None
    config: str | None = None
    settings: Sequence[str] | Mapping[str, object] = ()  # --set
    env_config: str | Mapping[str, object] | None = None
    num_envs: int | None = None
    env_idx: int | None = None
    seed: int | None = None
    iterations: int | None = None
    max_steps: int | None = None
    timeout: float | None = None
    confirm: bool | None = None
    want: str | None = None
    no_learn: bool = False
    predict: bool = False
    audit: bool = False
    allow_external: bool = False
    ray_address: str | None = None
    show_output: bool = False
    pickle_file: str | None = None  # see Job

    @property
    def python_config(self) -> str | None:
        """The config file, if it is written in Python. Only the user's process runs that."""
        if self.config is not None and self.config.lower().endswith(".py"):
            return self.config
        return None

    def settings_table(self) -> SettingsTable:
        """The settings by their dotted keys, whether they were given as a table or as text."""
        if isinstance(self.settings, Mapping):
            return dict(self.settings)
        overrides = [values.parse_set(text) for text in self.settings]
        return {override.key: override.value for override in overrides}

    def env_config_table(self) -> SettingsTable:
        """The env config, whether it was given as a table or as text."""
        if isinstance(self.env_config, str):
            return values.parse_env_config(self.env_config)
        return dict(self.env_config or {})


def make_job(options: Options, command: Command = "trace", gate: Gate | None = None) -> Job:
    """Check the options and read the config file. `gate` only goes into the job's command line."""
    _check_options(options)
    file = _read_config(options)
    framework = file.framework
    if options.framework is not None:
        framework = choices.framework_named(options.framework)
    algo = options.algo or file.algo
    if algo is not None:
        algo = choices.algorithm_named(algo, framework)
    overrides = (*file.overrides, *_overrides(options))

    target = options.target or file.env
    if target is None and options.python_config is None:
        raise _no_target(options, command)
    parsed = Target() if options.pickle_file else parse_target(target)
    iterations = options.iterations or 1
    return Job(
        target=target,
        source=target_source.facts_of(parsed),
        pickle_file=options.pickle_file,
        starts_program=parsed.program is not None,
        framework=framework,
        algo=algo,
        overrides=overrides,
        notes=tuple(file.notes),
        python_config=options.python_config,
        config_is_object=_seems_to_hold_object(options.python_config),
        command=tuple(_command_line(command, options, gate or Gate())),
        script_args=tuple(options.script_args),
        iterations=iterations,
        max_steps=options.max_steps or DEFAULT_STEPS_PER_ITERATION * iterations,
        timeout=options.timeout,
        no_learn=options.no_learn,
        predict=options.predict,
        audit=options.audit,
        allow_external=options.allow_external,
        env_idx=options.env_idx,
        ray_address=options.ray_address,
        show_output=options.show_output,
        stdin_is_closed=sys.__stdin__ is None,
    )


def make_watching_job(options: Options, gate: Gate) -> Job:
    """The job of `run`, which has no limits."""
    if options.target is None:
        raise EnvprobeError("No target. Give a program that trains, as in `envprobe run train.py`.")
    parsed = parse_target(options.target)
    if parsed.name and not (parsed.path or parsed.module):
        raise EnvprobeError(
            f"{parsed.name} is neither a file nor a program on PATH. Check the name; for a "
            f"Gymnasium id, use `envprobe trace {parsed.name}`."
        )
    return dataclasses.replace(
        make_job(options, "run", gate),
        iterations=_NO_LIMIT,
        max_steps=_NO_LIMIT,
        starts_program=True,
        only_watches=True,
    )


def _check_options(options: Options) -> None:
    for name, minimum in _MINIMUMS.items():
        value = getattr(options, name)
        if value is not None and (type(value) is not int or value < minimum):
            raise EnvprobeError(
                f"{_flag(name)} is {value!r}; give a whole number, {minimum} or more."
            )
    if options.timeout is not None and not options.timeout > 0:  # `<= 0` would let NaN through
        raise EnvprobeError(f"--timeout is {options.timeout}; give a number of seconds above 0.")
    if options.predict and options.confirm:
        raise EnvprobeError("--predict runs nothing, so --confirm has nothing to rerun. Drop one.")
    if options.predict and options.audit:
        raise EnvprobeError("--predict runs nothing, so --audit has no learner to test. Drop one.")


def _read_config(options: Options) -> ConfigFile:
    if options.config is None:
        return ConfigFile()
    if options.python_config is None:
        return read_config_file(options.config, options.target)
    if not os.path.isfile(options.python_config):
        raise EnvprobeError(f"There is no file {options.python_config}. Check the path.")
    return ConfigFile()


def _seems_to_hold_object(python_config: str | None) -> bool:
    """True if the file imports the trainer whose config objects can be read."""
    if python_config is None:
        return False
    facts = scan_file(python_config)
    return facts.names_trainer and facts.framework == frameworks.for_python_config().name


def _no_target(options: Options, command: Command) -> EnvprobeError:
    problem = "No target"
    if options.config:
        problem = f"{options.config} names no env that can be restored"
    return EnvprobeError(
        f"{problem}. Give an env file, a training script or a Gymnasium id, "
        f"as in `envprobe {command} my_env.py`."
    )


def _overrides(options: Options) -> list[Override]:
    """The settings that the options give. --set comes last, so it wins."""
    overrides = []
    if options.env_config is not None:
        env_config = _as_json_data(options.env_config_table(), "env_config")
        overrides.append(Override(["env_config"], env_config, "--env-config"))
    if options.num_envs is not None:
        overrides.append(Override(["num_envs"], options.num_envs, "--num-envs"))
    if options.seed is not None:
        overrides.append(Override(["seed"], options.seed, "--seed"))
    if isinstance(options.settings, Mapping):
        for key, value in options.settings.items():
            overrides.append(Override(key.split("."), _as_json_data(value, key), "--set"))
    else:
        overrides += [values.parse_set(text) for text in options.settings]
    return overrides


def _as_json_data(value: object, name: str) -> object:
    """`value` as it will arrive in the user's process, which gets the Job as JSON."""
    try:
        return json.loads(json.dumps(value))
    except (TypeError, ValueError) as error:
        raise EnvprobeError(
            f"{name} must be plain data, since it goes to another process ({error}). "
            "Put objects into the env file or a Python config file."
        ) from None


def _command_line(command: Command, options: Options, gate: Gate) -> list[str]:
    """The arguments of the command that asks for this run, for the report to show."""
    if options.pickle_file:  # no command could name the object
        return []
    words: list[str] = [command]
    if options.target and options.target.startswith(MODULE_FLAG):
        words += options.target.split(" ", 1)
    elif options.target:
        words.append(options.target)
    for field in dataclasses.fields(options):
        if field.name not in _NOT_WRITTEN_AS_FLAGS:
            words += _option_words(field.name, getattr(options, field.name))

    settings = options.settings
    if isinstance(settings, Mapping):
        settings = [f"{key}={json.dumps(value)}" for key, value in settings.items()]
    repeated = {
        "set": settings,
        "expect": gate.expect,
        "select": gate.select,
        "ignore": gate.ignore,
    }
    for name, texts in repeated.items():
        for text in texts:
            words += _option_words(name, text)
    words += _option_words("strict", gate.strict)
    words += _option_words("exit_zero", gate.exit_zero)
    if options.script_args:
        words += ["--", *options.script_args]
    return words


def _option_words(name: str, value: object) -> list[str]:
    """One option as it is typed, or nothing if it was not given."""
    if name == "confirm" and value is False:
        return ["--no-confirm"]
    if value is None or value is False:
        return []
    if value is True:
        return [_flag(name)]
    if isinstance(value, Mapping):
        return [_flag(name), json.dumps(dict(value))]
    return [_flag(name), str(value)]


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
