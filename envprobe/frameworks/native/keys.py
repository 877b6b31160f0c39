"""The native trainer's config keys."""

from __future__ import annotations

from envprobe.model.trace import SettingValue

DEFAULTS: dict[str, SettingValue] = {
    "num_envs": 1,
    "rollout_length": 1000,
    "episodes_per_iteration": None,
    "autoreset_mode": "next_step",
    "vectorize": "sync",
    "max_episode_steps": None,
    "seed": 0,
    "policy": None,
}
CHOICES = {
    "autoreset_mode": ("next_step", "same_step", "disabled"),
    "vectorize": ("sync", "async"),
}
# Either of these sets the length of an iteration.
ITERATION_LENGTHS = ("rollout_length", "episodes_per_iteration")

SET_BY_ENV = "the env's own"  # the source of a setting that a vector env has decided for itself
