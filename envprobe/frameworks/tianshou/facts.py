"""What the hooks find out about a Tianshou run, and its law reads from `Trainer.facts`."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

# The kind of Tianshou's trainer that runs, or "collector" if the script calls `collect` itself.
Loop = Literal["on_policy", "off_policy", "offline", "collector"]

ENVS = "num_training_envs"
TEST_ENVS = "num_test_envs"
TEST_EPISODES = "test_step_num_episodes"
EPOCH_STEPS = "epoch_num_steps"
UPDATES_PER_STEP = "update_step_num_gradient_steps_per_sample"


class SizeKeys(NamedTuple):
    """The two keys that can give the size of a collect. One of them is None."""

    steps: str
    episodes: str


TRAINER_SIZES = SizeKeys("collection_step_num_env_steps", "collection_step_num_episodes")
COLLECT_SIZES = SizeKeys("n_step", "n_episode")


@dataclass(frozen=True)
class TianshouFacts:
    """The fields are saved in traces: never rename one."""

    loop: Loop
    is_high_level: bool = False  # an Experiment made the trainer and its envs
    # Those of ENVS and TEST_ENVS that a rerun can set, in an experiment or as a script's argument.
    changeable: list[str] = field(default_factory=list)
    has_tests: bool = False  # the trainer has a test collector
    own_sampling: bool = False  # a subclass has a say in when the envs step, and may read any key
    buffer_size: int | None = None  # of the training collector
    # How far a warm-up has taken each env into the episode that the first iteration continues.
    head_start: list[int] = field(default_factory=list)
