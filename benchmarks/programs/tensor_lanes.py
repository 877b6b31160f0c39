"""CartPoles as lanes of torch tensors on the CPU, in the manner of Isaac Lab."""

import math

import gymnasium as gym
import torch

from programs import Block

LANES = 4096
VECTOR_STEPS = 200
WARM_UP_BLOCKS = 10  # envprobe's buffer grows during the first ones, which a run pays for once


class Carts(gym.Env):
    """A lane restarts in the step that ends its episode."""

    num_envs = LANES

    def __init__(self, rewards_differ: bool) -> None:
        self.rewards_differ = rewards_differ
        self.metadata = {"autoreset_mode": "SameStep"}

    def reset(self, *, seed=None, options=None):
        """Restart every lane."""
        self.state = torch.rand(4, LANES) * 0.1 - 0.05
        self.elapsed = torch.zeros(LANES, dtype=torch.long)
        return self.state.T, {}

    def step(self, actions):
        """CartPole's physics."""
        x, speed, angle, spin = self.state
        cos, sin = angle.cos(), angle.sin()
        force = (actions * 20.0 - 10.0 + 0.05 * spin.square() * sin) / 1.1
        turning = (9.8 * sin - cos * force) / (0.5 * (4 / 3 - 0.1 * cos.square() / 1.1))
        speeding = force - 0.05 * turning * cos / 1.1
        self.state = self.state + 0.02 * torch.stack((speed, speeding, spin, turning))
        self.elapsed += 1
        terminated = (x.abs() > 2.4) | (angle.abs() > math.pi / 15)
        truncated = self.elapsed >= 500
        (ended,) = (terminated | truncated).nonzero(as_tuple=True)
        self.state[:, ended] = torch.rand(4, len(ended)) * 0.1 - 0.05
        self.elapsed[ended] = 0
        rewards = cos if self.rewards_differ else torch.ones(LANES)
        return self.state.T, rewards, terminated, truncated, {}


def tensor_lanes(variant: str) -> Block:
    """Random actions on all lanes."""
    torch.set_num_threads(1)
    torch.manual_seed(0)
    env, actions = (
        Carts(variant == "dense rewards"),
        torch.randint(2, (VECTOR_STEPS, LANES)).unbind(),
    )
    env.reset()

    def block() -> int:
        for row in actions:
            env.step(row)
        return VECTOR_STEPS

    for _ in range(WARM_UP_BLOCKS):
        block()
    return block
