"""`envprobe check`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from envprobe.cli import exit_codes
from envprobe.cli import options as opt
from envprobe.cli.exit_codes import ExitCode
from envprobe.model.errors import EnvprobeError

if TYPE_CHECKING:
    from envprobe.config.project import Entry
    from envprobe.launcher.launcher import OnProgress
    from envprobe.report import Report


class _CheckedTarget(NamedTuple):
    report: Report
    exit_code: ExitCode


def check(
    context: typer.Context,
    targets: Annotated[
        list[str] | None,
        typer.Argument(help="As for trace. By default, those that pyproject.toml lists."),
    ] = None,
    module: opt.Module = None,
    expect: opt.Expect = None,
    strict: opt.Strict = False,
    exit_zero: opt.ExitZero = False,
    select: opt.Select = None,
    ignore: opt.Ignore = None,
    algo: opt.Algo = None,
    framework: opt.FrameworkName = None,
    config: opt.Config = None,
    settings: opt.Settings = None,
    env_config: opt.EnvConfigJson = None,
    num_envs: opt.NumEnvs = None,
    env_idx: opt.EnvIdx = None,
    seed: opt.Seed = None,
    ray_address: opt.RayAddress = None,
    no_learn: opt.NoLearn = False,
    iterations: opt.Iterations = None,
    max_steps: opt.MaxSteps = None,
    timeout: opt.CheckTimeout = None,
    confirm: opt.CheckConfirm = None,
    audit: opt.Audit = False,
    allow_external: opt.AllowExternal = False,
    format: opt.Format = None,
    output: opt.Output = None,
    verbose: opt.Verbose = False,
    save: opt.Save = None,
    show_output: opt.ShowOutput = False,
) -> None:
    """Trace each target, probe copies of its env, and pass or fail."""
    from envprobe.cli import terminal
    from envprobe.config import project
    from envprobe.config.gate import make_gate

    destination = terminal.Destination(format, output, save, verbose, context=context)
    asked = project.Entry(opt.run_options(context), make_gate(context.params))
    if asked.options.target:
        targets = [asked.options.target]
    entries = project.entries_for(targets or [], asked)
    if save and len(entries) > 1:
        raise EnvprobeError(f"--save keeps one run, and there are {len(entries)}. Give one target.")
    if destination.format == "repro" and len(entries) > 1:
        raise EnvprobeError(
            f"A repro is of one run, and there are {len(entries)}. Give one target."
        )
    with terminal.progress_line() as on_progress:
        checked = _check_each(entries, on_progress)
    destination.deliver_all([each.report for each in checked])
    raise typer.Exit(exit_codes.worst(each.exit_code for each in checked))


def _check_each(entries: list[Entry], on_progress: OnProgress | None) -> list[_CheckedTarget]:
    """Check the targets in turn. One that cannot start does not stop the others; Ctrl-C does."""
    from envprobe import api

    checked = []
    for entry in entries:
        try:
            report = api.run_check(entry, on_progress)
            exit_code = exit_codes.for_check(report)
        except EnvprobeError as refusal:
            if len(entries) == 1:
                raise
            report = api.refused(entry, refusal)
            exit_code = ExitCode.BAD_INPUT
        checked.append(_CheckedTarget(report, exit_code))
        if exit_code is ExitCode.INTERRUPTED:
            break
    return checked
