"""Carries out one Job: runs the script, or hands the env to a trainer or to the probes."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from typing import NoReturn

from envprobe import frameworks
from envprobe.child import config_file, loading, startup, stdin
from envprobe.child.audit import start as audit
from envprobe.model import messages
from envprobe.model.errors import EnvprobeError, no_learner
from envprobe.model.target import Target, cannot_start, parse_target
from envprobe.recording import attach, crashes, env_closing
from envprobe.recording.session import Session
from envprobe.runfolder import layout
from envprobe.targets import files, takeover
from envprobe.targets.source import EnvSource


def run(folder: str) -> None:
    """Carry out the job that the folder holds, and tell envprobe if it is refused or crashes."""
    os.environ[layout.FOLDER_VARIABLE] = folder
    current = attach.begin(folder, supervised=True, frameworks=frameworks.FRAMEWORKS)
    env_closing.start_job()
    startup.install_audit_hook(folder)
    current.answer_stack_requests()
    stdin.connect(current)
    pid = os.getpid()
    try:
        _carry_out(current)
    except EnvprobeError as error:
        current.refuse(error)
    except SystemExit:
        raise
    except BaseException as error:
        if os.getpid() != pid:  # the script has forked
            raise
        crashes.stop_after(error)


def _carry_out(current: Session) -> None:
    job = current.job
    target = Target() if job.pickle_file else parse_target(job.target)
    if target.program is not None:
        _become_program(target.program, job.script_args)
    audit.begin(current)
    if target.path is None and target.notebook is None:
        files.put_working_folder_first()
    source = config_file.apply(current)
    if current.job.target is not None:
        try:
            source = loading.load(target, current)
        except takeover.Takeover as taken:
            source = takeover.start_afresh(taken)
        if source is None:
            return
    current.send(messages.TargetStarted(is_script=False))
    if current.job.probe:
        from envprobe.child.probes import run

        run.probe(source, current.job)
    else:
        _train(source, current)
    current.stop("complete")


def _become_program(program: str, arguments: Sequence[str]) -> NoReturn:
    """Each Python that it starts joins the run by itself: see startup.py."""
    for name in ("SIGPIPE", "SIGXFSZ"):  # Python ignores them, and a program would inherit that
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_DFL)
    try:
        if sys.platform == "win32":  # where exec only starts another process
            os._exit(subprocess.call([program, *arguments]))
        os.execvp(program, [program, *arguments])
    except OSError as error:
        raise cannot_start(program, error) from None


def _train(source: EnvSource | None, current: Session) -> None:
    framework = frameworks.for_job(current.job)
    if current.job.audit and framework is frameworks.DEFAULT:
        raise no_learner(current.job.target)
    frameworks.require_installed(framework)
    assert framework.train is not None
    train = framework.load(framework.train)
    if current.job.must_repeat and framework.seeds_only_env:
        from envprobe.child.probes import entropy

        entropy.fix(0)  # so that an env which ignores its seed repeats too
    train(source, current.job)
