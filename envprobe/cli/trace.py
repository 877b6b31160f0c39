"""`envprobe trace`."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import typer

from envprobe.cli import exit_codes
from envprobe.cli import options as opt

if TYPE_CHECKING:
    from envprobe.report import Report


def trace(
    context: typer.Context,
    target: opt.Target = None,
    module: opt.Module = None,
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
    timeout: opt.Timeout = None,
    confirm: opt.Confirm = None,
    want: opt.Want = None,
    predict: opt.Predict = False,
    audit: opt.Audit = False,
    allow_external: opt.AllowExternal = False,
    expect: opt.Expect = None,
    format: opt.Format = None,
    output: opt.Output = None,
    verbose: opt.Verbose = False,
    save: opt.Save = None,
    show_output: opt.ShowOutput = False,
) -> None:
    """Run an env file or a training script, record it, and explain the counts.

    A script's own arguments go after `--`.
    """
    from envprobe import api
    from envprobe.cli import terminal

    destination = terminal.Destination(format, output, save, verbose, context=context)
    with terminal.progress_line() as on_progress:
        report = api.run_trace(opt.run_options(context), on_progress, expect or ())
    destination.deliver(
        report, _with_tried_repro(report) if destination.format == "repro" else None
    )
    raise typer.Exit(exit_codes.for_trace(report))


def _with_tried_repro(report: Report) -> Callable[[str], str]:
    from envprobe import api
    from envprobe.cli import terminal

    def render(format: str) -> str:
        with terminal.progress_line() as on_progress:
            script, result = api.try_repro(report, on_progress)
        terminal.say(result)
        return script

    return render
