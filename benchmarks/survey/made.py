"""Published envs that have no id until a function has been called, or that wrappers complete."""

import gymnasium as gym


def minatar_breakout() -> gym.Env:
    """With its default sticky actions."""
    import minatar.gym

    minatar.gym.register_envs()
    return gym.make("MinAtar/Breakout-v1")


def normalised_pendulum() -> gym.Env:
    """Running statistics of observations and rewards."""
    return gym.wrappers.NormalizeReward(gym.wrappers.NormalizeObservation(gym.make("Pendulum-v1")))


def batched_cartpole() -> gym.vector.VectorEnv:
    """Gymnasium's own batched env."""
    return gym.make_vec("CartPole-v1", 4, "vector_entry_point")
