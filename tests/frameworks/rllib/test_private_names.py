"""Each private name of Ray's and torch's that envprobe relies on is still where it was."""

import json

import pytest

pytestmark = pytest.mark.slow

# Each is an expression that must be true, after the imports in SCRIPT.
EXPECTATIONS = [
    "callable(ray._private.node.Node.start_api_server)",
    "'self.start_api_server(' in source(ray._private.node.Node.start_head_processes)",
    "ray._private.worker.init is ray.init",
    "ray._private.worker.shutdown is ray.shutdown",
    "'_temp_dir' in source(ray.init) and '_node_ip_address' in source(ray.init)",
    "'ray.init()' in source(ray._private.auto_init_hook.auto_init_ray)",
    "callable(ray._private.services.canonicalize_bootstrap_address)",
    "ray._private.ray_constants.ENABLE_RAY_CLUSTER is False",
    "ray.train.constants.DEFAULT_STORAGE_PATH.endswith('ray_results')",
    "callable(sys.modules['ray.cloudpickle.cloudpickle']._class_setstate)",
    "'in its creation task' in source(ray.exceptions)",
    "parameters(rendezvous._create_c10d_store)[:4] == ['hostname', 'port', 'rank', 'world_size']",
    "config._translate_special_keys('lambda', warn_deprecated=False) == 'lambda_'",
    "keys.PUBLIC_NAMES.keys() <= vars(config).keys()",
    "{'_is_frozen', '_env_to_module_connector', 'in_evaluation'} <= vars(config).keys()",
    "keys.LAW_KEYS <= {key for each in configs for key in settings.public_values(each)}",
    "config.evaluation_num_episodes == keys.DEPRECATED_VALUE",
    "before_build.VALIDATION_FOOTER in source(type(config)._value_error)",
    "all(hasattr(SingleAgentEnvRunner, name) for name in FRAMEWORK.round_functions)",
    "all(sys.modules[name].ray is ray for name in no_cluster.MODULES_THAT_START_RAY)",
    "all(callable(vars(ppo)[name]) for name in no_learn.OLD_STACK_UPDATES)",
    "'self.evaluate(' in source(ppo.PPO._run_one_evaluation)",
    "{'_fake_gpus', 'simple_optimizer', '_is_atari'} <= vars(config).keys()",
    "all(key in source(config.update_from_dict) for key in keys.IN_MULTIAGENT_TABLE)",
    "built.LIFETIME_STEPS == (metrics.ENV_RUNNER_RESULTS, metrics.NUM_ENV_STEPS_SAMPLED_LIFETIME)",
    "'policies' in parameters(EnvRunnerGroup.sync_weights)",
    "env_creator.ASYNC_WORKER_NAME.fullmatch(async_worker_name())['slot'] == '0'",
]
SCRIPT = """
import importlib, inspect, json, sys
from inspect import getsource as source

import gymnasium
import ray._private.auto_init_hook, ray._private.services, ray.train.constants
from ray.rllib.algorithms.dqn import DQNConfig
from ray.rllib.algorithms.dreamerv3 import DreamerV3Config
from ray.rllib.algorithms.ppo import PPOConfig, ppo
from ray.rllib.env.env_runner_group import EnvRunnerGroup
from ray.rllib.env.single_agent_env_runner import SingleAgentEnvRunner
from ray.rllib.utils import metrics

from envprobe.frameworks.rllib import FRAMEWORK, before_build, built, env_creator, keys
from envprobe.frameworks.rllib import no_cluster, no_learn, settings

rendezvous = importlib.import_module("torch.distributed.rendezvous")
config = PPOConfig()
configs = [config, DQNConfig(), DreamerV3Config()]

def parameters(function):
    return list(inspect.signature(function).parameters)

def async_worker_name():
    envs = gymnasium.vector.AsyncVectorEnv([lambda: gymnasium.make("CartPole-v1")], context="fork")
    envs.close()
    return envs.processes[0].name

def holds(expression):
    try:
        return bool(eval(expression))
    except Exception:
        return False

print(json.dumps([each for each in EXPECTATIONS if not holds(each)]))
"""


def test_no_private_name_has_moved(project, private_ray):
    output = project.python(f"{private_ray}EXPECTATIONS = {EXPECTATIONS}{SCRIPT}")
    assert json.loads(output.splitlines()[-1]) == []
