"""Describes what is about to train, which is one of Tianshou's trainers or a bare collector."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NoReturn, TypeAlias

from envprobe.families.support import objects
from envprobe.frameworks import dataclass_config, overrides
from envprobe.frameworks.by_identity import ByIdentity
from envprobe.frameworks.tianshou import (
    FRAMEWORK,
    algorithms,
    collectors,
    envs,
    experiments,
    facts,
    settings,
)
from envprobe.frameworks.tianshou.collectors import Collector
from envprobe.frameworks.tianshou.experiments import ExperimentSettings
from envprobe.frameworks.tianshou.facts import TianshouFacts
from envprobe.model.trace import Setting, Trainer
from envprobe.recording import session
from envprobe.targets import takeover

TianshouTrainer: TypeAlias = Any

_LOOPS: dict[str, facts.Loop] = {
    "OnPolicyTrainer": "on_policy",
    "OffPolicyTrainer": "off_policy",
    "OfflineTrainer": "offline",
}
# The parameters that hold objects, and are None when they are not in use.
_OBJECT_KEY_ENDINGS = ("_fn", "_collector", "_reduction", "logger")
_SAMPLING_METHODS = (
    *("run", "execute_epoch", "_training_step", "_collect_training_data"),
    *("collect", "_collect"),
)


@dataclass(frozen=True)
class _Prepared:
    """What was known as a trainer was made."""

    given: dict[str, Setting] = field(default_factory=dict)  # by the job
    experiment: ExperimentSettings | None = None


_prepared: ByIdentity[_Prepared] = ByIdentity()


def prepare(trainer: TianshouTrainer) -> None:
    """Apply the job's overrides to the parameters of a trainer that has just been made."""
    params = trainer.params
    training = training_collector(trainer)
    if params.test_collector is not None:
        collectors.record_of(params.test_collector).role = "test"
    if training is not None:
        collectors.record_of(training).role = "training"
    if (collector := training or params.test_collector) is not None:
        hand_over_env_if_wanted(collector, type(trainer.algorithm).__name__)
    sizes = None if training is None else facts.TRAINER_SIZES
    given = settings.apply_to_config(params, _plain_keys(params), sizes)
    _prepared[trainer] = _Prepared(given, experiments.being_built())


def training_collector(trainer: TianshouTrainer) -> Collector | None:
    """None for an offline trainer."""
    return getattr(trainer.params, "training_collector", None)


def algorithm_name(collector: Collector) -> str:
    """The algorithm that the collector's policy belongs to, or else the policy's own class."""
    algorithm = algorithms.owner_of(collector.policy)
    return type(collector.policy if algorithm is None else algorithm).__name__


def hand_over_env_if_wanted(collector: Collector, algorithm: str) -> None:
    """Raise Takeover if the job wants the env for another trainer or for the probes."""
    if session.require().iteration == 0 and takeover.is_wanted(FRAMEWORK.name, [algorithm]):
        raise takeover.Takeover(envs.source(collector.env), algorithm)


def describe(trainer: TianshouTrainer) -> Trainer:
    """The trainer as it is now, with the settings of its algorithm and its envs."""
    params, training = trainer.params, training_collector(trainer)
    prepared = _prepared.get(trainer) or _Prepared()
    found = algorithms.settings_of(trainer.algorithm)
    found |= {key: _setting(params, key, prepared) for key in _plain_keys(params)}
    if training is not None:
        found[facts.ENVS] = envs.count_setting(training.env, facts.ENVS)
    if params.test_collector is not None:
        found[facts.TEST_ENVS] = envs.count_setting(params.test_collector.env, facts.TEST_ENVS)
    if prepared.experiment is not None:
        found |= prepared.experiment.outside_trainer
    name = type(trainer.algorithm).__name__
    bases = objects.base_names(type(trainer))
    loop = next((kind for base, kind in _LOOPS.items() if ("tianshou", base) in bases), None)
    if loop is None:
        return Trainer(FRAMEWORK.name, name, found, iteration_bound="training step")
    known = TianshouFacts(
        loop,
        is_high_level=prepared.experiment is not None,
        changeable=_changeable(found, prepared.experiment),
        has_tests=params.test_collector is not None,
        own_sampling=_has_own_sampling(trainer),
    )
    if training is None:
        return Trainer(FRAMEWORK.name, name, found, dataclasses.asdict(known), "gradient update")
    return _with_collector(name, found, known, training)


def describe_bare(collector: Collector, arguments: Mapping[str, Setting]) -> Trainer:
    """A collector that the script calls itself, with these arguments of `collect`."""
    found = algorithms.settings_of(algorithms.owner_of(collector.policy))
    found |= {**arguments, facts.ENVS: envs.count_setting(collector.env, facts.ENVS)}
    known = TianshouFacts("collector", changeable=_changeable(found, experiment=None))
    return _with_collector(algorithm_name(collector), found, known, collector)


def announce(described: Trainer) -> str:
    """Return its token. An override that has missed is refused, or after the start gets a note."""
    current = session.require()
    for message in settings.missed_overrides(str(described.algorithm), described.settings):
        if current.iteration == 0:
            current.refuse(message)
        current.add_note(f"Not applied to a later {described.algorithm}: {message}")
    return overrides.announce(described)


def stop_with_prediction(described: Trainer, collector: Collector | None) -> NoReturn:
    """End a run under --predict, with episode lengths if the counts depend on them."""
    current, values = session.require(), described.values
    by_episodes = any(
        values.get(each.episodes) for each in (facts.TRAINER_SIZES, facts.COLLECT_SIZES)
    )
    if collector is not None and (by_episodes or current.job.needs_lengths):
        envs.sample_episode_lengths(collector.env)
    current.stop("predicted")


def _with_collector(
    name: str, found: dict[str, Setting], known: TianshouFacts, collector: Collector
) -> Trainer:
    described = Trainer(FRAMEWORK.name, name, found, iteration_bound="collect and its update")
    if known.loop == "collector":
        described.iteration_bound = "collect"
    if not collectors.is_asynchronous(collector):
        # A later trainer's law is given only what is left of the episodes that it continues.
        is_first = session.require().iteration == 0
        known = dataclasses.replace(
            known,
            own_sampling=known.own_sampling or _has_own_sampling(collector),
            buffer_size=int(collector.buffer.maxsize),
            head_start=collectors.record_of(collector).head_start if is_first else [],
        )
        described.facts = dataclasses.asdict(known)
    return described


def _changeable(found: dict[str, Setting], experiment: ExperimentSettings | None) -> list[str]:
    counts = [key for key in (facts.ENVS, facts.TEST_ENVS) if key in found]
    return [key for key in counts if experiment or envs.is_script_argument(key, found[key].value)]


def _plain_keys(params: object) -> list[str]:
    return [
        key
        for key in dataclass_config.keys_of(params)
        if not key.endswith(_OBJECT_KEY_ENDINGS) and settings.is_plain(getattr(params, key))
    ]


def _setting(params: object, key: str, prepared: _Prepared) -> Setting:
    setting = dataclass_config.describe(params, key)
    if key in prepared.given and prepared.given[key].value == setting.value:
        return prepared.given[key]
    if prepared.experiment is None:
        return setting
    # An experiment passes its own values, and has defaults of its own.
    config = prepared.experiment.training_config
    if key in dataclass_config.keys_of(config) and getattr(config, key) == setting.value:
        return experiments.describe(config, key)
    return Setting(setting.value, setting.value)


def _has_own_sampling(thing: object) -> bool:
    own_classes = (cls for cls in type(thing).__mro__ if not cls.__module__.startswith("tianshou."))
    return any(name in vars(cls) for cls in own_classes for name in _SAMPLING_METHODS)
