"""Watches RLlib's algorithms, in whichever process builds them."""

from __future__ import annotations

import contextlib
import math
import os
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import TYPE_CHECKING

from envprobe.frameworks import logged_means, overrides, training_plan
from envprobe.frameworks.hooking import Original
from envprobe.frameworks.rllib import before_build, built, gpus, no_cluster, no_learn, runners
from envprobe.recording import callers, crashes, imports, session
from envprobe.source_analysis import data_flow, references
from envprobe.targets import takeover
from envprobe.targets.source import EnvSource

if TYPE_CHECKING:
    from ray.rllib.algorithms.algorithm import Algorithm

    from envprobe.frameworks.rllib.before_build import GivenConfig

_TURN_LOCK_FILE = "rllib-turn.lock"  # in the run's folder
_SECONDS_TO_WAIT_FOR_TURN = 60
_MAKERS = ("build", "build_algo", "from_checkpoint", "get_module", "get_policy")
# What a script reads of a teacher or an opponent, or of its module. None of them leads to `train`.
_CONSULTED_ATTRIBUTES = (
    *("get_module", "get_policy", "compute_single_action", "compute_actions", "forward_inference"),
    *("restore", "restore_from_path", "config", "stop"),
)

_training: Algorithm | None = None  # the one whose iteration this process is in


def hook_algorithm(module: ModuleType) -> None:
    """Watch the construction, the iterations and the evaluation of every Algorithm."""
    algorithm = module.Algorithm
    imports.replace(algorithm, "__init__", _build)
    # Subclasses override step(), and some scripts call it in place of train().
    imports.replace(algorithm, "train", _iteration)
    imports.replace(algorithm, "step", _iteration)
    imports.replace(algorithm, "evaluate", _evaluate)
    no_learn.hook_runner_group(module.EnvRunnerGroup)
    request = algorithm.default_resource_request.__func__

    def request_with_overrides(cls: type[Algorithm], config: GivenConfig) -> object:
        """Tune must reserve room for the runners that the trial will really have."""
        changed = before_build.with_overrides(cls, config)
        if refusal := before_build.why_overrides_fail(cls, config, changed):
            session.require().refuse(refusal)
        gpus.refuse_if_missing(before_build.resolved_config(cls, changed))
        return request(cls, changed)

    algorithm.default_resource_request = classmethod(request_with_overrides)
    # train() evaluates through this, even where a subclass has an evaluate() of its own.
    imports.replace(algorithm, "_run_one_evaluation", _evaluate)


def _build(
    build: Original,
    algorithm: Algorithm,
    config: GivenConfig = None,
    *args: object,
    **kwargs: object,
) -> None:
    if _serves_another(algorithm):
        build(algorithm, config, *args, **kwargs)
        return
    current = session.require()
    cls = type(algorithm)
    changed = before_build.with_overrides(cls, config)
    resolved = before_build.resolved_config(cls, changed)
    env = args[0] if args else kwargs.get("env")
    if env:
        resolved.env = env
    before_build.hand_over_env_if_wanted(cls, resolved)
    if current.job.predict:
        before_build.stop_with_prediction(cls, resolved)

    runners.join_trial()
    if not _serves_own_loop(cls):
        current.trainer_created()
    # The overrides are meant for the algorithm that trains, which this one may never do.
    if refusal := before_build.why_overrides_fail(cls, config, changed):
        current.add_note(f"RLlib refuses the changed settings for {cls.__name__}: it kept its own.")
        changed, resolved = config, before_build.resolved_config(cls, config)
    built.register(algorithm, config, resolved, refusal)
    gpus.refuse_if_missing(resolved)
    if current.job.no_learn:
        no_learn.start_skipping(cls)
    # A script that is traced as it is gets the cluster that it would get alone.
    is_changed = current.job.rerun or current.job.no_learn or not takeover.script_is_running()
    if is_changed and not current.only_watches:
        no_cluster.avoid_if_local(resolved)
    with _reporting_crash_of_trial():
        build(algorithm, changed, *args, **kwargs)


def _serves_another(algorithm: Algorithm) -> bool:
    """True if an env or another algorithm is calling this one, as for an opponent or a teacher."""
    from ray.rllib.algorithms.algorithm import Algorithm

    for frame in callers.frames_from(sys._getframe()):
        owner = callers.self_of(frame) if frame.f_code.co_varnames[:1] == ("self",) else None
        if owner is not algorithm and issubclass(type(owner), (Algorithm, EnvSource)):
            return True
    return runners.current_runner() is not None


def _serves_own_loop(cls: type[Algorithm]) -> bool:
    """True if the script steps an env itself, and only consults the algorithm that it builds."""
    if not takeover.script_is_running() or not references.count_method_references("step"):
        return False
    site = callers.user_site(sys._getframe())
    return data_flow.is_used_only_for(site, (cls.__name__, *_MAKERS), _CONSULTED_ATTRIBUTES)


def _is_in_actor() -> bool:
    import ray

    return ray.is_initialized() and ray.get_runtime_context().get_actor_id() is not None


@contextlib.contextmanager
def _reporting_crash_of_trial() -> Iterator[None]:
    """Tune would swallow a trial's error, and the script would exit with 0."""
    try:
        yield
    except Exception as error:
        if _is_in_actor():
            if not session.require().only_watches:
                crashes.stop_after(error)
            session.require().add_note(f"A trial did not finish. {crashes.failure_text(error)}")
        raise


def _iteration(run: Original, algorithm: Algorithm, *args: object, **kwargs: object) -> object:
    if _training is algorithm:  # train() calls step()
        return run(algorithm, *args, **kwargs)
    current = session.require()
    turn = None if _serves_another(algorithm) else _wait_for_turn()
    if turn is None:
        current.add_note(
            f"{type(algorithm).__name__} was trained while another algorithm or an env was at "
            "work. Its calls are counted with that one's, and its iterations are not listed."
        )
        return run(algorithm, *args, **kwargs)
    with turn, _marked_as_training(algorithm):
        current.trainer_created()
        if current.iteration == 0:
            training_plan.report_loop(sys._getframe(), method="train")
        overrides.begin_iteration(built.prepare_iteration(algorithm))
        with _reporting_crash_of_trial():
            result = run(algorithm, *args, **kwargs)
        current.end_iteration(**_reported_counts(result))
    return result


def _wait_for_turn() -> contextlib.AbstractContextManager[object] | None:
    """Take the lock that keeps the iterations of several threads or processes from mixing.

    None if it is not given up in time, since its holder may be waiting for this very call.
    """
    import filelock  # Ray depends on it

    if session.require().only_watches:  # where each process has a phase of its own
        return contextlib.nullcontext() if _training is None else None
    lock = filelock.FileLock(os.path.join(session.require().folder, _TURN_LOCK_FILE))
    try:
        return lock.acquire(timeout=_SECONDS_TO_WAIT_FOR_TURN)
    except filelock.Timeout:
        return None


@contextlib.contextmanager
def _marked_as_training(algorithm: Algorithm) -> Iterator[None]:
    global _training
    _training = algorithm
    try:
        yield
    finally:
        _training = None


def _reported_counts(result: object) -> dict[str, float]:
    """RLlib's own counts. Where nothing was sampled, it leaves them out or gives NaN."""
    if not isinstance(result, dict):
        return {}
    sampled = result.get("env_runners") or {}
    on_new_stack = sampled.get("num_env_steps_sampled", 0)
    counts = {
        "steps": result.get("num_env_steps_sampled_this_iter", on_new_stack),
        "episodes": sampled.get("num_episodes", 0),
    }
    means = logged_means.of([sampled.get("episode_return_mean")], [sampled.get("episode_len_mean")])
    return {name: 0 if math.isnan(count) else int(count) for name, count in counts.items()} | means


def _evaluate(evaluate: Original, *args: object, **kwargs: object) -> object:
    with session.require().evaluating():
        return evaluate(*args, **kwargs)
