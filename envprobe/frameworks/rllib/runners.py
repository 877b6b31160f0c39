"""Tells which env runner an instance belongs to."""

from __future__ import annotations

import json
import os
import sys
from types import ModuleType
from typing import TYPE_CHECKING, NamedTuple

from envprobe.frameworks.hooking import Original
from envprobe.recording import callers, imports, session

if TYPE_CHECKING:
    from ray.rllib.env.env_runner import EnvRunner

# A spawned worker of an async vector env has no runner on its stack, and inherits this instead.
_RUNNER_VARIABLE = "ENVPROBE_RUNNER"


class RunnerId(NamedTuple):
    """One of an algorithm's env runners."""

    worker_index: int  # 0 for the local one
    evaluates: bool


def hook_runner(module: ModuleType) -> None:
    """Let the processes that a runner starts for its envs know that runner."""
    imports.replace(module.SingleAgentEnvRunner, "make_env", _make_env)


def current_runner() -> RunnerId | None:
    """The runner on whose behalf the running code was called, if there is one."""
    runner = _runner_on_stack()
    if runner is not None:
        join_trial()
        return _id_of(runner)
    inherited = os.environ.get(_RUNNER_VARIABLE)
    return RunnerId(*json.loads(inherited)) if inherited else None


def join_trial() -> None:
    """Under Tune, share a phase with the trial's other actors: they have one placement group."""
    import ray

    current = session.require()
    if not (current.only_watches and ray.is_initialized()):
        return
    if group := ray.get_runtime_context().get_placement_group_id():
        current.phases.join_group(group)


def _runner_on_stack() -> EnvRunner | None:
    for frame in callers.frames_from(sys._getframe()):
        is_method = frame.f_code.co_varnames[:1] == ("self",)
        if is_method and "rllib" in frame.f_code.co_filename:
            owner = frame.f_locals.get("self")
            if any(base.__name__ == "EnvRunner" for base in type(owner).__mro__):
                return owner
    return None


def _id_of(runner: EnvRunner) -> RunnerId:
    return RunnerId(getattr(runner, "worker_index", 0) or 0, bool(runner.config.in_evaluation))


def _make_env(make_env: Original, runner: EnvRunner) -> object:
    join_trial()
    os.environ[_RUNNER_VARIABLE] = json.dumps(_id_of(runner))
    try:
        return make_env(runner)
    finally:
        os.environ.pop(_RUNNER_VARIABLE, None)
