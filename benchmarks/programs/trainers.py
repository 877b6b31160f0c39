"""PPO on CartPole."""

from programs import Block

PPO_STEPS = 1024


def sb3(_: str) -> Block:
    """One rollout and update of Stable-Baselines3's PPO."""
    import torch
    from stable_baselines3 import PPO

    torch.set_num_threads(1)
    model = PPO("MlpPolicy", "CartPole-v1", n_steps=PPO_STEPS, seed=0)

    def block() -> int:
        model.learn(PPO_STEPS, reset_num_timesteps=False)
        return PPO_STEPS

    return block


def rllib(_: str) -> Block:
    """One iteration of RLlib's PPO."""
    import torch
    from ray.rllib.algorithms.ppo import PPOConfig

    torch.set_num_threads(1)
    config = PPOConfig().environment("CartPole-v1").env_runners(num_env_runners=0)
    config.training(train_batch_size_per_learner=PPO_STEPS, num_epochs=10).debugging(seed=0)
    algorithm = config.build_algo()

    def block() -> int:
        algorithm.train()
        return PPO_STEPS

    return block
