"""The trainers that envprobe knows: one folder each, with a descriptor in its __init__.py."""

from __future__ import annotations

import importlib.util

from envprobe.frameworks import loop, native, rllib, rsl_rl, sb3, skrl, tianshou, torchrl
from envprobe.model.errors import missing_extra
from envprobe.model.framework import Framework
from envprobe.model.job import Job
from envprobe.model.law import Law
from envprobe.model.trace import Trainer

# Where two have the same algorithm, or a script imports two, the earlier one is taken.
FRAMEWORKS: tuple[Framework, ...] = (
    rllib.FRAMEWORK,
    sb3.FRAMEWORK,
    skrl.FRAMEWORK,
    rsl_rl.FRAMEWORK,
    tianshou.FRAMEWORK,
    torchrl.FRAMEWORK,
    native.FRAMEWORK,
    loop.FRAMEWORK,
)

DEFAULT = native.FRAMEWORK  # trains an env when nothing else is asked for
TRAINING_ENVS = tuple(each for each in FRAMEWORKS if each.train)  # the choices of --framework


def named(name: str | None) -> Framework | None:
    """The framework of this name. A trace from a later release may name one that is unknown."""
    return next((each for each in FRAMEWORKS if each.name == name), None)


def title_in_sentence(name: str) -> str:
    """The framework's title, with an article if it needs one. If it is unknown, its name."""
    framework = named(name)
    if framework is None:
        return name
    return framework.title_in_sentence or framework.title


def for_python_config() -> Framework:
    """The framework that reads a --config file written in Python."""
    return next(each for each in FRAMEWORKS if each.python_config)


def for_job(job: Job) -> Framework:
    """The framework that trains the job's env, if the target turns out not to train it."""
    if chosen := named(job.framework):
        return chosen
    if job.algo is None:
        return for_python_config() if job.config_is_object else DEFAULT
    candidates = [each for each in FRAMEWORKS if job.algo in each.algorithms]
    installed = [each for each in candidates if _is_installed(each)]
    return (installed or candidates)[0]


def require_installed(framework: Framework) -> None:
    """Raise an error that says what to install, if the framework is missing."""
    if not _is_installed(framework):
        raise missing_extra(framework.full_name or framework.title, framework.name)


def law_for(trainer: Trainer) -> Law | None:
    """The law that explains this trainer's counts, if there is one."""
    framework = named(trainer.framework)
    if framework is None:
        return None
    law: Law | None = framework.call(framework.law, trainer)
    return law


def _is_installed(framework: Framework) -> bool:
    return all(importlib.util.find_spec(package) for package in framework.packages)
