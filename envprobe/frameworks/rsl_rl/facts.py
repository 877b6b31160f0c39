"""What the hooks find out about an rsl-rl run, and its law reads from `Trainer.facts`."""

from __future__ import annotations

from dataclasses import dataclass

STEPS = "num_steps_per_env"
MINI_BATCHES = "algorithm.num_mini_batches"
RANDOM_START = "init_at_random_ep_len"
ITERATIONS = "num_learning_iterations"

# The runner's keys that are about logs, checkpoints and checks.
BOOKKEEPING_KEYS = (
    "check_for_nan",
    "logger",
    "neptune_project",
    "run_name",
    "save_interval",
    "wandb_project",
)
# The tables that describe the algorithm and its models. Before version 4, `policy` held the models.
TABLES = ("algorithm", "actor", "critic", "student", "teacher", "policy", "obs_groups")


@dataclass(frozen=True)
class RslFacts:
    """The fields are saved in traces: never rename one."""

    lazy_reset: bool  # a reset takes the place of the lane's next step
    is_recurrent: bool  # then a mini-batch is made of whole envs
    num_envs_flag: str | None  # the script's own argument for the number of envs, if it has one
