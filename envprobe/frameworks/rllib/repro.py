"""Writes the lines that train a stand-in env with RLlib, as the traced algorithm did its env."""

from __future__ import annotations

from collections.abc import Iterator

from envprobe.frameworks.rllib import FRAMEWORK, keys
from envprobe.frameworks.rllib.facts import RllibFacts
from envprobe.model import repro
from envprobe.model.law import read_facts
from envprobe.model.repro import StandIn, TrainerScript
from envprobe.model.trace import Run, Trainer

_WITH_REPLAY = ("DQN", "SAC", "TQC")
_BUFFER_FOR_AGENTS = "MultiAgentPrioritizedEpisodeReplayBuffer"
_EVALUATION_RUNNERS = 1000  # is added to their indexes, which are also the training runners'


def script(run: Run, stand_in: StandIn) -> TrainerScript:
    """The first algorithm of the run, with the user's settings among those that the law reads."""
    facts = read_facts(RllibFacts, run.trainer)
    algorithm = (facts and facts.base) or ""
    if algorithm not in FRAMEWORK.algorithms:
        raise repro.refusal("the algorithm is none of RLlib's that sample an env")
    imports = [f"from ray.rllib.algorithms.{algorithm.lower()} import {algorithm}Config"]
    lines = [f"config = {algorithm}Config().environment(StandIn)", *_settings(run.trainer)]
    is_new_stack = run.trainer.values.get(keys.NEW_STACK, True)
    if is_new_stack and stand_in.observation_kinds != {"Box"}:
        imports.append("from ray.rllib.connectors.env_to_module import FlattenObservations")
        flatten = f"FlattenObservations(multi_agent={bool(stand_in.agents)})"
        lines.append(f"config.env_runners(env_to_module_connector=lambda *_, **__: {flatten})")
    if stand_in.agents:
        imports.append("from ray.rllib.env.multi_agent_env import MultiAgentEnv")
        policies, policy = (
            ("set(AGENTS)", "agent") if stand_in.agents_differ else ('{"all"}', '"all"')
        )
        mapping = f"policy_mapping_fn=lambda agent, *_, **__: {policy}"
        lines.append(f"config.multi_agent(policies={policies}, {mapping})")
        if is_new_stack and algorithm in _WITH_REPLAY:
            lines.append(f'config.replay_buffer_config["type"] = "{_BUFFER_FOR_AGENTS}"')
    if any(each.evaluation for each in run.instances):
        own_config = {"env_config": {"first": _EVALUATION_RUNNERS}}
        lines.append(f"config.evaluation(evaluation_config={own_config})")
    lines += [
        "algorithm = config.build_algo()",
        f"for iteration in range({repro.iterations_of(run)}):",
        '    print("episodes:", algorithm.train()["env_runners"].get("num_episodes"))',
    ]
    runners = {
        index: (each.runner or 0) + each.evaluation * _EVALUATION_RUNNERS
        for index, each in enumerate(run.instances)
    }
    runner = 'getattr(config, "worker_index", 0) + (config or {}).get("first", 0)'
    base = "MultiAgentEnv" if stand_in.agents else "gym.Env"
    return TrainerScript(imports, lines, base, runner, runners)


def _settings(trainer: Trainer) -> Iterator[str]:
    for method, method_keys in keys.SETTERS.items():
        given = [
            key for key in method_keys if key in trainer.settings and trainer.settings[key].by_user
        ]
        written = {
            key: repro.literal(trainer.values[key], FRAMEWORK.setting_words) for key in given
        }
        if keys.NEW_STACK in written:  # RLlib takes the two together
            written["enable_rl_module_and_learner"] = written[keys.NEW_STACK]
        if arguments := [f"{key}={value}" for key, value in written.items() if value]:
            yield f"config.{method}({', '.join(arguments)})"
