"""Skips RLlib's gradient updates, for --no-learn and for reruns."""

from __future__ import annotations

import functools
import sys
from types import ModuleType
from typing import TYPE_CHECKING

from envprobe.frameworks.hooking import Original
from envprobe.frameworks.rllib import keys
from envprobe.recording import imports

if TYPE_CHECKING:
    from ray.rllib.algorithms.algorithm import Algorithm

_NEVER = 2**60  # a number of steps that no run reaches
_UPDATE_METHODS = ("update", "update_from_episodes", "update_from_batch")  # by version of RLlib
OLD_STACK_UPDATES = ("train_one_step", "multi_gpu_train_one_step")

_is_skipping = False


def hook_learner_group(module: ModuleType) -> None:
    """Make the learners' updates skippable."""
    for name in _UPDATE_METHODS:
        if name in vars(module.LearnerGroup):
            imports.replace(module.LearnerGroup, name, _update)


def hook_runner_group(runner_group: type) -> None:
    """Make it skippable to send the weights of no policy, as follows a skipped update."""
    imports.replace(runner_group, "sync_weights", _sync_weights)


def start_skipping(algorithm: type[Algorithm]) -> None:
    """Skip this algorithm's updates, and those of every learner in this process, from now on."""
    global _is_skipping
    _is_skipping = True
    _hook_replay_algorithms()
    # The old API stack has no learners. Each algorithm's module imports these functions by name.
    for cls in algorithm.__mro__:
        if cls.__module__.startswith("ray.rllib."):
            names = vars(sys.modules[cls.__module__])
            names |= {name: _update_nothing for name in OLD_STACK_UPDATES if name in names}


@functools.cache
def _hook_replay_algorithms() -> None:
    from ray.rllib.algorithms.dqn import DQN

    imports.replace(DQN, "training_step", _sample_only)


def _sample_only(training_step: Original, algorithm: Algorithm) -> object:
    """Put off the start of learning, which spares the replay buffer's sampling too.

    The config gets its own value back, or a checkpoint would keep the algorithm from ever learning.
    """
    values = vars(algorithm.config)  # the config is frozen
    learning_starts = values[keys.LEARNING_STARTS]
    values[keys.LEARNING_STARTS] = _NEVER
    try:
        return training_step(algorithm)
    finally:
        values[keys.LEARNING_STARTS] = learning_starts


def _update_nothing(*_: object, **__: object) -> dict[str, object]:
    return {}


def _update(update: Original, *args: object, **kwargs: object) -> object:
    if _is_skipping:
        return [{}]  # the results of one learner that has updated nothing
    return update(*args, **kwargs)


def _sync_weights(sync: Original, *args: object, **kwargs: object) -> None:
    policies = kwargs.get("policies")  # None stands for all of them
    if _is_skipping and policies is not None and not policies:
        return
    sync(*args, **kwargs)
