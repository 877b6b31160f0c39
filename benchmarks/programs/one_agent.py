"""One cart behind the API of each family of single-agent envs, with random actions."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import gymnasium as gym

from programs import Block
from programs.carts import ACTIONS, CARTS, MOVES, OBSERVATIONS


def loop(reset: Callable[[], object], step_is_last: Callable[[int], object]) -> Block:
    """Make each of the actions, and reset after an episode's last step."""

    def block() -> int:
        reset()
        for action in ACTIONS:
            if step_is_last(action):
                reset()
        return len(ACTIONS)

    return block


def four_values(variant: str) -> Block:
    """An env with one done flag, whose step is given a keyword argument."""

    class FourValues(gym.Env):
        cart = CARTS[variant]()
        observation_space, action_space = OBSERVATIONS, MOVES

        def reset(self):
            return self.cart.restart()

        def step(self, action, render=True):
            observation, done = self.cart.push(action)
            return observation, 1.0, done, {}

    env = FourValues()
    return loop(env.reset, lambda action: env.step(action, render=False)[2])


def plain_class(variant: str) -> Block:
    """A class that inherits from no env."""

    class Plain:
        cart = CARTS[variant]()

        def reset(self):
            return self.cart.restart(), {}

        def step(self, action):
            observation, done = self.cart.push(action)
            return observation, 1.0, done, False, {}

    env = Plain()
    return loop(env.reset, lambda action: env.step(action)[2])


def result_object(variant: str) -> Block:
    """A class whose calls return a dataclass."""

    @dataclass
    class Result:
        observation: Any
        reward: float = 0.0
        done: bool = False

    class WithResults:
        cart = CARTS[variant]()

        def reset(self):
            return Result(self.cart.restart())

        def step(self, action):
            observation, done = self.cart.push(action)
            return Result(observation, 1.0, done)

    env = WithResults()
    return loop(env.reset, lambda action: env.step(action).done)


def async_step(variant: str) -> Block:
    """A class with `async` methods. They never wait, so the event loop adds nothing to a step."""

    class Async:
        cart = CARTS[variant]()

        async def reset(self):
            return self.cart.restart(), {}

        async def step(self, action):
            observation, done = self.cart.push(action)
            return observation, 1.0, done, False, {}

    async def play(env: Async) -> int:
        await env.reset()
        for action in ACTIONS:
            if (await env.step(action))[2]:
                await env.reset()
        return len(ACTIONS)

    env = Async()
    return lambda: asyncio.run(play(env))


def time_steps(variant: str) -> Block:
    """A dm_env."""
    import dm_env

    class TimeSteps(dm_env.Environment):
        cart = CARTS[variant]()

        def observation_spec(self):
            return dm_env.specs.Array((4,), "float32")

        def action_spec(self):
            return dm_env.specs.DiscreteArray(2)

        def reset(self):
            return dm_env.restart(self.cart.restart())

        def step(self, action):
            observation, done = self.cart.push(action)
            return (dm_env.termination if done else dm_env.transition)(1.0, observation)

    env = TimeSteps()
    return loop(env.reset, lambda action: env.step(action).last())


def text_arena(variant: str) -> Block:
    """A TextArena game for one player."""
    import textarena

    class Game(textarena.Env):
        cart = CARTS[variant]()

        def reset(self, num_players, seed=None):
            self.cart.restart()
            self.state = textarena.SinglePlayerState(num_players, seed)
            self.state.reset(game_state={})

        def step(self, action):
            if self.cart.push(int(action == "[right]"))[1]:
                self.state.set_outcome(reward=0, reason="The pole fell.")
            return self.state.step()

    env, moves = Game(), ("[left]", "[right]")
    return loop(lambda: env.reset(num_players=1), lambda action: env.step(moves[action])[0])


def open_env(variant: str) -> Block:
    """An OpenEnv environment, called with no server between."""
    from openenv.core import env_server

    class Push(env_server.Action):
        side: int

    class Server(env_server.Environment):
        cart = CARTS[variant]()
        state = env_server.State()

        def reset(self, seed=None, episode_id=None, **options):
            self.cart.restart()
            return env_server.Observation()

        def step(self, action, timeout_s=None, **options):
            return env_server.Observation(reward=1.0, done=self.cart.push(action.side)[1])

    env, pushes = Server(), (Push(side=0), Push(side=1))
    return loop(env.reset, lambda action: env.step(pushes[action]).done)


def torchrl_env(variant: str) -> Block:
    """A TorchRL EnvBase."""
    import torch
    from tensordict import TensorDict
    from torchrl import data, envs

    class Tensors(envs.EnvBase):
        cart = CARTS[variant]()

        def __init__(self):
            super().__init__()
            self.observation_spec = data.Composite(observation=data.Unbounded(4))
            self.action_spec = data.Categorical(2)

        def _set_seed(self, seed):
            """The cart has a seed of its own."""

        def _reset(self, tensordict):
            return TensorDict(observation=self.cart.restart())

        def _step(self, tensordict):
            observation, done = self.cart.push(int(tensordict["action"]))
            return TensorDict(observation=observation, reward=[1.0], done=[done])

    env, actions = Tensors(), torch.arange(2).unbind()
    return loop(
        env.reset, lambda action: env.step(TensorDict(action=actions[action]))["next", "done"]
    )
