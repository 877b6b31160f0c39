"""Looks at the callbacks of a `learn`, and at the calls of `get_attr` that they may make."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from types import FunctionType, ModuleType
from typing import Any

from envprobe.families.support import objects
from envprobe.frameworks import late_reads, saved_settings
from envprobe.frameworks.by_identity import ByIdentity
from envprobe.frameworks.hooking import Original
from envprobe.frameworks.sb3 import FRAMEWORK, models
from envprobe.model.paths import Site
from envprobe.recording import callers, imports
from envprobe.source_analysis import references, syntax
from envprobe.source_analysis.value_roles import Role, TrainerApi

_DEFAULT_EVAL_FREQ = 10_000
_CALLBACK_API = TrainerApi(
    attributes={"training_env": Role.ENV, "get_env": Role.ENV, "locals": Role.TRAINER_LOCALS},
    local_variables={"env": Role.ENV, "dones": Role.DONE_FLAG, "infos": Role.INFO},
)

_training_envs: ByIdentity[bool] = ByIdentity()  # the vector env of each `learn`
_made_at: ByIdentity[list[Site]] = ByIdentity()  # the user's lines on the stack
_methods_read: set[Site] = set()
_reads_seen: set[tuple[object, ...]] = set()


def hook_callbacks(module: ModuleType) -> None:
    """Note the line that makes each EvalCallback."""
    imports.replace(module.EvalCallback, "__init__", _make_eval_callback)


def hook_get_attr(module: ModuleType) -> None:
    """Watch `get_attr` and `env_method` of the vector env that this module defines."""
    vector_env = getattr(module, "DummyVecEnv", None) or module.SubprocVecEnv
    for name in ("get_attr", "env_method"):
        imports.replace(vector_env, name, _read_from_envs)


def look_at(model: object, callback: object) -> None:
    """Note when the model will evaluate, and what the user's callbacks read of its envs."""
    record = models.record_of(model)
    record.eval_freq = record.steps_to_evaluation = None
    record.evaluates_afterwards = bool(
        references.find_references(FRAMEWORK.script_imports, "evaluate_policy")
    )
    vector_env = objects.stored_attribute(model, "env")
    _training_envs[vector_env] = True
    for each in _called_at_each_step(callback):
        _read_source(each, vector_env)
        frequency = each.eval_freq if each in _made_at else None
        if isinstance(frequency, int) and frequency > 0 and record.eval_freq is None:
            site = next(iter(_made_at[each]), Site())
            record.has_own_callback = _serves_one_learn(_made_at[each])
            record.eval_freq = saved_settings.from_script(frequency, _DEFAULT_EVAL_FREQ, site)
            record.steps_to_evaluation = frequency - each.n_calls % frequency
            record.episodes_to_evaluate = int(each.n_eval_episodes)


def _serves_one_learn(made_at: list[Site]) -> bool:
    """True if the source has one `learn`, and each loop around that makes the callback anew."""
    learning = list(callers.user_sites(sys._getframe()))
    around_learn, around_callback = (
        {loop for site in stack for loop in syntax.find_enclosing_loops(site)}
        for stack in (learning, made_at)
    )
    is_only_one = references.count_method_references("learn") == 1
    return bool(learning) and is_only_one and around_learn <= around_callback


def _called_at_each_step(callback: object) -> Iterator[Any]:
    if ("stable_baselines3", "CallbackList") in objects.base_names(type(callback)):
        for each in objects.attribute(callback, "callbacks", ()):
            yield from _called_at_each_step(each)
    else:
        yield callback


def _read_source(callback: object, vector_env: object) -> None:
    cls = type(callback)
    method, site = getattr(cls, "_on_step", None), objects.definition_site(cls, "_on_step")
    if isinstance(method, FunctionType) and site.is_users and site not in _methods_read:
        _methods_read.add(site)
        late_reads.report_in_callback(vector_env, callback, method, _CALLBACK_API)


def _make_eval_callback(
    make: Original, callback: object, /, *args: object, **kwargs: object
) -> None:
    # A subclass with an `_on_step` of its own may evaluate at other times.
    if not objects.definition_site(type(callback), "_on_step").is_users:
        _made_at[callback] = list(callers.user_sites(sys._getframe()))
    make(callback, *args, **kwargs)


def _read_from_envs(read: Original, envs: object, /, *args: object, **kwargs: object) -> object:
    name = args[0] if args else kwargs.get("attr_name", kwargs.get("method_name"))
    stack = list(callers.user_sites(sys._getframe()))
    if isinstance(name, str) and (name, *stack) not in _reads_seen:
        _reads_seen.add((name, *stack))
        layers = (layer for env in _training_envs.living() for layer in objects.layers_of(env))
        trainer_api = _CALLBACK_API if any(layer is envs for layer in layers) else None
        late_reads.report_call(envs, name, sys._getframe(), trainer_api)
    return read(envs, *args, **kwargs)
