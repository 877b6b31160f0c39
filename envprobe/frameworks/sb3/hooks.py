"""Puts the hooks on Stable-Baselines3's algorithms and on its evaluation."""

from __future__ import annotations

from types import ModuleType

from envprobe.frameworks import hooking
from envprobe.frameworks.hooking import Original
from envprobe.frameworks.sb3 import classes, construction, learning
from envprobe.recording import imports, session

# ARS trains by calling `evaluate_policy` from these.
_MODULES_THAT_TRAIN_BY_EVALUATING = ("sb3_contrib.ars.ars", "sb3_contrib.common.vec_env.async_eval")


def hook_algorithm(module: ModuleType) -> None:
    """Watch every algorithm: SB3's own, those of other packages, and the user's."""
    base = module.BaseAlgorithm
    construction.hook_constructor(base)
    hooking.on_each_subclass(base, construction.hook_constructor)
    hooks: dict[str, hooking.Hook] = {
        "_setup_model": construction.set_up,
        "learn": learning.learn,
        "_setup_learn": learning.set_up_learn,
        **dict.fromkeys(classes.ROLLOUT_METHODS, learning.collect),
        "train": learning.train,
    }
    hooking.on_method_calls(base, hooks)


def hook_evaluation(module: ModuleType) -> None:
    """Count the calls of `evaluate_policy`, which EvalCallback uses too, as evaluation."""
    imports.replace(module, "evaluate_policy", _evaluate_policy)


def _evaluate_policy(evaluate: Original, /, *args: object, **kwargs: object) -> object:
    if hooking.caller_of_hook().f_globals.get("__name__") in _MODULES_THAT_TRAIN_BY_EVALUATING:
        return evaluate(*args, **kwargs)
    current = session.require()
    if current.iteration == 0:  # a script that only evaluates is no hand-written loop
        current.trainer_created()
    with current.evaluating():
        return evaluate(*args, **kwargs)
