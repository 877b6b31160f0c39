"""Reads what a model has logged about its episodes."""

from __future__ import annotations

import sys
from types import ModuleType

from envprobe.families.support import objects
from envprobe.families.support.results import MAPPINGS
from envprobe.frameworks import logged_means
from envprobe.frameworks.by_identity import ByIdentity
from envprobe.frameworks.hooking import Original
from envprobe.model.episode_notes import EpisodeLog
from envprobe.model.paths import Site
from envprobe.recording import callers, imports, log_entries

_made_at: ByIdentity[Site] = ByIdentity()
_announced: set[Site] = set()


def hook_vector_envs(module: ModuleType) -> None:
    """Note the line that makes each vector env, which is where a Monitor belongs."""
    imports.replace(module.VecEnv, "__init__", _make_vector_env)


def announce(model: object) -> None:
    """Say that this model's logger depends on its envs for the episodes."""
    layers = reversed(objects.layers_of(objects.attribute(model, "env")))
    site = next(filter(None, map(_made_at.get, layers)), Site())
    if site not in _announced:
        _announced.add(site)
        log_entries.announce(EpisodeLog("trainer", "SB3's logger", *site))


def means(model: object) -> dict[str, float]:
    """What the model logs as ep_rew_mean and ep_len_mean, whether it prints them or not."""
    buffer = objects.attribute(model, "ep_info_buffer") or ()
    entries = [each for each in buffer if isinstance(each, MAPPINGS)]
    return logged_means.of((each.get("r") for each in entries), (each.get("l") for each in entries))


def _make_vector_env(make: Original, envs: object, /, *args: object, **kwargs: object) -> None:
    _made_at[envs] = callers.user_site(sys._getframe())
    make(envs, *args, **kwargs)
