"""Prepares a collector as it is made, and announces it."""

from __future__ import annotations

import contextlib
import dataclasses
import inspect
import sys
from dataclasses import dataclass
from typing import Any, TypeAlias

from envprobe.families.support import objects
from envprobe.frameworks import hooking, overrides
from envprobe.frameworks.by_identity import ByIdentity
from envprobe.frameworks.hooking import Original
from envprobe.frameworks.torchrl import FRAMEWORK, envs, roles, settings
from envprobe.frameworks.torchrl.facts import CollectorFacts, Mode
from envprobe.model import messages
from envprobe.model.errors import EnvprobeError
from envprobe.model.trace import Setting, SettingValue, Trainer
from envprobe.recording import session
from envprobe.targets import takeover

Collector: TypeAlias = Any

_MODES: dict[str, Mode] = {
    "Collector": "direct",
    "MultiSyncCollector": "sync",
    "MultiAsyncCollector": "async",
    "AsyncBatchedCollector": "async",
}
_SAMPLING_METHODS = ("__iter__", "iterator", "rollout")
_KEPT_DEFAULTS = [
    "extend_buffer",
    "max_frames_per_traj",
    "max_steps",
    "num_envs",
    "num_workers",
    "preemptive_threshold",
    "reset_at_each_iter",
    "set_truncated",
    "total_frames",
    "trajs_per_batch",
]
_SAMPLE_VECTOR_STEPS = 1000


@dataclass
class _Known:
    """What is known of a collector in the script's process."""

    token: str | None = None  # None for one that evaluates
    settings: dict[str, Setting] = dataclasses.field(default_factory=dict)
    runs_freely: bool = False


@dataclass
class _State:
    has_explorer: bool = False  # a collector that samples its actions has been made
    has_trainer: bool = False  # a collector that does not evaluate has been made
    has_trained: bool = False


_known: ByIdentity[_Known] = ByIdentity()
_state = _State()


def build(init: Original, /, *args: object, **kwargs: object) -> None:
    """Run the constructor of a Collector or a MultiCollector."""
    call = hooking.bind(init, *args, **kwargs)
    if roles.is_worker():
        roles.become_worker(kwargs.get("worker_idx"))
    if call is None or roles.is_worker():
        init(*args, **kwargs)
        return
    is_evaluators = roles.is_called_by_evaluator()
    if is_evaluators or (_state.has_explorer and not _explores(call.arguments)):
        _known[args[0]] = _Known()
        own_envs = roles.new_envs_evaluate() if is_evaluators else contextlib.nullcontext()
        with own_envs, roles.new_workers_evaluate():
            init(*args, **kwargs)
    else:
        _build_for_training(init, call)


def evaluates(collector: Collector) -> bool:
    """True if its batches are evaluation."""
    known = _known.get(collector)
    return known is not None and known.token is None


def runs_freely(collector: Collector) -> bool:
    """True if its workers were started to fill a replay buffer by themselves."""
    known = _known.get(collector)
    return known is not None and known.runs_freely


def any_has_trained() -> bool:
    """True once the script has asked a collector for a batch to train on."""
    return _state.has_trained


def mode_of(collector: Collector) -> Mode | None:
    """None for a collector of another kind, such as a distributed one."""
    names = (name for package, name in objects.base_names(type(collector)) if package == "torchrl")
    return next((_MODES[name] for name in names if name in _MODES), None)


def begin_training(collector: Collector) -> str:
    """The token of a collector that is about to make a batch. Under --predict this ends the run."""
    current = session.require()
    known = _known.get(collector)
    if known is None or known.token is None:  # its constructor is none of those that are hooked
        current.trainer_created()
        if current.job.overrides and not _state.has_trainer:
            current.refuse(f"The settings of a {type(collector).__name__} cannot be overridden.")
        known = _Known(overrides.announce(_without_law(collector, {})))
        _known[collector] = known
    if not _state.has_trained:
        _state.has_trained = True
        _before_first_batch(collector)
    assert known.token is not None
    return known.token


def begin_running_freely(collector: Collector) -> str:
    """The token for the one iteration of a collector whose workers hand over no batches."""
    begin_training(collector)
    known = _known.get(collector)
    assert known is not None
    known.runs_freely = True
    _keep_workers_training(collector)
    trainer = _without_law(collector, known.settings)
    trainer.iteration_bound = "start()"
    return overrides.announce(trainer, _KEPT_DEFAULTS)


def _build_for_training(init: Original, call: inspect.BoundArguments) -> None:
    collector, arguments = call.args[0], call.arguments
    algorithm = type(collector).__name__
    if takeover.is_wanted(FRAMEWORK.name, [algorithm]):
        raise takeover.Takeover(envs.source_of(arguments), algorithm)
    is_first, _state.has_trainer = not _state.has_trainer, True
    _state.has_explorer |= _explores(arguments)
    try:
        found = settings.apply(call, algorithm, sys._getframe(), must_hold=is_first)
    except EnvprobeError as error:  # which the script might catch, and go on without the override
        session.require().refuse(error)
    init(*call.args, **call.kwargs)
    _announce(collector, found, is_first)


def _explores(arguments: dict[str, SettingValue]) -> bool:
    """Only the type RANDOM, which is the default, samples actions and adds noise to them."""
    kind = arguments.get("exploration_type")
    return not kind or str(getattr(kind, "value", kind)).lower() == "random"


def _announce(collector: Collector, found: dict[str, Setting], is_first: bool) -> None:
    mode, has_own_env = mode_of(collector), mode_of(collector) == "direct"
    fixed_keys = [] if has_own_env or settings.has_like_workers(collector) else ["num_workers"]
    if has_own_env:
        found |= envs.settings_of(collector.env)
    else:
        found["num_envs"] = envs.size_in_workers(collector)
    if not (has_own_env and envs.can_resize(collector.env)):
        fixed_keys.append("num_envs")
    if mode == "async":
        _keep_workers_training(collector)
    if is_first:
        envs.require_overrides_to_hold(found)
    trainer = _without_law(collector, found)
    if mode is not None and _samples_as_its_base(collector):
        facts = CollectorFacts(mode, fixed_keys, collector.replay_buffer is not None)
        if has_own_env:
            facts = envs.with_facts_of(collector.env, facts)
        trainer.facts = dataclasses.asdict(facts)
    _known[collector] = _Known(overrides.announce(trainer, _KEPT_DEFAULTS), found)


def _keep_workers_training(collector: Collector) -> None:
    """These workers do not pause while the script evaluates."""
    runners = list(range(1, collector.num_workers + 1))
    session.require().send(messages.TrainingGoesOn(runners))


def _without_law(collector: Collector, found: dict[str, Setting]) -> Trainer:
    return Trainer(FRAMEWORK.name, type(collector).__name__, found, iteration_bound="batch")


def _samples_as_its_base(collector: Collector) -> bool:
    """False if a subclass, even one of TorchRL's such as LLMCollector, makes the batches."""
    in_workers = getattr(collector, "collector_class", None)
    classes = [type(collector), in_workers] if in_workers else [type(collector)]
    if not all(isinstance(each, type) for each in classes):
        return False
    owners = (objects.owner_of(each, name) for each in classes for name in _SAMPLING_METHODS)
    covered = {("torchrl", name) for name in (*_MODES, "BaseCollector")}
    return all(owner is None or objects.class_name(owner) in covered for owner in owners)


def _before_first_batch(collector: Collector) -> None:
    current = session.require()
    if current.job.no_learn:
        current.refuse("--no-learn cannot skip the updates of a TorchRL script. Run without it.")
    if not current.job.predict:
        return
    if mode_of(collector) == "direct" and (current.job.needs_lengths or collector.trajs_per_batch):
        collector.env.rollout(_SAMPLE_VECTOR_STEPS, break_when_any_done=False)
    current.stop("predicted")
