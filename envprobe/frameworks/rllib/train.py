"""Trains an env with an RLlib algorithm: the script that the user did not have to write."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

from envprobe.frameworks import env_copies
from envprobe.frameworks.rllib import before_build, fitting, keys, python_config
from envprobe.frameworks.rllib.cluster import shipping
from envprobe.frameworks.rllib.env_creator import EnvCreator
from envprobe.model.errors import EnvprobeError
from envprobe.model.job import Job, Override
from envprobe.recording import session
from envprobe.targets.registry import REGISTERED_CREATORS
from envprobe.targets.source import EnvSource

if TYPE_CHECKING:
    from ray.rllib.algorithms.algorithm import Algorithm
    from ray.rllib.algorithms.algorithm_config import AlgorithmConfig

_ENV_NAME = "envprobe-target"


def train(source: EnvSource | None, job: Job) -> None:
    """Train until the session ends the run. With no source, the Python config names the env."""
    algorithm = _algorithm_class(job)
    config = _make_config(algorithm, source or python_config.configured_env(job), job)
    if not job.predict:  # validation asks this machine about GPUs
        _require_valid(before_build.with_overrides(algorithm, config))
    built = algorithm(config=config)  # its hook applies the overrides, as for a script
    while True:
        built.train()


def _algorithm_class(job: Job) -> type[Algorithm]:
    algorithm: type[Algorithm] | None
    if job.algo is None:
        algorithm = python_config.algorithm_of(job)
    else:
        package = importlib.import_module(f"ray.rllib.algorithms.{job.algo.lower()}")
        algorithm = getattr(package, job.algo)
    if algorithm is None:
        raise EnvprobeError("RLlib needs an algorithm. Add --algo, such as --algo ppo.")
    return algorithm


def _make_config(algorithm: type[Algorithm], source: EnvSource, job: Job) -> AlgorithmConfig:
    """The algorithm's default config, with the env and with what that env needs."""
    config = algorithm.get_default_config()
    config.env_config = dict(source.config)
    overridden = before_build.with_overrides(algorithm, config)
    envs_per_runner = overridden.num_envs_per_env_runner
    copies = env_copies.choose(job, envs_per_runner * max(overridden.num_env_runners, 1))
    if job.env_idx is not None:
        _limit_to_one_copy(job)
    is_batched = "vector_entry_point" in str(overridden.gym_env_vectorize_mode).lower()
    if not job.predict and not is_batched:
        session.require().trainer_created()
        env = source.peek(overridden.env_config, copies.indices[0], copies.total)
        fitting.fit_to_env(config, overridden, env, algorithm.__name__)
        if overridden.num_env_runners:  # they make their own
            source.close_spare()
    if job.ray_address and not job.predict:
        source.detach_from_files()
        shipping.pickle_by_value()
    _register(EnvCreator(source, copies, envs_per_runner))
    # Only Gymnasium's registry knows an env's vector entry point.
    config.env = source.name if is_batched and _is_env_id(source) else _ENV_NAME
    return config


def _limit_to_one_copy(job: Job) -> None:
    one_copy = (Override([keys.RUNNERS], 0, "--env-idx"), Override([keys.ENVS], 1, "--env-idx"))
    session.require().update_job(overrides=job.overrides + one_copy)


def _register(creator: EnvCreator) -> None:
    from ray.tune.registry import register_env

    register_env(_ENV_NAME, creator)
    REGISTERED_CREATORS[_ENV_NAME] = creator


def _is_env_id(source: EnvSource) -> bool:
    return source.path is None and source.module is None and source.maker is None


def _require_valid(config: AlgorithmConfig) -> None:
    if reason := before_build.why_invalid(config):
        raise EnvprobeError(reason)
