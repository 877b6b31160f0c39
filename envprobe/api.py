"""The public functions that run the user's code."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from envprobe import frameworks
from envprobe.config.gate import make_gate
from envprobe.config.options import Options, make_job
from envprobe.config.project import Entry
from envprobe.launcher import checking, tracing
from envprobe.launcher.launcher import OnProgress
from envprobe.model import repro
from envprobe.model.errors import EnvprobeError
from envprobe.model.job import DEFAULT_STEPS_PER_ITERATION
from envprobe.model.trace import Run, Trace
from envprobe.redaction.boundary import redaction_scope, register_inputs
from envprobe.report import Report, contents_of

PathLike = str | os.PathLike[str]


@redaction_scope()
def trace(
    target: PathLike | object | None = None,
    *,
    algo: str | None = None,
    framework: str | None = None,
    config: PathLike | None = None,
    set: Mapping[str, object] | Sequence[str] = (),
    env_config: Mapping[str, object] | None = None,
    num_envs: int | None = None,
    env_idx: int | None = None,
    seed: int | None = None,
    iterations: int | None = None,
    max_steps: int | None = None,
    timeout: float | None = None,
    confirm: bool | None = None,
    want: str | None = None,
    no_learn: bool = False,
    predict: bool = False,
    expect: str | Sequence[str] = (),
    ray_address: str | None = None,
    show_output: bool = False,
    script_args: Sequence[str] = (),
    audit: bool = False,
    allow_external: bool = False,
) -> Report:
    """Run `target` in a child process, and explain its counts.

    `target` is as on the command line, or else an env class, an env object or a factory. The other
    arguments are the options of `envprobe trace`. Bad input raises EnvprobeError; a crash of the
    target does not, and shows in the report's `status`.
    """
    options = Options(
        algo=algo,
        framework=framework,
        config=_path_text(config, "config"),
        settings=[set] if isinstance(set, str) else set,
        env_config=env_config,
        num_envs=num_envs,
        env_idx=env_idx,
        seed=seed,
        iterations=iterations,
        max_steps=max_steps,
        timeout=timeout,
        confirm=confirm,
        want=want,
        no_learn=no_learn,
        predict=predict,
        ray_address=ray_address,
        show_output=show_output,
        script_args=script_args,
        audit=audit,
        allow_external=allow_external,
    )
    with _aimed_at(target, options):
        return run_trace(options, expect=expect)


@redaction_scope()
def check(
    target: PathLike | object | None = None,
    *,
    expect: str | Sequence[str] = (),
    strict: bool = False,
    select: str | Sequence[str] = (),
    ignore: str | Sequence[str] = (),
    algo: str | None = None,
    framework: str | None = None,
    config: PathLike | None = None,
    set: Mapping[str, object] | Sequence[str] = (),
    env_config: Mapping[str, object] | None = None,
    num_envs: int | None = None,
    env_idx: int | None = None,
    seed: int | None = None,
    iterations: int | None = None,
    max_steps: int | None = None,
    timeout: float | None = None,
    confirm: bool | None = None,
    no_learn: bool = False,
    ray_address: str | None = None,
    show_output: bool = False,
    script_args: Sequence[str] = (),
    audit: bool = False,
    allow_external: bool = False,
) -> Report:
    """Trace `target` and probe copies of its env. The verdict is the report's `passed`.

    `target` is as for `trace`, and the other arguments are the options of `envprobe check`.
    pyproject.toml is not read.
    """
    options = Options(
        algo=algo,
        framework=framework,
        config=_path_text(config, "config"),
        settings=[set] if isinstance(set, str) else set,
        env_config=env_config,
        num_envs=num_envs,
        env_idx=env_idx,
        seed=seed,
        iterations=iterations,
        max_steps=max_steps,
        timeout=timeout,
        confirm=confirm,
        no_learn=no_learn,
        ray_address=ray_address,
        show_output=show_output,
        script_args=script_args,
        audit=audit,
        allow_external=allow_external,
    )
    verdict_options = {"expect": expect, "strict": strict, "select": select, "ignore": ignore}
    with _aimed_at(target, options):
        return run_check(Entry(options, make_gate(verdict_options, prefix="")))


def run_trace(
    options: Options, on_progress: OnProgress | None = None, expect: str | Sequence[str] = ()
) -> Report:
    """Do the work of `trace`, for the function and for the command."""
    gate = make_gate({"expect": expect}, check=False)
    job = make_job(options, "trace", gate)
    register_inputs(job.command, job.overrides)
    recorded = tracing.run_job(job, options.confirm, options.want, on_progress)
    recorded.run.gate = gate if gate.expect else None
    return Report(recorded)


def run_check(entry: Entry, on_progress: OnProgress | None = None) -> Report:
    """Do the work of `check` on one target, for the function and for the command."""
    job = make_job(entry.options, "check", entry.gate)
    register_inputs(job.command, job.overrides)
    recorded = checking.run_check(
        job,
        confirm=bool(entry.options.confirm),
        probe_timeout=entry.options.timeout,
        exact_counts=bool(entry.gate.expect),
        on_progress=on_progress,
    )
    recorded.run.gate = entry.gate
    return Report(recorded)


def try_repro(report: Report, on_progress: OnProgress | None = None) -> tuple[str, str]:
    """Trace the report's repro script. Returns the script, and a sentence on how that went."""
    from envprobe.render.repro import script

    summary, traced = contents_of(report)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "repro.py")
        path.write_text(script.render(summary, traced), "utf-8")
        options = Options(
            target=str(path),
            iterations=repro.iterations_of(traced.run),
            max_steps=2 * (summary.totals.steps or 0) + DEFAULT_STEPS_PER_ITERATION,
            no_learn=traced.run.no_learn
            and traced.run.trainer.framework != frameworks.DEFAULT.name,
            confirm=False,
        )
        result = script.compare(summary, contents_of(run_trace(options, on_progress)).summary)
    return script.render(summary, traced, result), result


def refused(entry: Entry, refusal: EnvprobeError) -> Report:
    """The report on a target that could not start, to show beside those of the others."""
    run = Run(
        status="crashed",
        target=entry.options.target or entry.options.config,
        failure=str(refusal),
        gate=dataclasses.replace(entry.gate, expect=[]),
    )
    return Report(Trace(run, []))


@contextlib.contextmanager
def _aimed_at(target: object, options: Options) -> Iterator[None]:
    """Give the options their target for the length of the block."""
    if target is None or isinstance(target, (str, os.PathLike)):
        options.target = _path_text(target, "target")
        yield
        return
    from envprobe.config import pickled_target

    options.target = pickled_target.name_of(target)
    with pickled_target.in_file(target) as options.pickle_file:
        yield


def _path_text(value: PathLike | None, argument: str) -> str | None:
    if value is None:
        return None
    if not isinstance(value, (str, os.PathLike)):
        raise EnvprobeError(
            f"{argument} must be a path or a name. Give single settings as set={{...}} instead."
        )
    return os.fspath(value)
