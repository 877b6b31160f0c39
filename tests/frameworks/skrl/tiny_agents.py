"""The smallest working skrl agents, for the tests' scripts to import."""

import torch
from skrl.memories.torch import RandomMemory
from skrl.models.torch import CategoricalMixin, DeterministicMixin, GaussianMixin, Model

QUIET = {"write_interval": 0, "checkpoint_interval": 0}  # an experiment that writes no files


class Linear(Model):
    def __init__(self, spaces, outputs=None, takes_actions=False):
        Model.__init__(self, **spaces, device="cpu")
        self.takes_actions = takes_actions
        inputs = self.num_observations + (self.num_actions if takes_actions else 0)
        self.net = torch.nn.Linear(inputs, outputs or self.num_actions)

    def compute(self, inputs, role):
        features = inputs["observations"]
        if self.takes_actions:
            features = torch.cat([features, inputs["taken_actions"]], dim=1)
        return self.net(features), {}


class Deterministic(DeterministicMixin, Linear):
    def __init__(self, *args, **kwargs):
        Linear.__init__(self, *args, **kwargs)
        DeterministicMixin.__init__(self)


class Categorical(CategoricalMixin, Linear):
    def __init__(self, spaces):
        Linear.__init__(self, spaces)
        CategoricalMixin.__init__(self)


class Gaussian(GaussianMixin, Linear):
    def __init__(self, spaces):
        Linear.__init__(self, spaces)
        GaussianMixin.__init__(self, clip_actions=True)
        self.log_std = torch.nn.Parameter(torch.zeros(self.num_actions))

    def compute(self, inputs, role):
        return self.net(inputs["observations"]), {"log_std": self.log_std}


def models(algorithm, spaces):
    if algorithm in ("DQN", "DDQN"):
        return {name: Deterministic(spaces) for name in ("q_network", "target_q_network")}
    if algorithm == "SAC":
        critics = ("critic_1", "critic_2", "target_critic_1", "target_critic_2")
        made = {name: Deterministic(spaces, 1, takes_actions=True) for name in critics}
        return {"policy": Gaussian(spaces), **made}
    return {"policy": Categorical(spaces), "value": Deterministic(spaces, 1)}


def parts(algorithm, env, memory_size, num_envs=None):
    """The arguments of an agent, apart from its cfg."""
    spaces = {"observation_space": env.observation_space, "action_space": env.action_space}
    memory = RandomMemory(memory_size=memory_size, num_envs=num_envs or env.num_envs, device="cpu")
    return {"models": models(algorithm, spaces), "memory": memory, "device": "cpu", **spaces}


def play(agent, env, timesteps):
    """A manual loop, as skrl's documentation has it."""
    observations, _ = env.reset()
    for timestep in timesteps:
        when = {"timestep": timestep, "timesteps": timesteps.stop}
        agent.pre_interaction(**when)
        with torch.no_grad():
            actions, _ = agent.act(observations, None, **when)
            following, rewards, terminated, truncated, infos = env.step(actions)
            agent.record_transition(
                observations=observations,
                states=None,
                actions=actions,
                rewards=rewards,
                next_observations=following,
                next_states=None,
                terminated=terminated,
                truncated=truncated,
                infos=infos,
                **when,
            )
        agent.post_interaction(**when)
        observations = following
        if env.num_envs == 1 and (terminated.any() or truncated.any()):
            observations, _ = env.reset()
