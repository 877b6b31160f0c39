"""The work inside each family's env: a cart with a pole, in two variants with one interface."""

import math

import gymnasium as gym
import numpy as np

ACTIONS = np.random.default_rng(0).integers(2, size=2000).tolist()  # of one block
OBSERVATIONS, MOVES = gym.spaces.Box(-np.inf, np.inf, (4,), np.float32), gym.spaces.Discrete(2)


class OwnCart:
    """CartPole's physics, in a class that is no env. Only the env around it is recorded."""

    def __init__(self) -> None:
        self.random = np.random.default_rng(0)

    def restart(self) -> np.ndarray:
        """Stand the pole nearly upright."""
        self.state = self.random.uniform(-0.05, 0.05, 4)
        return self.state.astype(np.float32)

    def push(self, action: int) -> tuple[np.ndarray, bool]:
        """The next observation, and whether the episode is over."""
        assert MOVES.contains(action)  # as Gymnasium's CartPole does
        x, speed, angle, spin = self.state
        cos, sin = np.cos(angle), np.sin(angle)
        force = ((10.0 if action else -10.0) + 0.05 * np.square(spin) * sin) / 1.1
        turning = (9.8 * sin - cos * force) / (0.5 * (4 / 3 - 0.1 * np.square(cos) / 1.1))
        speeding = force - 0.05 * turning * cos / 1.1
        x, speed = x + 0.02 * speed, speed + 0.02 * speeding
        angle, spin = angle + 0.02 * spin, spin + 0.02 * turning
        self.state = np.array((x, speed, angle, spin))
        return self.state.astype(np.float32), bool(abs(x) > 2.4 or abs(angle) > math.pi / 15)


class GymnasiumCart:
    """Gymnasium's CartPole. Each of its calls is recorded too, as one that is nested."""

    def __init__(self) -> None:
        self.env = gym.make("CartPole-v1")
        self.env.np_random = np.random.default_rng(0)

    def restart(self) -> np.ndarray:
        """Stand the pole nearly upright."""
        return self.env.reset()[0]

    def push(self, action: int) -> tuple[np.ndarray, bool]:
        """The next observation, and whether the episode is over."""
        observation, _, terminated, truncated, _ = self.env.step(action)
        return observation, terminated or truncated


CARTS = {"own physics": OwnCart, "holds gym.make": GymnasiumCart}
