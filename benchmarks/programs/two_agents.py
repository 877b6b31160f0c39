"""Two agents with a cart each, behind each multi-agent API. One fallen pole ends the episode."""

from programs import Block
from programs.carts import ACTIONS, CARTS, MOVES, OBSERVATIONS
from programs.one_agent import loop

AGENTS = ["left", "right"]
MOVES_BY_AGENT = [dict.fromkeys(AGENTS, move) for move in (0, 1)]


class Pair:
    """What a parallel env and RLlib's have in common."""

    possible_agents = AGENTS
    flag_keys = AGENTS

    def __init__(self, variant: str) -> None:
        super().__init__()
        self.carts = {agent: CARTS[variant]() for agent in AGENTS}

    def reset(self, seed=None, options=None):
        """Restart both carts."""
        self.agents = list(AGENTS)
        observations = {agent: cart.restart() for agent, cart in self.carts.items()}
        return observations, {agent: {} for agent in AGENTS}

    def step(self, actions):
        """Push both carts."""
        observations, rewards, infos, is_over = {}, {}, {}, False
        for agent, action in actions.items():
            observations[agent], has_fallen = self.carts[agent].push(action)
            rewards[agent], infos[agent] = 1.0, {}
            is_over |= has_fallen
        if is_over:
            self.agents = []
        terminated = dict.fromkeys(self.flag_keys, is_over)
        return observations, rewards, terminated, dict.fromkeys(self.flag_keys, False), infos


def parallel(variant: str) -> Block:
    """A PettingZoo parallel env."""
    from pettingzoo import ParallelEnv

    class Parallel(Pair, ParallelEnv):
        def observation_space(self, agent):
            return OBSERVATIONS

        def action_space(self, agent):
            return MOVES

    env = Parallel(variant)
    return loop(env.reset, lambda action: env.step(MOVES_BY_AGENT[action])[2]["left"])


def rllib_multi_agent(variant: str) -> Block:
    """RLlib's MultiAgentEnv. Ray is imported, and not started."""
    from ray.rllib.env.multi_agent_env import MultiAgentEnv

    class MultiAgent(Pair, MultiAgentEnv):
        flag_keys = (*AGENTS, "__all__")
        observation_spaces = dict.fromkeys(AGENTS, OBSERVATIONS)
        action_spaces = dict.fromkeys(AGENTS, MOVES)

    env = MultiAgent(variant)
    return loop(env.reset, lambda action: env.step(MOVES_BY_AGENT[action])[2]["__all__"])


def turns(variant: str) -> Block:
    """A PettingZoo AEC env, in PettingZoo's usual loop. A step pushes one cart."""
    from pettingzoo import AECEnv

    class Turns(AECEnv):
        possible_agents = AGENTS

        def __init__(self):
            self.carts = {agent: CARTS[variant]() for agent in AGENTS}

        def observation_space(self, agent):
            return OBSERVATIONS

        def action_space(self, agent):
            return MOVES

        def observe(self, agent):
            return self.observations[agent]

        def reset(self, seed=None, options=None):
            self.agents, self.agent_selection = list(AGENTS), AGENTS[0]
            self.observations = {agent: cart.restart() for agent, cart in self.carts.items()}
            self.rewards = dict.fromkeys(AGENTS, 0.0)
            self._cumulative_rewards = dict.fromkeys(AGENTS, 0.0)
            self.terminations = dict.fromkeys(AGENTS, False)
            self.truncations = dict.fromkeys(AGENTS, False)
            self.infos = {agent: {} for agent in AGENTS}

        def step(self, action):
            agent = self.agent_selection
            if self.terminations[agent]:
                self._was_dead_step(action)
                return
            self.observations[agent], has_fallen = self.carts[agent].push(action)
            if has_fallen:
                self.terminations = dict.fromkeys(AGENTS, True)
            self._cumulative_rewards[agent] = 0.0
            self._clear_rewards()
            self.rewards[agent] = 1.0
            self._accumulate_rewards()
            self.agent_selection = AGENTS[agent == AGENTS[0]]

    env = Turns()

    def block() -> int:
        env.reset()
        for action in ACTIONS:
            _, _, terminated, truncated, _ = env.last()
            env.step(None if terminated or truncated else action)
            if not env.agents:
                env.reset()
        return len(ACTIONS)

    return block
