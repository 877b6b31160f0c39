"""What the hooks find out about a collector, and its law reads from `Trainer.facts`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

# Where a collector steps its envs: in the script's process, or in workers that the script waits
# for, or in workers that collect all the time.
Mode = Literal["direct", "sync", "async"]


@dataclass(frozen=True)
class CollectorFacts:
    """The fields are saved in traces: never rename one."""

    mode: Mode
    fixed_keys: list[str]  # settings that no override can reach in this script
    has_replay_buffer: bool = False  # it writes each rollout there, and yields None for it
    batch_class: str = "ParallelEnv"  # the one that `num_envs` goes to
    frame_skip: int = 1  # the steps of the wrapped env in each step of TorchRL's
