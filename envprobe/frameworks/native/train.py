"""The native trainer: rollouts with random actions or the user's policy, and no framework."""

from __future__ import annotations

import functools
from collections.abc import Callable

import gymnasium
import numpy as np

from envprobe import families
from envprobe.families.support import masks, objects
from envprobe.families.support.objects import Env
from envprobe.frameworks import env_copies, overrides
from envprobe.frameworks.native import FRAMEWORK, keys, policies, settings, steppers
from envprobe.frameworks.native.settings import NativeConfig
from envprobe.frameworks.native.steppers import EnvMaker, Stepper, Transition
from envprobe.model.errors import EnvprobeError
from envprobe.model.job import Job
from envprobe.model.trace import Setting, Trainer
from envprobe.recording import session
from envprobe.targets import as_gymnasium, random_play
from envprobe.targets.random_play import Policy
from envprobe.targets.source import EnvSource

_Update = Callable[[dict[str, np.ndarray]], object]  # a policy's `update` method


def train(source: EnvSource, job: Job) -> None:
    """Run iterations on the env until the session ends the run."""
    current = session.require()
    config = settings.read(job, source.config)
    copies = env_copies.choose(job, config["num_envs"])
    config.settings["num_envs"].value = len(copies.indices)
    policy = None
    if config["policy"] is None:
        current.add_note("Actions were random: no policy was given.")
    else:
        policy = policies.load(config["policy"])

    current.trainer_created()
    first_env = source.peek(config.env_config, copies.indices[0], copies.total)
    is_batched = families.of(first_env).is_batched
    if is_batched:
        _take_settings_from(first_env, config)
    overrides.announce(Trainer(FRAMEWORK.name, None, config.settings, iteration_bound="rollout"))
    makers: list[EnvMaker] = [
        functools.partial(_make_env, source, config, index, copies.total)
        for index in copies.indices
    ]
    if job.predict:
        if not is_batched:
            random_play.sample_episodes(makers[0]())
        current.stop("predicted")

    stepper = _make_stepper(first_env, makers, config, policy)
    update = None if job.no_learn else getattr(policy, "update", None)
    while True:
        current.begin_iteration()
        _run_iteration(stepper, config, update)
        current.end_iteration()


def _take_settings_from(vector_env: Env, config: NativeConfig) -> None:
    """A vector env has its own autoreset mode and number of envs, whatever the config says."""
    family = families.of(vector_env)
    mode = family.autoreset(vector_env) or "same_step"  # the report says if that was assumed
    config.settings["autoreset_mode"] = Setting(mode, mode, keys.SET_BY_ENV)
    lanes = family.lanes(vector_env)
    if lanes != config["num_envs"]:
        config.settings["num_envs"] = Setting(lanes, lanes, keys.SET_BY_ENV)


def _make_env(source: EnvSource, config: NativeConfig, index: int, total: int) -> Env:
    env = source.make(config.env_config, index, total)
    family = families.of(env)
    limit = config["max_episode_steps"]
    if family.has_agents or family.is_batched or _has_no_observation_space(env):
        if limit is not None:
            raise EnvprobeError(
                "max_episode_steps works on single-agent envs only, with an observation space. "
                "Set the limit in env_config."
            )
        return env
    env = as_gymnasium.convert(env)
    return env if limit is None else gymnasium.wrappers.TimeLimit(env, limit)


def _has_no_observation_space(env: Env) -> bool:
    """True if it has none, and its family asks for none."""
    family = families.of(env)
    return not family.needs_observation_space and family.space(env, "observation_space") is None


def _make_stepper(
    first_env: Env, makers: list[EnvMaker], config: NativeConfig, policy: Policy | None
) -> Stepper:
    if families.of(first_env).is_batched:
        return steppers.VectorStepper(first_env, config, policy)
    needs_batches = policy is not None or config["vectorize"] == "async"
    if _fits_a_vector_env(first_env) and (needs_batches or not _may_reward_each_agent(first_env)):
        envs = steppers.make_vector_env(makers, config)
        # The wrapper around an env of another API does not pass `action_masks` on.
        has_mask_method = (
            isinstance(first_env, gymnasium.Env) and masks.layer_with_method(first_env) is not None
        )
        return steppers.VectorStepper(envs, config, policy, has_mask_method)
    if config["vectorize"] == "async":
        session.require().add_note(
            "The envs ran in one process: async needs a single reward and Gymnasium 1.1."
        )
    return steppers.LoopStepper([make() for make in makers], config, policy)


def _fits_a_vector_env(env: Env) -> bool:
    """Gymnasium's vector envs hold one reward for each slot."""
    has_objectives = objects.own_attribute(objects.root_of(env), "reward_space") is not None
    if _has_no_observation_space(env):
        return False
    return steppers.HAS_AUTORESET_MODES and not (has_objectives or families.of(env).has_agents)


def _may_reward_each_agent(env: Env) -> bool:
    """Several agents may stand behind one env, each with its part of a Tuple or Dict of actions."""
    return hasattr(families.of(env).space(env, "action_space"), "spaces")


def _run_iteration(stepper: Stepper, config: NativeConfig, update: _Update | None) -> None:
    if update is None:
        _roll_out(stepper, config, transitions=None)
        return
    transitions: list[Transition] = []
    _roll_out(stepper, config, transitions)
    update({key: np.array([each[key] for each in transitions]) for key in transitions[0]})


def _roll_out(stepper: Stepper, config: NativeConfig, transitions: list[Transition] | None) -> None:
    if wanted_episodes := config["episodes_per_iteration"]:
        episodes = 0
        while episodes < wanted_episodes:
            episodes += stepper.step(transitions)
    else:
        for _ in range(config["rollout_length"]):
            stepper.step(transitions)
