"""Keeps track of how a model's envs were made, and lets overrides reach `make_vec_env`."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from inspect import BoundArguments
from types import ModuleType

from envprobe.families.support import objects
from envprobe.frameworks import hooking, overrides, saved_settings
from envprobe.frameworks.by_identity import ByIdentity
from envprobe.frameworks.hooking import Original
from envprobe.frameworks.sb3 import settings
from envprobe.model.errors import EnvprobeError
from envprobe.model.paths import Site
from envprobe.model.trace import Setting
from envprobe.recording import callers, imports, session
from envprobe.source_analysis import data_flow, syntax


@dataclass
class MadeEnvs:
    """What is known of one vector env."""

    settings: dict[str, Setting] = field(default_factory=dict)
    takes_overrides: bool = False  # only one vector env does
    origins: dict[str, Setting] | None = None  # under RL Zoo: where each key was given


@dataclass
class _State:
    are_overrides_taken: bool = False


_state = _State()
_made: ByIdentity[MadeEnvs] = ByIdentity()


def hook_make_vec_env(module: ModuleType) -> None:
    """Let overrides reach the envs that `make_vec_env` makes."""
    imports.replace(module, "make_vec_env", _make_vec_env)


def keep_envs_in_process(module: ModuleType) -> None:
    """Make a DummyVecEnv for each SubprocVecEnv, so that the audit can reach its envs."""

    def new(_: type, env_fns: object, start_method: object = None) -> object:
        return module.DummyVecEnv(env_fns)

    module.SubprocVecEnv.__new__ = new


def keep_overrides_from_later_calls() -> None:
    """Let no call of `make_vec_env` take the overrides from now on."""
    _state.are_overrides_taken = True


@contextlib.contextmanager
def keeping_overrides_away() -> Iterator[None]:
    """Let no call of `make_vec_env` inside the block take the overrides."""
    were_taken, _state.are_overrides_taken = _state.are_overrides_taken, True
    try:
        yield
    finally:
        _state.are_overrides_taken = were_taken


def note(vector_env: object, made: MadeEnvs) -> None:
    """Remember how the vector env was made."""
    _made[vector_env] = made


def how_made(vector_env: object) -> MadeEnvs:
    """What is known of this vector env, or of one that it wraps."""
    known = (_made.get(layer) for layer in objects.layers_of(vector_env))
    return next(filter(None, known), MadeEnvs())


def _make_vec_env(make: Original, /, *args: object, **kwargs: object) -> object:
    call = hooking.bind(make, *args, **kwargs)
    if call is None:
        return make(*args, **kwargs)
    site = callers.user_site(sys._getframe())
    made = MadeEnvs(takes_overrides=not (_state.are_overrides_taken or _is_other_env_trained(site)))
    if made.takes_overrides:
        keep_overrides_from_later_calls()
    _resolve_n_envs(call, made, site)
    _resolve_env_config(call, made, site)
    vector_env = make(*call.args, **call.kwargs)
    note(vector_env, made)
    return vector_env


def _is_other_env_trained(site: Site) -> bool:
    """Return whether a model gets the result of another `make_vec_env`, and not that of `site`.

    If the source misleads, the overrides are refused at `learn`.
    """
    from stable_baselines3.common.base_class import BaseAlgorithm

    calls = data_flow.find_calls_reaching(site.file or "", "make_vec_env", BaseAlgorithm, 1, "env")
    return bool(calls) and not any(syntax.contains_site(call, site) for call in calls)


def _resolve_n_envs(call: BoundArguments, made: MadeEnvs, site: Site) -> None:
    if made.takes_overrides and (override := settings.last_override("n_envs")):
        call.arguments["n_envs"] = count = settings.overridden(override, None, default=1)
        made.settings["n_envs"] = saved_settings.from_override(override, count, default=1)
    elif "n_envs" in call.arguments and site.file:
        made.settings["n_envs"] = saved_settings.from_script(call.arguments["n_envs"], 1, site)


def _resolve_env_config(call: BoundArguments, made: MadeEnvs, site: Site) -> None:
    given = settings.given_overrides() if made.takes_overrides else []
    in_script = call.arguments.get("env_kwargs") or {}
    try:
        config = overrides.env_config_of(given, in_script)
    except EnvprobeError as error:
        session.require().refuse(error)
    if any(override.path[0] == "env_config" for override in given):
        call.arguments["env_kwargs"] = config
    made.settings |= saved_settings.of_env_config(config, given, site)
