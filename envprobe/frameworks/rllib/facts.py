"""What the hooks find out about an RLlib run, and its law reads from `Trainer.facts`."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class RllibFacts:
    """The fields are saved in traces: never rename one."""

    base: str | None = None  # the built-in algorithm that this one is, or inherits from
    own_training_step: bool = False  # the user's subclass overrides training_step
    own_evaluation: bool = False  # by a custom evaluation function, or the subclass's evaluate()
    own_keys: list[str] = field(default_factory=list)  # those that the user's config class adds
    # How far the algorithm had come before its first traced iteration, as after a restore.
    iterations_before: int = 0
    steps_before: int = 0
