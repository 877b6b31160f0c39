"""The batched envs of EnvPool, ALE and VMAS, with random or idle actions."""

from collections.abc import Callable

import numpy as np

from programs import Block


def repeat(step: Callable[[], object], times: int) -> Block:
    """A block of so many vector steps."""

    def block() -> int:
        for _ in range(times):
            step()
        return times

    return block


def envpool_carts(_: str) -> Block:
    """16 CartPoles, on one thread."""
    import envpool

    env = envpool.make_gymnasium("CartPole-v1", num_envs=16, num_threads=1, seed=0)
    actions = np.random.default_rng(0).integers(2, size=16)
    env.reset()
    return repeat(lambda: env.step(actions), 1000)


def ale_pong(_: str) -> Block:
    """4 games of Pong, on one thread."""
    from ale_py.vector_env import AtariVectorEnv

    env, actions = AtariVectorEnv("pong", 4, num_threads=1), np.zeros(4, int)
    env.reset(seed=0)
    return repeat(lambda: env.step(actions), 50)


def vmas_dropout(_: str) -> Block:
    """32 lanes of one of its simplest scenarios."""
    import torch
    import vmas

    torch.set_num_threads(1)
    env = vmas.make_env("dropout", 32, seed=0)
    actions = env.get_random_actions()
    return repeat(lambda: env.step(actions), 50)
