"""Trains an env with a Stable-Baselines3 algorithm."""

from __future__ import annotations

import functools
from collections.abc import Mapping

import gymnasium

from envprobe import families
from envprobe.families.support.objects import Env
from envprobe.frameworks import action_spaces, env_copies, overrides, saved_settings
from envprobe.frameworks.sb3 import envs, settings
from envprobe.model.errors import EnvprobeError
from envprobe.model.job import Job
from envprobe.recording import session
from envprobe.targets import as_gymnasium
from envprobe.targets.source import EnvSource

# Large enough never to end first, and a round number for learning-rate schedules.
_UNTIL_STOPPED = 10**12

_ON_POLICY_SPACES = ("Box", "Discrete", "MultiDiscrete", "MultiBinary")
_ACTION_SPACES = {
    "A2C": _ON_POLICY_SPACES,
    "DDPG": ("Box",),
    "DQN": ("Discrete",),
    "PPO": _ON_POLICY_SPACES,
    "SAC": ("Box",),
    "TD3": ("Box",),
}


def train(source: EnvSource, job: Job) -> None:
    """Train the env with the job's algorithm, until the session ends the run."""
    import stable_baselines3

    if job.algo is None:
        raise EnvprobeError("SB3 needs an algorithm. Add --algo, such as --algo ppo.")
    session.require().trainer_created()
    vector_env = _make_vec_env(source, job)
    _require_action_space(job.algo, vector_env.action_space)
    has_dict_observations = isinstance(vector_env.observation_space, gymnasium.spaces.Dict)
    policy = "MultiInputPolicy" if has_dict_observations else "MlpPolicy"
    try:
        model = getattr(stable_baselines3, job.algo)(policy, vector_env)
    except (AssertionError, ValueError, NotImplementedError) as error:
        raise EnvprobeError(f"SB3 refuses this config: {' '.join(str(error).split())}") from None
    model.learn(_UNTIL_STOPPED)


def _require_action_space(algorithm: str, space: object) -> None:
    allowed = _ACTION_SPACES.get(algorithm)
    if allowed == _ON_POLICY_SPACES:  # no algorithm of SB3's takes more
        action_spaces.require(algorithm, space, allowed, alternative="RLlib's PPO")
    else:
        action_spaces.require(algorithm, space, allowed)


def _make_vec_env(source: EnvSource, job: Job) -> Env:
    envs.keep_overrides_from_later_calls()  # a factory may call make_vec_env
    given = settings.given_overrides()
    config = overrides.env_config_of(given, source.config)
    made = envs.MadeEnvs(saved_settings.of_env_config(config, given), takes_overrides=True)
    count = 1
    if override := settings.last_override("n_envs"):
        count = settings.overridden(override, None, default=1)
        made.settings["n_envs"] = saved_settings.from_override(override, count, default=1)
    vector_env = _make_copies(source, config, env_copies.choose(job, count))
    envs.note(vector_env, made)
    return _monitored(vector_env)


def _monitored(vector_env: Env) -> Env:
    """As make_vec_env would give it, so that SB3 logs its episodes."""
    from stable_baselines3.common.monitor import Monitor
    from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor

    is_bare = type(vector_env) is DummyVecEnv and not any(vector_env.env_is_wrapped(Monitor))
    return VecMonitor(vector_env) if is_bare else vector_env


def _make_copies(
    source: EnvSource, config: Mapping[str, object], copies: env_copies.ChosenCopies
) -> Env:
    from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv

    first_env = source.peek(config, copies.indices[0], copies.total)
    if isinstance(first_env, VecEnv):
        return first_env
    family = families.of(first_env)
    if family.has_agents:
        raise EnvprobeError(
            f"SB3 trains single-agent envs, and {source.name} has several agents; use "
            "--framework rllib, or name a factory that makes a VecEnv of it with SuperSuit."
        )
    if family.is_batched:
        raise EnvprobeError(
            f"SB3 cannot step a {type(first_env).__name__}; name the single env and give "
            "--num-envs."
        )
    return DummyVecEnv(
        [
            functools.partial(_make_env, source, config, index, copies.total)
            for index in copies.indices
        ]
    )


def _make_env(source: EnvSource, config: Mapping[str, object], index: int, total: int) -> Env:
    return as_gymnasium.convert(source.make(config, index, total))
