"""`envprobe run`."""

from __future__ import annotations

import contextlib
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from envprobe.cli import options as opt
from envprobe.cli import trace
from envprobe.cli.exit_codes import ExitCode
from envprobe.model.errors import EnvprobeError

if TYPE_CHECKING:
    from envprobe.cli.terminal import Destination
    from envprobe.launcher.watching import Watched

# So that an option of `trace` gets a message that says where it belongs.
SETTINGS = {"ignore_unknown_options": True, "allow_extra_args": True}


def run(
    context: typer.Context,
    target: Annotated[
        str | None, typer.Argument(help="A script, package.module:main, a notebook or a program.")
    ] = None,
    module: opt.Module = None,
    expect: opt.Expect = None,
    format: opt.Format = None,
    output: opt.Output = None,
    verbose: opt.Verbose = False,
    save: opt.Save = None,
) -> None:
    """Record a whole run, and change nothing in it. The report goes to stderr at its end.

    The program's own arguments go after `--`.
    """
    from envprobe.cli import terminal
    from envprobe.config.gate import make_gate
    from envprobe.config.options import make_watching_job
    from envprobe.launcher import signals, watching
    from envprobe.storage import live_save

    _refuse_other_words(context, target)
    gate = make_gate({"expect": expect or ()}, check=False)
    job = make_watching_job(opt.run_options(context), gate)
    destination = terminal.Destination(
        format, output, save, verbose, to_stderr=True, context=context
    )
    if save:
        live_save.check_path(save)
    watched = watching.watch(job, gate if gate.expect else None, save, _say)
    own_code = _report(watched, destination)
    if expect and watched.result is None:  # nothing shows that the expectations hold
        own_code = own_code or ExitCode.FAILED
    signals.exit_like_program(watched.exit_code or int(own_code))


def _refuse_other_words(context: typer.Context, target: str | None) -> None:
    words = [word for word in (target, *context.args) if word is not None]
    flags = [word.partition("=")[0] for word in words if word.startswith("-")]
    for flag in flags:
        if flag in _flags_of_trace():
            raise EnvprobeError(
                f"`run` only watches the program, so it has no {flag}. Use `envprobe trace` for "
                f"that; if {flag} is the program's own, put it after --."
            )
    if flags or context.args:
        raise EnvprobeError(
            f"`run` does not take {(flags or context.args)[0]}. Put the program's own arguments "
            "after --, as in `envprobe run train.py -- --seed 1`."
        )


def _flags_of_trace() -> set[str]:
    alone = typer.Typer(add_completion=False)
    alone.command()(trace.trace)
    parameters = typer.main.get_command(alone).params
    return {flag for each in parameters for flag in (*each.opts, *each.secondary_opts)}


def _report(watched: Watched, destination: Destination) -> ExitCode:
    """Nothing that goes wrong here may change the exit code of a program that has run."""
    from envprobe.report import report_of

    if watched.refusal is not None:
        _say(watched.refusal)
        return ExitCode.BAD_INPUT
    if watched.result is None:
        return ExitCode.OK
    analysis, recorded = watched.result
    has_failed = recorded.run.gate is not None
    try:
        report = report_of(analysis, recorded)
        has_failed = report.passed is False
        destination.show_report(report)
    except Exception as error:
        _say(error if isinstance(error, EnvprobeError) else f"The report failed: {error!r}")
    return ExitCode.FAILED if has_failed else ExitCode.OK


def _say(message: object) -> None:
    from envprobe.cli import terminal

    with contextlib.suppress(OSError):  # the terminal has been closed
        if sys.stderr is not None:
            terminal.say(message)
