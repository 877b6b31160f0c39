"""Keeps track of the algorithms that this process has built, and announces them as they train.

A script may restore a checkpoint, or change the config, between the build and `train()`.
"""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import TYPE_CHECKING

from envprobe.frameworks import saved_settings
from envprobe.frameworks.by_identity import ByIdentity
from envprobe.frameworks.rllib import assignments, before_build, keys, law, settings
from envprobe.frameworks.rllib.facts import RllibFacts
from envprobe.model import messages
from envprobe.model.job import Override
from envprobe.model.trace import Setting, Trainer
from envprobe.recording import session

if TYPE_CHECKING:
    from ray.rllib.algorithms.algorithm import Algorithm
    from ray.rllib.algorithms.algorithm_config import AlgorithmConfig

    from envprobe.frameworks.rllib.before_build import GivenConfig

LIFETIME_STEPS = ("env_runners", "num_env_steps_sampled_lifetime")  # a key of RLlib's metrics


@dataclass
class _Built:
    trainer: Trainer  # as it was last announced
    facts: RllibFacts
    token: str
    refusal: str | None  # why the job's overrides were not applied
    has_trained: bool = False


_algorithms: ByIdentity[_Built] = ByIdentity()


def register(
    algorithm: Algorithm, given: GivenConfig, config: AlgorithmConfig, refusal: str | None
) -> None:
    """Announce an algorithm that is about to be built from `config`, which was `given` before."""
    facts = before_build.facts_of(type(algorithm), config)
    trainer = before_build.describe(type(algorithm), config, facts)
    assignments.add_lines(trainer, given)
    _algorithms[algorithm] = _Built(trainer, facts, before_build.announce(trainer), refusal)


def prepare_iteration(algorithm: Algorithm) -> str:
    """Refuse the run if an override does not hold for this algorithm. Else return its token."""
    if algorithm not in _algorithms:  # another algorithm or an env has built it
        register(algorithm, None, algorithm.config, refusal=None)
    built = _algorithms[algorithm]
    facts = built.facts if built.has_trained else _with_progress(built.facts, algorithm)
    changed = _changed_settings(built.trainer, algorithm.config)
    if refusal := built.refusal or _why_refused(built, algorithm, facts):
        session.require().refuse(refusal)
    if changed or facts != built.facts:
        built.facts = _with_progress(facts, algorithm)
        built.trainer = dataclasses.replace(
            built.trainer,
            settings=built.trainer.settings | changed,
            facts=dataclasses.asdict(built.facts),
        )
        built.token = before_build.announce(built.trainer)
    if not built.has_trained:
        _announce_runners_that_go_on(built)
    built.has_trained = True
    return built.token


def _with_progress(facts: RllibFacts, algorithm: Algorithm) -> RllibFacts:
    steps = algorithm.metrics.peek(LIFETIME_STEPS, default=0) if algorithm.iteration else 0
    return dataclasses.replace(
        facts, iterations_before=int(algorithm.iteration), steps_before=int(steps)
    )


def _changed_settings(trainer: Trainer, config: AlgorithmConfig) -> dict[str, Setting]:
    """The law's keys whose values are no longer the announced ones."""
    values = settings.public_values(config)
    return {
        key: saved_settings.from_script(values[key], setting.default)
        for key, setting in trainer.settings.items()
        if key in keys.LAW_KEYS
        and key in values
        and not isinstance(values[key], dict)  # RLlib itself adds to tables
        and saved_settings.plain(values[key]) != setting.value
    }


def _why_refused(built: _Built, algorithm: Algorithm, facts: RllibFacts) -> str | None:
    current = session.require()
    given = before_build.all_overrides(algorithm.config)
    if lost := settings.first_not_in_effect(algorithm.config, given):
        return (
            f"{lost.where}: {lost.key} would have no effect, since the script's own code decides "
            f"it for {built.trainer.algorithm}. Change it there."
        )
    is_from_earlier_run = facts.iterations_before and not current.iteration
    if is_from_earlier_run and (rate := next(filter(_sets_learning_rate, given), None)):
        return (
            f"{rate.where}: {rate.key} would have no effect, since the checkpoint brings back the "
            "optimizer with its own rate. Leave it out, or start without the checkpoint."
        )
    if current.job.no_learn:
        rllib_law = law.of(built.trainer, facts)
        if reason := rllib_law.waits_on_learning(rllib_law.values):
            return f"--no-learn cannot be used here: {reason}. Run without it."
    return None


def _sets_learning_rate(override: Override) -> bool:
    """A config file is not meant: it may be the one that the checkpoint was made with."""
    return override.source == "--set" and override.key.rpartition("_")[2] == "lr"


def _announce_runners_that_go_on(built: _Built) -> None:
    rllib_law = law.of(built.trainer, built.facts)
    if indexes := rllib_law.runners_that_sample_during_evaluation():
        session.require().send(messages.TrainingGoesOn(indexes))
