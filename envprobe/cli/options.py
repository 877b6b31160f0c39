"""The options that several commands share, as annotations for their parameters."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, Annotated

import typer

from envprobe.frameworks import TRAINING_ENVS
from envprobe.model.errors import EnvprobeError
from envprobe.model.target import MODULE_FLAG
from envprobe.model.words import listed

if TYPE_CHECKING:
    from envprobe.config.options import Options

# The panels of --help.
_TRAINER = "Trainer"
_LIMITS = "Limits"
_EXPLANATION = "Explanation"
_VERDICT = "Verdict"
_OUTPUT = "Output"

_FRAMEWORK_NAMES = listed([each.name for each in TRAINING_ENVS], "or")
_TRAINERS_WITH_RUNNERS = listed([each.title for each in TRAINING_ENVS if each.current_runner])


def _option(panel: str, help: str, *flags: str, metavar: str | None = None) -> object:
    return typer.Option(
        *flags, help=help, metavar=metavar, rich_help_panel=panel, show_default=False
    )


Target = Annotated[
    str | None,
    typer.Argument(
        help="file.py, file.py:Name, package.module:Name, a notebook, a program or a Gymnasium id."
    ),
]
Module = Annotated[
    str | None, typer.Option("-m", help="In place of TARGET: as `python -m`.", metavar="MODULE")
]
Algo = Annotated[str | None, _option(_TRAINER, "Such as dqn or ppo.", metavar="NAME")]
FrameworkName = Annotated[str | None, _option(_TRAINER, f"{_FRAMEWORK_NAMES}.", metavar="NAME")]
Config = Annotated[
    str | None, _option(_TRAINER, "Settings in JSON, YAML, TOML or Python.", metavar="FILE")
]
Settings = Annotated[
    list[str] | None,
    _option(_TRAINER, "One setting; beats the file. Repeatable.", "--set", metavar="KEY=VALUE"),
]
EnvConfigJson = Annotated[str | None, _option(_TRAINER, "Arguments for the env.", metavar="JSON")]
NumEnvs = Annotated[
    int | None,
    _option(
        _TRAINER, f"Copies of the env (for each runner, in {_TRAINERS_WITH_RUNNERS}).", metavar="N"
    ),
]
EnvIdx = Annotated[
    int | None, _option(_TRAINER, "Trace only this copy, of --num-envs.", metavar="N")
]
Seed = Annotated[int | None, _option(_TRAINER, "The trainer's seed.", metavar="N")]
RayAddress = Annotated[
    str | None, _option(_TRAINER, "Run on an existing Ray cluster.", metavar="ADDRESS")
]
NoLearn = Annotated[bool, _option(_TRAINER, "Skip gradient updates.", "--no-learn")]
Iterations = Annotated[
    int | None, _option(_LIMITS, "How many to trace; 1 by default.", metavar="N")
]
MaxSteps = Annotated[
    int | None, _option(_LIMITS, "By default, a million for each iteration.", metavar="N")
]
Timeout = Annotated[
    float | None, _option(_LIMITS, "By default, only a stalled run is stopped.", metavar="SECONDS")
]
Confirm = Annotated[
    bool | None,
    _option(
        _EXPLANATION,
        "Test each driver by a rerun. On for env files, off for scripts.",
        "--confirm/--no-confirm",
    ),
]
Want = Annotated[
    str | None,
    _option(_EXPLANATION, "Find and prove a change that gives this count.", metavar="resets=N"),
]
Predict = Annotated[bool, _option(_EXPLANATION, "Train nothing; only apply the law.", "--predict")]
Audit = Annotated[
    bool, _option(_EXPLANATION, "Test how the learner treats episode ends.", "--audit")
]
AllowExternal = Annotated[
    bool,
    _option(
        _LIMITS,
        "Rerun and probe a program even if it connects to a server or a serial device.",
        "--allow-external",
    ),
]
CheckTimeout = Annotated[
    float | None,
    _option(_LIMITS, "For the probes, and again for the traced run.", metavar="SECONDS"),
]
CheckConfirm = Annotated[
    bool | None,
    _option(_EXPLANATION, "Test each driver by a rerun. Off by default.", "--confirm/--no-confirm"),
]
Expect = Annotated[
    list[str] | None,
    _option(_VERDICT, "Must hold in each iteration. Repeatable.", metavar="'resets == 1'"),
]
Strict = Annotated[bool, _option(_VERDICT, "Warnings fail too.", "--strict")]
ExitZero = Annotated[bool, _option(_VERDICT, "Findings never fail.", "--exit-zero")]
Select = Annotated[list[str] | None, _option(_VERDICT, "Report only these.", metavar="RULE,...")]
Ignore = Annotated[list[str] | None, _option(_VERDICT, "Leave these out.", metavar="RULE,...")]
Format = Annotated[
    str | None,
    _option(
        _OUTPUT, "text, markdown, json, html, github, junit or repro.", "--format", metavar="NAME"
    ),
]
Output = Annotated[
    str | None,
    _option(
        _OUTPUT,
        "Write the report here; the ending sets the format.",
        "-o",
        "--output",
        metavar="FILE",
    ),
]
Verbose = Annotated[bool, _option(_OUTPUT, "The whole text report, not one screen.", "--verbose")]
Save = Annotated[str | None, _option(_OUTPUT, "Keep the trace.", metavar="FILE.envprobe")]
ShowOutput = Annotated[
    bool, _option(_OUTPUT, "Show what your code prints, on stderr.", "--show-output")
]


def run_options(context: typer.Context) -> Options:
    """Collect the command's parameters that have the name of a field of Options.

    The script's own arguments are in `context.obj`, where `app.main` puts them.
    """
    from envprobe.config.options import Options

    names = {field.name for field in dataclasses.fields(Options)}
    given = {
        name: value for name, value in context.params.items() if name in names and value is not None
    }
    if module := context.params.get("module"):
        if given.get("target") or context.params.get("targets"):
            raise EnvprobeError(
                f"-m {module} takes the place of a target. Put the module's own arguments after --."
            )
        given["target"] = MODULE_FLAG + module
    return Options(**given, script_args=context.obj or ())
