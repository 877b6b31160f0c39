"""Watches Ray Tune: its registry of envs, and its experiments. `trace` runs trials in turn."""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING

from envprobe.frameworks import hooking, script_lines, training_plan
from envprobe.frameworks.hooking import Original
from envprobe.frameworks.rllib import FRAMEWORK, before_build
from envprobe.model import paths
from envprobe.model.trace import SettingValue
from envprobe.recording import imports, session
from envprobe.targets.registry import REGISTERED_CREATORS

if TYPE_CHECKING:
    from ray.rllib.algorithms.algorithm import Algorithm

    from envprobe.frameworks.rllib.before_build import GivenConfig

_ONE_TRIAL_NOTE = "The script has more trials; only the first was traced."
_TRIALS_NOTE = "The script's trials ran one at a time, as far as the traced iterations went."


def hook_registry(module: ModuleType) -> None:
    """Remember the envs that the user registers, so that they can be found by name."""
    imports.replace(module, "register_env", _register_env)


def hook_run(module: ModuleType) -> None:
    """Watch `tune.run`, which Tuner calls too."""
    imports.replace(module, "run", _run)


def _register_env(register: Original, name: str, env_creator: Callable[..., object]) -> None:
    register(name, env_creator)
    if not hooking.caller_of_hook().f_code.co_filename.startswith(paths.OWN_FOLDER):
        REGISTERED_CREATORS[name] = env_creator


def _run(
    run: Original, run_or_experiment: object, *args: object, **options: SettingValue
) -> object:
    current = session.require()
    if current.job.audit_folder:
        current.refuse(
            "The audit cannot see into Tune's trials. Audit a script that calls "
            "config.build_algo() and train() instead."
        )
    search_space = options.get("config")
    algorithm = _algorithm_of(run_or_experiment)
    if algorithm is not None:
        _before_trials(algorithm, search_space)
        if isinstance(stop := options.get("stop"), dict):
            training_plan.report(stop.get("training_iteration"))
    if not current.only_watches:
        _limit_to_one_trial_at_a_time(options)
        if (options.get("num_samples") or 1) != 1 or "grid_search" in str(search_space):
            current.add_note(_ONE_TRIAL_NOTE if current.job.iterations == 1 else _TRIALS_NOTE)
    current.holds_trainer = False  # the trials do, whatever this process has built before
    return run(run_or_experiment, *args, **options)


def _limit_to_one_trial_at_a_time(options: dict[str, SettingValue]) -> None:
    from ray.tune.search import BasicVariantGenerator, ConcurrencyLimiter

    # These two have a limit of their own, beside which Tune ignores or refuses another.
    search = options.get("search_alg")
    options["max_concurrent_trials"] = None
    if isinstance(search, ConcurrencyLimiter):
        search.set_max_concurrency(1)
    elif isinstance(search, BasicVariantGenerator):
        search.max_concurrent = 1
    else:
        options["max_concurrent_trials"] = 1


def _algorithm_of(trainable: object) -> type[Algorithm] | None:
    """The trainable's class, if it is an RLlib algorithm."""
    from ray.tune.registry import get_trainable_cls

    if isinstance(trainable, str):
        trainable = get_trainable_cls(trainable)
    is_algorithm = hasattr(trainable, "get_default_config")
    return trainable if isinstance(trainable, type) and is_algorithm else None


def _before_trials(algorithm: type[Algorithm], search_space: GivenConfig) -> None:
    """Do what has to happen in the script's own process."""
    from ray.tune.search.variant_generator import generate_variants

    # Tuner turns a config object into a dict of every key, which says nothing about the user.
    if isinstance(search_space, dict) and "in_evaluation" not in search_space:
        script_lines.announce(FRAMEWORK.name, search_space, sys._getframe())
    job = session.require().job
    if not (job.predict or job.algo or job.framework or job.probe):
        return
    _, first_trial = next(generate_variants({"config": before_build.config_values(search_space)}))
    overridden = before_build.with_overrides(algorithm, first_trial["config"])
    config = before_build.resolved_config(algorithm, overridden)
    before_build.hand_over_env_if_wanted(algorithm, config)
    if job.predict:
        before_build.stop_with_prediction(algorithm, config)
