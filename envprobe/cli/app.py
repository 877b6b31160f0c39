"""Puts the commands together, and is the entry point of `envprobe`."""

from __future__ import annotations

import contextlib
import io
import os
import signal
import sys
import traceback
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

import envprobe
from envprobe.cli import check, rules, run, saved, trace
from envprobe.cli.exit_codes import ExitCode
from envprobe.model.errors import EnvprobeError
from envprobe.redaction.boundary import redact_text, redaction_scope, register_inputs


class _RedactingGroup(TyperGroup):
    """Masks typer's usage errors, which quote the arguments."""

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except Exception as error:
            # typer exports no base class of its usage errors in every supported release.
            if hasattr(error, "message") and hasattr(error, "format_message"):
                error.message = redact_text(error.message)
            raise


app = typer.Typer(
    cls=_RedactingGroup, add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False
)
app.command()(trace.trace)
app.command()(check.check)
app.command(context_settings=run.SETTINGS)(run.run)
app.command()(saved.report)
app.command()(saved.diff)
app.command()(rules.rules)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"envprobe {envprobe.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Record every reset, step and done flag of an env in training, and explain the counts."""
    if context.invoked_subcommand != "run":  # whose signals are the program's
        _interrupt_on_signals()


@redaction_scope()
def main() -> None:
    """Run the command that sys.argv names, and exit with its code."""
    _escape_unprintable_output()
    register_inputs(sys.argv[1:])
    own_arguments, script_arguments = _split_at_double_dash(sys.argv[1:])
    try:
        app(own_arguments, prog_name="envprobe", obj=script_arguments)
    except EnvprobeError as error:
        from envprobe.cli import terminal

        terminal.say(error)
        sys.exit(ExitCode.BAD_INPUT)
    except BrokenPipeError:
        # The reader has left, as `head` does. Python would try to flush stdout again at exit.
        with contextlib.suppress(OSError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except Exception:
        sys.exit(redact_text(traceback.format_exc().rstrip()))  # printed on stderr, with code 1


def _escape_unprintable_output() -> None:
    """A character that the terminal's encoding lacks must not cost the report."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def _interrupt_on_signals() -> None:
    """Make both signals raise KeyboardInterrupt, which ends the run and still gives the report.

    SIGINT is set too, since a shell's background job starts with it ignored.
    """
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def _split_at_double_dash(arguments: list[str]) -> tuple[list[str], list[str]]:
    """The arguments before the first `--`, and those after it, which are the script's own."""
    if "--" not in arguments:
        return arguments, []
    position = arguments.index("--")
    return arguments[:position], arguments[position + 1 :]
