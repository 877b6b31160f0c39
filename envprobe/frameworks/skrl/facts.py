"""What the hooks find out about a skrl run, and its law reads from `Trainer.facts`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

# The keys by which each agent's post_interaction decides whether to update.
UPDATE_KEYS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("A2C", "AMP", "IPPO", "MAPPO", "PPO", "RPO", "TRPO"), ("rollouts",)),
    **dict.fromkeys(("DDPG", "Q_LEARNING", "SAC", "SARSA", "TD3"), ("learning_starts",)),
    **dict.fromkeys(("DDQN", "DQN"), ("learning_starts", "update_interval")),
    "CEM": ("learning_starts", "rollouts"),
}


@dataclass(frozen=True)
class SkrlFacts:
    """The fields are saved in traces: never rename one."""

    base: str  # the agent in UPDATE_KEYS whose post_interaction is in use
    config_class: str
    # None for a single env, which the training loop resets itself.
    autoreset: Literal["next_step", "same_step"] | None
    first_timestep: int  # 0, except under StepTrainer and in some manual loops
    can_change_num_envs: bool
    num_envs_flag: str | None = None  # the script's own argument for the number of envs
    copies_observations: bool = True
