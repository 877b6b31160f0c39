"""What the hooks find out about an SB3 run, and its law reads from `Trainer.facts`."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Sb3Facts:
    """The fields are saved in traces: never rename one."""

    # "n_envs" and "env_config", if the envs are made in a way that lets a rerun change them.
    changeable: list[str] = field(default_factory=list)
    base: str | None = None  # the library's algorithm that this one is, or inherits from
    own_keys: list[str] = field(default_factory=list)  # the arguments that a subclass has added
    own_sampling: bool = False  # a subclass has its own `learn` or rollouts, and may read any key
    has_law: bool = True  # False if it steps its envs in a way that no key describes
    steps_to_evaluation: int | None = None  # vector steps until an EvalCallback's first
    episodes_to_evaluate: int | None = None  # that callback's n_eval_episodes
    has_own_callback: bool = False  # no other `learn` goes on with that callback
    evaluates_afterwards: bool = False  # the source calls evaluate_policy
    is_from_zoo: bool = False  # RL Zoo has made the model, and takes any key on its command line
