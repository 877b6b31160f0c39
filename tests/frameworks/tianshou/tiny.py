"""The smallest algorithms and collectors that Tianshou will train, for the tests' scripts."""

import gymnasium as gym
import torch
from tianshou.algorithm import DQN, Reinforce, algorithm_base
from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
from tianshou.algorithm.modelfree.reinforce import ProbabilisticActorPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.data.buffer import manager
from tianshou.utils.net.common import Net

# Numba would take several seconds in each run to compile these.
for module in (algorithm_base, manager):
    for name, function in list(vars(module).items()):
        if hasattr(function, "py_func"):
            setattr(module, name, function.py_func)

QUIET = {"show_progress": False, "verbose": False}
ACTIONS = gym.spaces.Discrete(2)


def q_parts():
    policy = DiscreteQLearningPolicy(model=Net(state_shape=1, action_shape=2), action_space=ACTIONS)
    return {"policy": policy, "optim": AdamOptimizerFactory(lr=1e-3)}


def dqn():
    return DQN(**q_parts())


def reinforce():
    policy = ProbabilisticActorPolicy(
        actor=Net(state_shape=1, action_shape=2, softmax=True),
        dist_fn=torch.distributions.Categorical,
        action_space=ACTIONS,
        action_scaling=False,
    )
    return Reinforce(policy=policy, optim=AdamOptimizerFactory(lr=1e-3))


def with_buffer(algorithm, envs, size=1000):
    return Collector(algorithm, envs, VectorReplayBuffer(size, len(envs)))
