"""How --audit treats RLlib."""

from __future__ import annotations

from envprobe.frameworks.rllib import keys
from envprobe.model.audit import CannotCheck
from envprobe.model.framework import Advice
from envprobe.model.trace import SettingValue, Trainer
from envprobe.model.words import listed

_ALGORITHMS = ("PPO", "DQN", "SAC")  # the others learn in threads, or from a model
_STEPS = 384  # before the first update
_HIGHEST = {
    keys.RUNNERS: 0,
    "num_learners": 0,
    "evaluation_num_env_runners": 0,
    keys.LEARNING_STARTS: _STEPS,
    "train_batch_size": _STEPS,
    "train_batch_size_per_learner": _STEPS,
    "minibatch_size": _STEPS,
}


def settings_of_reruns(trainer: Trainer) -> dict[str, SettingValue]:
    """Have one process sample and learn, and bring the first update forward."""
    values = trainer.values
    if (trainer.facts.get("base") or trainer.algorithm) not in _ALGORITHMS:
        raise CannotCheck(f"Of RLlib's algorithms, the audit covers {listed(_ALGORITHMS)}.")
    settings: dict[str, SettingValue] = {
        key: limit for key, limit in _HIGHEST.items() if (values.get(key) or 0) > limit
    }
    is_on_policy = keys.LEARNING_STARTS not in values
    if settings and is_on_policy and values.get(keys.FRAGMENT, "auto") != "auto":
        settings[keys.FRAGMENT] = "auto"  # RLlib refuses one that does not fit the batch
    if values.get("evaluation_interval"):
        settings |= {"evaluation_interval": None, "evaluation_parallel_to_training": False}
    return settings


def setting_at_fault(trainer: Trainer, rule: str) -> Advice | None:
    """None of RLlib's keys changes how an episode's end is learnt."""
    return None
