"""RLlib's settings, with its rules for what they mean for sampling."""

from __future__ import annotations

from typing import NamedTuple

from envprobe.frameworks.rllib import keys
from envprobe.frameworks.rllib.facts import RllibFacts
from envprobe.model.law import Values
from envprobe.model.trace import SettingValue

REPLAY_ALGORITHMS = ("DQN", "SAC", "TQC")
_ASYNCHRONOUS_ALGORITHMS = ("IMPALA", "APPO")


class ReplayRatio(NamedTuple):
    """What one training_step of a replay algorithm does."""

    rounds: int
    updates: int


class SamplingConfig:
    """The settings of an algorithm that is, or inherits from, the built-in one named `base`."""

    def __init__(self, facts: RllibFacts, values: Values) -> None:
        self.base = base = facts.base
        self.iterations_before = facts.iterations_before
        self.steps_before = facts.steps_before
        self.values = values
        self.uses_replay = base in REPLAY_ALGORITHMS
        self.is_asynchronous = base in _ASYNCHRONOUS_ALGORITHMS
        self.new_stack = bool(values.get(keys.NEW_STACK, True))
        self.remote_runners: int = values[keys.RUNNERS] or 0
        self.runners = max(self.remote_runners, 1)  # with no remote one, the local one samples
        self.envs: int = values[keys.ENVS]  # of each runner
        self.learners: int = max(values.get("num_learners") or 0, 1)
        self.complete_episodes: bool = values["batch_mode"] == "complete_episodes"
        self.counts_agent_steps: bool = values["count_steps_by"] == "agent_steps"
        self.min_sample: int = values.get(keys.MIN_SAMPLE) or 0
        self.min_train: int = values.get(keys.MIN_TRAIN) or 0
        self.learning_starts: int = values.get(keys.LEARNING_STARTS) or 0
        per_learner = values.get(keys.BATCH) or (values.get(keys.OLD_BATCH) or 0) // self.learners
        self.batch: int = per_learner * self.learners

    @property
    def step_unit(self) -> str:
        """What the sizes and the minimums count, as a noun."""
        return "agent step" if self.counts_agent_steps else "step"

    @property
    def has_auto_fragment(self) -> bool:
        """True if RLlib works out the fragment length itself."""
        return bool(self.values[keys.FRAGMENT] == "auto")

    @property
    def neutral_fragment(self) -> SettingValue:
        """The fragment length that adds nothing to what the other settings ask for."""
        return "auto" if self.uses_replay or self.base == "PPO" else 1

    @property
    def longest_n_step(self) -> SettingValue:
        """`n_step`, or the upper end where it is a range. None if the algorithm has no such key."""
        n_step = self.values.get("n_step")
        return n_step[1] if isinstance(n_step, (list, tuple)) else n_step

    @property
    def dreamer_batch(self) -> int:
        """The steps that DreamerV3 samples before its first update."""
        steps: int = self.values["batch_size_B"] * self.values["batch_length_T"]
        return steps

    def fragment(self, runner: int = 0) -> int:
        """The steps that each env of this runner makes in a round. Runners count from 0."""
        if not self.has_auto_fragment:
            return int(self.values[keys.FRAGMENT])
        if self.uses_replay:
            return int(self.longest_n_step)
        length, remainder = divmod(self.batch, self.envs * self.runners)
        if runner * self.envs < remainder:  # the remainder goes to the first runners
            length += 1
        return max(length, 1)

    def fragments(self) -> list[int]:
        """The fragment length of each runner."""
        return [self.fragment(runner) for runner in range(self.runners)]

    def replay_ratio(self) -> ReplayRatio:
        """The rounds and updates that meet `training_intensity`."""
        intensity = self.values.get("training_intensity")
        if not intensity:
            return ReplayRatio(rounds=1, updates=1)
        # RLlib counts the local runner here, even if it does not sample.
        steps_per_round = self.fragment() * self.envs * (self.remote_runners + 1)
        updates_per_round = intensity / (self.batch / steps_per_round)
        if updates_per_round < 1:
            return ReplayRatio(rounds=round(1 / updates_per_round), updates=1)
        return ReplayRatio(rounds=1, updates=round(updates_per_round))
