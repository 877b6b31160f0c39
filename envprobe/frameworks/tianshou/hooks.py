"""Finds the iterations and the tests of Tianshou's trainers, and of a script's own collects.

A trainer's iteration lasts until the next begins, so that it holds any test that follows it.
"""

from __future__ import annotations

import sys
from dataclasses import dataclass, field
from inspect import BoundArguments
from types import ModuleType
from typing import Any

from envprobe.frameworks import (
    dataclass_config,
    hooking,
    logged_means,
    overrides,
    saved_settings,
)
from envprobe.frameworks.by_identity import ByIdentity
from envprobe.frameworks.hooking import Original
from envprobe.frameworks.saved_settings import plain
from envprobe.frameworks.tianshou import (
    FRAMEWORK,
    algorithms,
    collectors,
    facts,
    settings,
    trainers,
)
from envprobe.frameworks.tianshou.collectors import Collector
from envprobe.frameworks.tianshou.trainers import TianshouTrainer
from envprobe.model.trace import Setting
from envprobe.recording import callers, imports, session
from envprobe.source_analysis import references

_TRAINER_METHODS = ("run_training", "create_trainer")
_TRAINER_CLASSES = tuple(
    f"{kind}Trainer{suffix}"
    for kind in ("OnPolicy", "OffPolicy", "Offline")
    for suffix in ("", "Params")
)
_COLLECT_KEYS = (*facts.COLLECT_SIZES, "random", "reset_before_collect")


@dataclass(frozen=True)
class _Turn:
    """The iterations of a trainer or of a collector, for as long as it samples in one way."""

    token: str
    sizes: object


@dataclass
class _HookState:
    trainer: TianshouTrainer | None = None  # the one that is in a training step
    # True once a trainer is made, and False once the script makes an update itself.
    uses_trainer: bool | None = None
    is_collecting: bool = False
    reported: dict[str, float] = field(default_factory=dict)  # Tianshou's counts of the iteration


_state = _HookState()
_turns: ByIdentity[_Turn | None] = ByIdentity()  # by trainer, or by bare collector


def hook_trainers(module: ModuleType) -> None:
    """Watch every Trainer and its parameters."""
    dataclass_config.watch_assignments(FRAMEWORK.name, module.TrainerParams)
    imports.replace(module.Trainer, "__init__", _build_trainer)
    imports.replace(module.Trainer, "reset", _reset_trainer)
    imports.replace(module.Trainer, "execute_epoch", _execute_epoch)
    hooking.on_method_calls(module.Trainer, {"_training_step": _training_step})
    imports.replace(module.Trainer, "_test_step", _evaluate)


def hook_collectors(module: ModuleType) -> None:
    """Watch every collector."""
    imports.replace(module.BaseCollector, "collect", _collect)
    collectors.watch(module.BaseCollector, module.Collector)


def hook_algorithms(module: ModuleType) -> None:
    """Watch every algorithm."""
    algorithms.watch_constructors(module.Algorithm)
    for base in (module.OnPolicyAlgorithm, module.OffPolicyAlgorithm, module.OfflineAlgorithm):
        imports.replace(base, "update", _update)


def _update(
    update: Original, algorithm: object, buffer: object, *args: object, **kwargs: object
) -> object:
    collectors.note_update_from(buffer)
    _state.uses_trainer = _state.trainer is not None
    # Given no buffer, Tianshou makes no update and returns empty statistics.
    return update(algorithm, None if session.require().job.no_learn else buffer, *args, **kwargs)


def _build_trainer(
    build: Original, trainer: TianshouTrainer, /, *args: object, **kwargs: object
) -> None:
    build(trainer, *args, **kwargs)
    _state.uses_trainer = True
    session.require().trainer_created()
    trainers.prepare(trainer)


def _reset_trainer(
    reset: Original, trainer: TianshouTrainer, /, *args: object, **kwargs: object
) -> object:
    """Training starts afresh. The first test may be long, so bad overrides are refused before."""
    current = session.require()
    _end_iteration()
    _turns[trainer] = None
    if current.iteration == 0:
        call = hooking.bind(reset, trainer, *args, **kwargs)
        collector = trainers.training_collector(trainer)
        if collector is not None and call and call.arguments.get("reset_collectors", True):
            collectors.record_of(collector).head_start = []  # that of a warm-up
        _announce_trainer(trainer)
        _turns[trainer] = None
    return reset(trainer, *args, **kwargs)


def _execute_epoch(execute: Original, trainer: TianshouTrainer) -> object:
    result = execute(trainer)
    _end_iteration()
    return result


def _training_step(
    step: Original, trainer: TianshouTrainer, /, *args: object, **kwargs: object
) -> object:
    _end_iteration()
    overrides.begin_iteration(_announce_trainer(trainer))
    outer, _state.trainer = _state.trainer, trainer
    try:
        return step(trainer, *args, **kwargs)
    finally:
        _state.trainer = outer


def _announce_trainer(trainer: TianshouTrainer) -> str:
    """The token of its turn. It is announced anew if it samples otherwise than before."""
    collector = trainers.training_collector(trainer)
    sizes = [id(collector), *(getattr(trainer.params, key, None) for key in facts.TRAINER_SIZES)]
    turn = _turns.get(trainer)
    if turn is None or turn.sizes != sizes:
        described = trainers.describe(trainer)
        turn = _Turn(trainers.announce(described), sizes)
        _turns[trainer] = turn
        if session.require().job.predict:
            trainers.stop_with_prediction(described, collector)
    return turn.token


def _evaluate(play: Original, /, *args: object, **kwargs: object) -> object:
    with session.require().evaluating():
        return play(*args, **kwargs)


def _collect(collect: Original, collector: Collector, /, *args: object, **kwargs: object) -> object:
    call = hooking.bind(collect, collector, *args, **kwargs)
    if call is None or _state.is_collecting:  # the second: an env or a hook has its own collector
        return collect(collector, *args, **kwargs)
    _state.is_collecting = True
    try:
        return _collect_in_its_phase(collect, collector, call)
    finally:
        _state.is_collecting = False


def _collect_in_its_phase(collect: Original, collector: Collector, call: BoundArguments) -> object:
    current, trainer = session.require(), _state.trainer
    if trainer is not None and collector is trainers.training_collector(trainer):
        overrides.reassign_iteration(_announce_trainer(trainer))  # training_fn may resize it
        return _counted(collect(*call.args, **call.kwargs))
    follows_own_loop = not current.has_trainer and current.iteration > 1
    if not follows_own_loop:
        current.trainer_created()
        trainers.hand_over_env_if_wanted(collector, trainers.algorithm_name(collector))
    if follows_own_loop or _is_evaluation(collector):
        return _evaluate(collect, *call.args, **call.kwargs)
    if _expects_trainer() or _is_warm_up(call):
        return collect(*call.args, **call.kwargs)
    _end_iteration()
    overrides.begin_iteration(_announce_collector(collector, call))
    stats = _counted(collect(*call.args, **call.kwargs))
    _end_iteration()
    return stats


def _expects_trainer() -> bool:
    """Read from the source, since a warm-up comes before the trainer is made."""
    if _state.uses_trainer is None and session.require().iteration == 0:
        return bool(
            references.count_method_references(*_TRAINER_METHODS)
            or references.find_references(FRAMEWORK.script_imports, *_TRAINER_CLASSES)
        )
    return bool(_state.uses_trainer)


def _is_evaluation(collector: Collector) -> bool:
    record = collectors.record_of(collector)
    if record.role is None and _expects_trainer():
        return not record.was_given_buffer  # then nothing keeps its data for the trainer
    return collectors.evaluates(collector)


def _is_warm_up(call: BoundArguments) -> bool:
    """True for random actions before the first iteration, in a script that goes on to learn."""
    from tianshou.algorithm.algorithm_base import Algorithm

    if not call.arguments.get("random") or session.require().iteration > 0:
        return False
    return references.count_method_references("update", receiver_class=Algorithm) > 0


def _announce_collector(collector: Collector, call: BoundArguments) -> str:
    """Apply the overrides to the call, and return the token of the collector's turn."""
    defaults = {key: call.signature.parameters[key].default for key in _COLLECT_KEYS}
    site = callers.user_site(sys._getframe())
    arguments = {
        key: saved_settings.from_script(call.arguments[key], default, site)
        if key in call.arguments
        else Setting(plain(default), plain(default))
        for key, default in defaults.items()
    }
    given = settings.overridden(defaults, facts.COLLECT_SIZES)
    call.arguments.update({key: setting.value for key, setting in given.items()})
    arguments |= given
    sizes = [setting.value for setting in arguments.values()]
    turn = _turns.get(collector)
    if turn is None or turn.sizes != sizes:
        described = trainers.describe_bare(collector, arguments)
        turn = _Turn(trainers.announce(described), sizes)
        _turns[collector] = turn
        if session.require().job.predict:
            trainers.stop_with_prediction(described, collector)
    return turn.token


def _counted(stats: Any) -> object:
    _state.reported = {
        "steps": int(stats.n_collected_steps),
        "episodes": int(stats.n_collected_episodes),
        **logged_means.of(stats.returns, stats.lens),
    }
    return stats


def _end_iteration() -> None:
    current = session.require()
    if current.in_iteration:
        reported, _state.reported = _state.reported, {}
        current.end_iteration(**reported)
