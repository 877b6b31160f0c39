"""What happens to an algorithm's config before it is built, by a script or by Tune."""

from __future__ import annotations

import dataclasses
import sys
from typing import TYPE_CHECKING, NoReturn, TypeAlias

from envprobe.frameworks import overrides
from envprobe.frameworks.rllib import FRAMEWORK, keys, law, python_config, settings
from envprobe.frameworks.rllib.facts import RllibFacts
from envprobe.model.errors import EnvprobeError
from envprobe.model.job import Override
from envprobe.model.trace import SettingValue, Trainer
from envprobe.recording import callers, session
from envprobe.targets import takeover
from envprobe.targets.registry import REGISTERED_CREATORS
from envprobe.targets.source import EnvSource

if TYPE_CHECKING:
    from ray.rllib.algorithms.algorithm import Algorithm
    from ray.rllib.algorithms.algorithm_config import AlgorithmConfig

    # Whatever Algorithm.__init__ takes as its config.
    GivenConfig: TypeAlias = AlgorithmConfig | dict[str, SettingValue] | None

_BUILT_IN_PACKAGE = "ray.rllib.algorithms"
VALIDATION_FOOTER = "To suppress all validation"  # advice that ends RLlib's errors, left out here


def config_values(config: GivenConfig) -> dict[str, SettingValue]:
    """A new dict of the config's keys."""
    if isinstance(config, dict):
        return dict(config)
    return dict(config.to_dict()) if config else {}


def resolved_config(algorithm: type[Algorithm], config: GivenConfig) -> AlgorithmConfig:
    """An unfrozen copy, of the algorithm's own class, merged as Algorithm.__init__ merges it."""
    default = algorithm.get_default_config()
    if isinstance(config, type(default)):
        return default.from_state(config.get_state())
    values = config_values(config)
    return default.from_state(values) if "class" in values else default.update_from_dict(values)


def with_overrides(algorithm: type[Algorithm], config: GivenConfig) -> AlgorithmConfig:
    """A copy with the job's overrides. If the job changes nothing, the config as it was given."""
    current = session.require()
    job = current.job
    if not (job.overrides or job.python_config):
        return config
    changed = resolved_config(algorithm, config)
    try:
        settings.apply(changed, all_overrides(changed))
    except EnvprobeError as error:
        current.refuse(error)
    return changed


def why_invalid(config: AlgorithmConfig) -> str | None:
    """RLlib's own reason for refusing this config, if it does."""
    try:
        config.copy(copy_frozen=False).validate()
    except (ValueError, TypeError) as error:
        reason, _, _ = str(error).partition(VALIDATION_FOOTER)
        return f"RLlib refuses this config: {' '.join(reason.split())}"
    return None


def why_overrides_fail(
    algorithm: type[Algorithm], given: GivenConfig, changed: AlgorithmConfig
) -> str | None:
    """Why RLlib refuses the changed config, if it takes the one that the script gave."""
    reason = None if changed is given else why_invalid(changed)
    if reason and not why_invalid(resolved_config(algorithm, given)):
        return reason
    return None


def hand_over_env_if_wanted(algorithm: type[Algorithm], config: AlgorithmConfig) -> None:
    """Raise Takeover if the job wants this config's env for another trainer or for the probes."""
    # Only the nearest built-in class counts: SAC inherits from DQN, but is not --algo dqn.
    names = [algorithm.__name__]
    if base := _built_in_base(algorithm):
        names.append(base)
    if takeover.is_wanted(FRAMEWORK.name, names):
        raise takeover.Takeover(_env_source(config), algorithm.__name__)


def facts_of(algorithm: type[Algorithm], config: AlgorithmConfig) -> RllibFacts:
    """What the law must know of the user's subclasses and functions."""
    has_own_evaluate = not _is_built_in(algorithm.evaluate)
    built_in_config = next(filter(_is_built_in, type(config).__mro__))
    built_in_keys = settings.public_values(built_in_config())
    return RllibFacts(
        base=_built_in_base(algorithm),
        own_training_step=not _is_built_in(algorithm.training_step),
        own_evaluation=has_own_evaluate or config.custom_evaluation_function is not None,
        own_keys=[key for key in settings.default_values(config) if key not in built_in_keys],
    )


def describe(algorithm: type[Algorithm], config: AlgorithmConfig, facts: RllibFacts) -> Trainer:
    """The algorithm and its settings, as a trace has them."""
    described = settings.describe(config, all_overrides(config))
    if _is_loading_checkpoint():
        for setting in described.values():
            if setting.source == "script":
                setting.source = "checkpoint"
    return Trainer(
        FRAMEWORK.name,
        algorithm.__name__,
        described,
        facts=dataclasses.asdict(facts),
        iteration_bound="train",
    )


def announce(trainer: Trainer) -> str:
    """Tell envprobe about the algorithm, and return its token."""
    return overrides.announce(trainer, kept_defaults=sorted(keys.LAW_KEYS))


def stop_with_prediction(algorithm: type[Algorithm], config: AlgorithmConfig) -> NoReturn:
    """For --predict: record what the law needs, and end the run without building anything."""
    from envprobe.targets import random_play

    current = session.require()
    current.trainer_created()
    facts = facts_of(algorithm, config)
    trainer = describe(algorithm, config, facts)
    announce(trainer)
    if config.env and (current.job.needs_lengths or law.of(trainer, facts).needs_lengths()):
        source = _env_source(config)
        random_play.sample_episodes(source.make(source.config))
    current.stop("predicted")


def all_overrides(config: AlgorithmConfig) -> list[Override]:
    """The job's overrides for this config, from its Python config and from everywhere else."""
    job = session.require().job
    given = [*python_config.overrides_from(job), *settings.job_overrides(job, config)]
    return settings.as_rllib_reads(given)


def _is_loading_checkpoint() -> bool:
    return any(
        frame.f_code.co_name == "from_checkpoint" and "rllib" in frame.f_code.co_filename
        for frame in callers.frames_from(sys._getframe())
    )


def _is_built_in(thing: object) -> bool:
    return thing.__module__.startswith(_BUILT_IN_PACKAGE)


def _env_source(config: AlgorithmConfig) -> EnvSource:
    env = config.env
    if isinstance(env, str):
        return EnvSource(env, maker=REGISTERED_CREATORS.get(env), config=dict(config.env_config))
    return EnvSource(getattr(env, "__name__", "env"), maker=env, config=dict(config.env_config))


def _built_in_base(algorithm: type) -> str | None:
    """The name of the nearest class that is one of the algorithms which the law covers."""
    covered = (*FRAMEWORK.algorithms, *FRAMEWORK.offline_algorithms)
    names = (cls.__name__ for cls in algorithm.__mro__ if _is_built_in(cls))
    return next((name for name in names if name in covered), None)
