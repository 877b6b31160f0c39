"""Finds the iterations and the evaluations of rsl-rl's runners.

An iteration begins when the algorithm acts. Its training ends with the algorithm's `update`, but
it stays open until the next one begins, since the callbacks that follow may evaluate.
"""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Iterator, Mapping
from types import ModuleType

from envprobe.frameworks import hooking, logged_means, overrides, setting_lines
from envprobe.frameworks.hooking import Hook, HookedFunction, Original
from envprobe.frameworks.rsl_rl import no_learn, runners
from envprobe.frameworks.rsl_rl.runners import Runner
from envprobe.model.errors import EnvprobeError
from envprobe.recording import callers, imports, session
from envprobe.runfolder import layout

_evaluation = contextlib.ExitStack()  # holds the session's `evaluating` while it lasts
_learning: _Learning | None = None


def hook_runner(module: ModuleType) -> None:
    """Watch OnPolicyRunner, from which the other runners inherit."""
    setting_lines.watch_yaml()
    imports.replace(module.OnPolicyRunner, "__init__", _build)
    hooking.on_method_calls(
        module.OnPolicyRunner, {"learn": _learn, "get_inference_policy": _get_inference_policy}
    )


class _Learning:
    """One call of a runner's `learn`."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._is_collecting = False
        self.has_updated = False  # and the iteration has yet to be ended
        self._loop_module: object = None  # the name of the module that makes the rollouts

    def hooks(self) -> dict[str, Hook]:
        """The hooks for the algorithm's methods."""
        return {
            "act": self._act,
            "update": self._update,
            "eval_mode": _eval_mode,
            "train_mode": _train_mode,
        }

    def end_iteration(self) -> None:
        """End the iteration whose update has been made, if there is one."""
        if self.has_updated:
            self.has_updated = False
            _evaluation.close()
            session.require().end_iteration(**self._logged_means())

    def _logged_means(self) -> dict[str, float]:
        """Its logger keeps them only if the runner has a log_dir."""
        logger = getattr(self._runner, "logger", None)
        returns = getattr(logger, "step_buffers", {}).get("Training/mean_reward", ())
        return logged_means.of(returns, getattr(logger, "length_buffer", ()))

    def _act(self, act: Original, /, *args: object, **kwargs: object) -> object:
        if not self._is_collecting:
            module = hooking.caller_of_hook().f_globals.get("__name__")
            self._loop_module = self._loop_module or module
            if module == self._loop_module:  # and not a callback
                self.end_iteration()
                _evaluation.close()
                overrides.begin_iteration(runners.token_of(self._runner, "rollout"))
                self._is_collecting = True
        return act(*args, **kwargs)

    def _update(self, update: Original, /, *args: object, **kwargs: object) -> object:
        if session.require().job.no_learn and no_learn.can_skip(self._runner.alg):
            result = no_learn.skip_update(self._runner.alg)
        else:
            result = update(*args, **kwargs)
        if self._is_collecting:
            self._is_collecting, self.has_updated = False, True
            session.require().mark_iteration_ended()
        return result


def _build(build: Original, runner: Runner, /, *args: object, **kwargs: object) -> None:
    call = hooking.bind(build, runner, *args, **kwargs)
    if call is not None and _learning is None:
        site = callers.user_site(hooking.caller_of_hook())
        with _refusing_bad_overrides():
            runners.prepare(runner, call.arguments.get("train_cfg"), site)
    build(runner, *args, **kwargs)


def _learn(learn: Original, runner: Runner, /, *args: object, **kwargs: object) -> object:
    global _learning
    call = hooking.bind(learn, runner, *args, **kwargs)
    # On several GPUs, the first process bounds the iterations of all.
    if call is None or _learning is not None or getattr(runner, "gpu_global_rank", 0) > 0:
        return learn(runner, *args, **kwargs)
    has_rollouts = hasattr(runner.alg, "act") and hasattr(runner.alg, "update")
    token = _start(runner, call, "rollout" if has_rollouts else "learn()")
    if not has_rollouts:
        overrides.begin_iteration(token)
        result = learn(*call.args, **call.kwargs)
        session.require().end_iteration()
        return result
    _learning = learning = _Learning(runner)
    try:
        with _hooked(runner.alg, learning.hooks()):
            result = learn(*call.args, **call.kwargs)
    finally:
        _learning = None
    learning.end_iteration()
    return result


def _start(runner: Runner, call: inspect.BoundArguments, iteration_bound: str) -> str:
    """See that the job can be carried out with this runner, and return its token."""
    current = session.require()
    current.trainer_created()
    _evaluation.close()
    if current.iteration == 0:
        runners.hand_over_env_if_wanted(runner)
    elif current.iteration >= current.job.iterations:  # an exception ended the last learn()
        current.stop("complete")
    with _refusing_bad_overrides():
        runners.prepare_learning(runner, call)
        if current.job.no_learn and not current.job.rerun:
            no_learn.require_skippable(runner.alg)
    token = runners.token_of(runner, iteration_bound)
    if current.job.predict:
        current.stop("predicted")
    return token


@contextlib.contextmanager
def _refusing_bad_overrides() -> Iterator[None]:
    """The script might catch the error, and go on without the override."""
    current = session.require()
    try:
        yield
    except EnvprobeError as error:
        if current.iteration == 0:
            current.refuse(error)
        current.add_note(f"Not applied to a later runner: {error}")


@contextlib.contextmanager
def _hooked(alg: object, hooks: Mapping[str, Hook]) -> Iterator[None]:
    """Put hooks on the object for a while. Its class may be any, and torch may compile that."""
    attributes = vars(alg)
    own = {name: attributes[name] for name in hooks if name in attributes}
    hooked = {
        name: HookedFunction(getattr(alg, name), hook)
        for name, hook in hooks.items()
        if hasattr(alg, name)
    }
    attributes.update(hooked)
    try:
        yield
    finally:
        for name, method in hooked.items():
            if attributes.get(name) is method:  # unless a callback has replaced it
                del attributes[name]
                if name in own:
                    attributes[name] = own[name]


def _get_inference_policy(get: Original, runner: Runner, /, *args: object, **kw: object) -> object:
    if not runners.is_only_consulted(runner):
        _begin_evaluation()
    return get(runner, *args, **kw)


def _eval_mode(switch: Original, /, *args: object, **kwargs: object) -> object:
    _begin_evaluation()
    return switch(*args, **kwargs)


def _train_mode(switch: Original, /, *args: object, **kwargs: object) -> object:
    _evaluation.close()
    return switch(*args, **kwargs)


def _begin_evaluation() -> None:
    current = session.require()
    _evaluation.close()
    if _learning is None:
        _evaluation.enter_context(current.evaluating())
    elif _learning.has_updated:  # else it is an env that asks for a policy, in a rollout
        # So that it counts with the iteration that it follows.
        current.set_phase(current.phase & ~layout.AFTER_ITERATION)
        _evaluation.callback(current.mark_iteration_ended)
        _evaluation.enter_context(current.evaluating())
