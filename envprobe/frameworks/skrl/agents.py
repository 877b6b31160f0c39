"""Prepares a skrl agent as it is made, and announces it once it starts to train."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable
from typing import Any, TypeAlias

from envprobe.frameworks import env_count, overrides
from envprobe.frameworks.by_identity import ByIdentity
from envprobe.frameworks.skrl import FRAMEWORK, envs, settings
from envprobe.frameworks.skrl.envs import WrappedEnv
from envprobe.frameworks.skrl.facts import UPDATE_KEYS, SkrlFacts
from envprobe.frameworks.skrl.settings import Cfg
from envprobe.model.errors import EnvprobeError
from envprobe.model.trace import Setting, Trainer
from envprobe.recording import session
from envprobe.targets import takeover

Agent: TypeAlias = Any  # an Agent or a MultiAgent
SkrlTrainer: TypeAlias = Any
Memory: TypeAlias = Any

# Each living agent, with its settings as they were before skrl expanded its config.
_settings_of: ByIdentity[dict[str, Setting]] = ByIdentity()
_tokens_without_law: ByIdentity[str] = ByIdentity()


def prepare(agent: Agent, cfg: Cfg, memories: Iterable[Memory]) -> None:
    """Apply the job's overrides to an agent that is being made. May raise EnvprobeError."""
    _settings_of[agent] = settings.apply_to_agent(cfg)
    if settings.last_override("rollouts") and hasattr(cfg, "rollouts"):
        for memory in memories:
            _resize(memory, cfg.rollouts)
    if session.require().iteration == 0:  # so that a script that never trains is known as skrl's
        overrides.announce(_without_law(agent))


def is_any_training() -> bool:
    """True if some agent is in training mode."""
    return any(getattr(agent, "training", False) for agent in _settings_of.living())


def update_values(agent: Agent) -> list[object]:
    """The values of the keys by which the agent decides when to update."""
    return [getattr(agent.cfg, key) for key in UPDATE_KEYS.get(_covered_base(agent) or "", ())]


def token_without_law(agent: Agent) -> str:
    """Announce the agent, once, for the iterations that its update ends but it did not begin."""
    token = _tokens_without_law.get(agent) or overrides.announce(_without_law(agent))
    _tokens_without_law[agent] = token
    return token


def hand_over_env_if_wanted(agent: Agent, wrapped: WrappedEnv | None) -> None:
    """Raise Takeover if the job wants the env for another trainer or for the probes."""
    algorithm = type(agent).__name__
    if wrapped is not None and takeover.is_wanted(FRAMEWORK.name, [algorithm]):
        raise takeover.Takeover(wrapped.source(), algorithm)


def announce(agent: Agent, trainer: SkrlTrainer | None, first_timestep: int, is_first: bool) -> str:
    """Announce the agent that is about to train, under skrl's trainer or in a manual loop.

    Returns its token. Under --predict this ends the run. An override that cannot work raises
    EnvprobeError for the first agent, and gets a note for a later one.
    """
    wrapped = _training_env(agent, trainer)
    if is_first:
        hand_over_env_if_wanted(agent, wrapped)
    try:
        _require_overrides_to_hold(agent, trainer, wrapped)
    except EnvprobeError as error:
        if is_first:
            raise
        session.require().add_note(f"Not applied to a later {type(agent).__name__}: {error}")
    announced = _without_law(agent)
    announced.settings |= _settings_outside_agent(trainer, wrapped)
    base = _covered_base(agent)
    trains_alone = trainer is None or trainer.num_simultaneous_agents == 1
    if base is not None and wrapped is not None and trains_alone:
        for key in UPDATE_KEYS[base]:  # the script may have changed them since it made the agent
            announced.settings[key] = settings.resolve(agent.cfg, key)
        if facts := _facts(agent, base, wrapped, first_timestep):
            announced.facts = dataclasses.asdict(facts)
    token = overrides.announce(announced)
    if session.require().job.predict:
        _stop_with_prediction(wrapped)
    return token


def announce_in_other_processes(trainer: SkrlTrainer) -> str:
    """Announce agents whose updates are out of sight, so that train() is the iteration."""
    wrapped = envs.inside(trainer.env)
    _require_overrides_to_hold(trainer.agents[0], trainer, wrapped)
    announced = _without_law(trainer.agents[0])
    announced.settings |= _settings_outside_agent(trainer, wrapped)
    announced.iteration_bound = "train"
    token = overrides.announce(announced)
    if session.require().job.predict:
        _stop_with_prediction(None)
    return token


def _resize(memory: Memory, size: int) -> None:
    """An on-policy agent trains on its whole memory, which must hold exactly one rollout.

    The memory has no tensors yet, since the agent's `init` makes them.
    """
    import numpy as np

    memory.memory_size = size
    positions = np.arange(size * memory.num_envs).reshape(size, memory.num_envs)
    memory.all_sequence_indexes = positions.T.reshape(-1)  # env by env, for recurrent agents


def _without_law(agent: Agent) -> Trainer:
    own_settings = dict(_settings_of.get(agent) or {})
    return Trainer(FRAMEWORK.name, type(agent).__name__, own_settings, iteration_bound="update")


def _training_env(agent: Agent, trainer: SkrlTrainer | None) -> WrappedEnv | None:
    if trainer is not None:
        return envs.inside(trainer.env)
    memory = getattr(agent, "memory", None)
    return envs.of_manual_loop(getattr(memory, "num_envs", None))


def _settings_outside_agent(
    trainer: SkrlTrainer | None, wrapped: WrappedEnv | None
) -> dict[str, Setting]:
    found = {}
    if trainer is not None:
        found["timesteps"] = settings.resolve(trainer.cfg, "timesteps")
    if wrapped is not None:
        found["num_envs"] = envs.setting_from_make_vec(wrapped) or _fixed_num_envs(wrapped)
    return found


def _require_overrides_to_hold(
    agent: Agent, trainer: SkrlTrainer | None, wrapped: WrappedEnv | None
) -> None:
    settings.require_known_keys(type(agent).__name__, agent.cfg)
    _reject_override("env_config", "the script makes its envs itself")
    if trainer is None:
        _reject_override("timesteps", "the script runs its own loop")
    if wrapped is None or not _has_wanted_num_envs(wrapped):
        _reject_override(
            "num_envs",
            "the script makes its envs without gymnasium.make_vec, and no num_envs argument of its "
            "own sizes them",
        )


def _has_wanted_num_envs(wrapped: WrappedEnv) -> bool:
    """True if an override of the number of envs, should there be one, has reached this env."""
    by_argument = env_count.script_flag(wrapped.num_envs) is not None
    return by_argument or envs.setting_from_make_vec(wrapped) is not None


def _fixed_num_envs(wrapped: WrappedEnv) -> Setting:
    if wrapped.is_single and not settings.last_override("num_envs"):
        return Setting(value=1, default=1)
    return env_count.setting(wrapped.env, wrapped.num_envs)


def _reject_override(key: str, obstacle: str) -> None:
    if override := settings.last_override(key):
        raise EnvprobeError(
            f"{override.key} cannot be overridden: {obstacle}. Change it in the script."
        )


def _covered_base(agent: Agent) -> str | None:
    """The name in UPDATE_KEYS of skrl's own class that decides when this agent updates."""
    owner = next(cls for cls in type(agent).__mro__ if "post_interaction" in vars(cls))
    name = owner.__name__.removesuffix("_RNN")
    return name if owner.__module__.startswith("skrl.") and name in UPDATE_KEYS else None


def _facts(agent: Agent, base: str, wrapped: WrappedEnv, first_timestep: int) -> SkrlFacts | None:
    """None for envs whose resets the law does not cover."""
    autoreset = wrapped.autoreset
    if autoreset == "disabled":
        return None
    flag = None if wrapped.is_single else env_count.script_flag(wrapped.num_envs)
    return SkrlFacts(
        base=base,
        config_class=type(agent.cfg).__name__,
        autoreset=autoreset,
        first_timestep=int(first_timestep),
        can_change_num_envs=bool(flag or envs.setting_from_make_vec(wrapped)),
        num_envs_flag=flag,
        copies_observations=wrapped.copies_observations,
    )


def _stop_with_prediction(wrapped: WrappedEnv | None) -> None:
    current = session.require()
    # Under next-step autoreset, even the number of steps depends on the episodes' lengths.
    if wrapped is not None and (current.job.needs_lengths or wrapped.autoreset == "next_step"):
        envs.sample_episode_lengths(wrapped)
    current.stop("predicted")
