"""Adds to a config what RLlib needs for the user's env: policies, and flat observations."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from envprobe import families
from envprobe.families.support import objects
from envprobe.families.support.objects import Env
from envprobe.families.support.spaces import Space
from envprobe.frameworks import action_spaces
from envprobe.frameworks.rllib.sampling_config import REPLAY_ALGORITHMS
from envprobe.model import messages
from envprobe.model.errors import EnvprobeError
from envprobe.recording import session

if TYPE_CHECKING:
    from ray.rllib.algorithms.algorithm_config import AlgorithmConfig

# The other algorithms take any action space.
_ACTION_SPACES = {
    "DQN": ("Discrete",),
    "DreamerV3": ("Box", "Discrete"),
    "SAC": ("Box", "Discrete"),
    "TQC": ("Box",),
}


class _AgentSpaces(NamedTuple):
    observations: Space
    actions: Space


def fit_to_env(
    config: AlgorithmConfig, overridden: AlgorithmConfig, env: Env, algorithm: str
) -> None:
    """Change `config` to suit the env. `overridden` shows what the user has already chosen."""
    family = families.of(env)
    if family.is_batched:
        raise EnvprobeError(
            f"{type(env).__name__} is a vector env, and RLlib makes its own. "
            "Name the single env, and give the number of copies as --num-envs."
        )
    by_agent = _spaces_by_agent(env)
    for spaces in by_agent.values():
        action_spaces.require(algorithm, spaces.actions, _ACTION_SPACES.get(algorithm))
    # RLlib's default models take only Box observations.
    are_boxes = all(type(spaces.observations).__name__ == "Box" for spaces in by_agent.values())
    if not are_boxes and _uses_default_model(overridden):
        _flatten_observations(config, family.has_agents)
    if family.has_agents and list(overridden.policies) == ["default_policy"]:
        _add_policies(config, by_agent, algorithm)


def _spaces_by_agent(env: Env) -> dict[object, _AgentSpaces]:
    """A single-agent env has one entry, under None."""
    family = families.of(env)
    if not family.has_agents:
        player = family.player(env)
        actions = player.space("action_space")
        return {None: _AgentSpaces(player.space("observation_space"), actions)}
    root = objects.root_of(env)
    agents = objects.attribute(root, "possible_agents") or objects.attribute(root, "agents")
    return {
        agent: _AgentSpaces(
            family.space(env, "observation_space", agent), family.space(env, "action_space", agent)
        )
        for agent in agents
    }


def _uses_default_model(config: AlgorithmConfig) -> bool:
    """True on the new API stack, if the user has given no model and no connector of their own."""
    has_own = config._env_to_module_connector or config._rl_module_spec
    return bool(config.enable_env_runner_and_connector_v2) and not has_own


def _flatten_observations(config: AlgorithmConfig, multi_agent: bool) -> None:
    from ray.rllib.connectors.env_to_module import FlattenObservations

    config.env_runners(
        env_to_module_connector=lambda *_, **__: FlattenObservations(multi_agent=multi_agent)
    )
    current = session.require()
    current.send(messages.SettingsSupplied(["_env_to_module_connector"]))
    current.add_note("Observations were flattened for RLlib's default model.")


def _add_policies(
    config: AlgorithmConfig, by_agent: dict[object, _AgentSpaces], algorithm: str
) -> None:
    """Add as few policies as possible. Agents can share one only if their spaces are equal."""
    current = session.require()
    kinds = list(dict.fromkeys(repr(spaces) for spaces in by_agent.values()))
    if len(kinds) <= 1:
        names = ["shared"]
        current.add_note("All agents share one policy.")
    else:
        names = [f"shared_{index}" for index in range(len(kinds))]
        current.add_note("Agents with equal spaces share a policy.")
    policy_of = {agent: names[kinds.index(repr(spaces))] for agent, spaces in by_agent.items()}
    config.multi_agent(
        policies=set(names),
        policy_mapping_fn=lambda agent, *_, **__: policy_of.get(agent, names[0]),
    )
    if algorithm in REPLAY_ALGORITHMS:
        config.replay_buffer_config["type"] = "MultiAgentPrioritizedEpisodeReplayBuffer"
    current.send(
        messages.SettingsSupplied(["policies", "policy_mapping_fn", "replay_buffer_config"])
    )
