"""The commands that read saved traces.

Each imports what it needs when it runs, so that `envprobe --help` stays quick.
"""

from __future__ import annotations

from typing import Annotated

import typer

from envprobe.cli import options as opt
from envprobe.model.errors import EnvprobeError


def report(
    trace: Annotated[str, typer.Argument(help="A file that --save wrote.")],
    format: opt.Format = None,
    output: opt.Output = None,
    verbose: opt.Verbose = False,
) -> None:
    """Show a saved trace. None of your code is run."""
    from envprobe.cli import terminal
    from envprobe.report import load

    destination = terminal.Destination(format, output, verbose=verbose)
    destination.reject_inputs(trace)
    destination.deliver(load(trace))


def diff(
    old: Annotated[str, typer.Argument(help="A file that --save wrote.")],
    new: Annotated[str, typer.Argument(help="Another one.")],
    format: Annotated[
        str | None,
        typer.Option(help="text, markdown or json.", metavar="NAME", rich_help_panel="Output"),
    ] = None,
    output: opt.Output = None,
    exit_code: Annotated[
        bool,
        typer.Option(
            "--exit-code", help="Exit with 1 if a count, a finding or the status differs."
        ),
    ] = False,
) -> None:
    """Show what changed between two saved traces, and which setting changed it."""
    from envprobe.cli import terminal
    from envprobe.model.words import listed
    from envprobe.render import diff as diff_formats
    from envprobe.report import contents_of, diff_of, load
    from envprobe.storage import tracefile

    destination = terminal.Destination(format, output)
    destination.reject_inputs(old, new)
    if destination.format not in diff_formats.FORMATS:
        known = listed(diff_formats.FORMATS, "or")
        raise EnvprobeError(f"diff has no {destination.format} format. Use {known}.")
    old_report, new_report = load(old), load(new)
    with tracefile.errors_as_corrupt_file(
        contents_of(old_report).trace, contents_of(new_report).trace
    ):
        difference = diff_of(old_report, new_report)
        destination.show(
            styled=lambda encoding: diff_formats.styled(difference, encoding),
            render=lambda name: diff_formats.render(name, difference),
        )
    raise typer.Exit(1 if exit_code and difference.differs else 0)
