"""Simulates the rounds of sampling that each RLlib algorithm puts into an iteration.

A round is one `sample()` on every runner.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field

from envprobe.frameworks.rllib import keys
from envprobe.frameworks.rllib.sampling import NewStackRunner, OldStackRunner, Sampled
from envprobe.frameworks.rllib.sampling_config import SamplingConfig
from envprobe.frameworks.slots import CallCounter, Slots
from envprobe.model.law import Episodes, Unpredictable
from envprobe.model.trace import Counts


@dataclass
class SimulatedIteration:
    """What one `train()` does."""

    counts: Counts = field(default_factory=Counts)
    rounds: int = 0
    sampled: int = 0  # env steps or agent steps, as count_steps_by says
    kept: int = 0  # steps that reach the learner
    trained: int = 0  # steps that RLlib counts as trained
    waited_for: str | None = None  # the minimum that caused the last extra training_step, if any


def simulate_training(
    config: SamplingConfig, episodes: Episodes, iterations: int
) -> list[SimulatedIteration]:
    """The first iterations of training."""
    training = _Training(config, episodes)
    return [training.next_iteration() for _ in range(iterations)]


def simulate_evaluation(
    config: SamplingConfig, episodes: Episodes, iterations: int
) -> list[Counts]:
    """The counts of evaluation in each of the first iterations."""
    values = config.values
    interval = values["evaluation_interval"]
    counts_episodes = values["evaluation_duration_unit"] == "episodes"
    remote_runners = values.get("evaluation_num_env_runners") or 0
    envs = _evaluation_envs(config)
    if values["evaluation_duration"] == "auto" or not config.new_stack:
        raise Unpredictable("evaluation depends on timing")
    counter = CallCounter()
    runners = [
        NewStackRunner(
            Slots(counter, episodes, envs, resets_at_once=False, runner=index, evaluation=True),
            _counts_agent_steps(config, episodes),
        )
        for index in range(max(remote_runners, 1))
    ]
    shares = _even_shares(values["evaluation_duration"], len(runners))
    force_reset = bool(
        remote_runners and values.get("evaluation_force_reset_envs_before_iteration")
    )
    rows = []
    for iteration in range(1, iterations + 1):
        if (config.iterations_before + iteration) % interval == 0:
            for runner, share in zip(runners, shares, strict=True):
                if counts_episodes:
                    runner.sample_episodes(share)
                else:
                    runner.sample_steps(share, force_reset)
        rows.append(counter.take_counts())
    return rows


def first_update(config: SamplingConfig, simulated: list[SimulatedIteration]) -> int | None:
    """The iteration in which a replay algorithm has sampled enough to start learning."""
    per_later_iteration = simulated[-1].sampled
    if not per_later_iteration:
        return None
    missing_after_first = config.learning_starts - config.steps_before - simulated[0].sampled
    return 1 + max(math.ceil(missing_after_first / per_later_iteration), 0)


def _evaluation_envs(config: SamplingConfig) -> int:
    """The number of envs on each evaluation runner."""
    own_settings = config.values.get("evaluation_config")
    if isinstance(own_settings, dict):
        envs: int = own_settings.get(keys.ENVS, config.envs)
        return envs
    return config.envs


def _even_shares(total: int, parts: int) -> list[int]:
    """Split a number as RLlib does: the remainder goes to the first parts."""
    share, remainder = divmod(total, parts)
    return [share + 1 if index < remainder else share for index in range(parts)]


def _counts_agent_steps(config: SamplingConfig, episodes: Episodes) -> bool:
    """In a single-agent env, agent steps are env steps."""
    return config.counts_agent_steps and episodes.agents is not None


class _Training:
    def __init__(self, config: SamplingConfig, episodes: Episodes) -> None:
        self._config = config
        self._counter = CallCounter()
        runner_class = NewStackRunner if config.new_stack else OldStackRunner
        self._runners = [
            runner_class(
                Slots(self._counter, episodes, config.envs, resets_at_once=False, runner=index),
                _counts_agent_steps(config, episodes),
            )
            for index in range(config.runners)
        ]
        self._fragments = config.fragments()
        # A checkpoint keeps the count of steps, but not the replay buffer.
        self._lifetime = Sampled(counted=config.steps_before)
        self._iteration = SimulatedIteration()

    def next_iteration(self) -> SimulatedIteration:
        """Make training steps, at least one, until the minimums are met."""
        config = self._config
        if config.min_train and config.counts_agent_steps and config.new_stack:
            raise Unpredictable(
                f"RLlib never counts agent steps as trained, so {keys.MIN_TRAIN} is never met"
            )
        iteration = self._iteration = SimulatedIteration()
        while True:
            iteration.trained += self._training_step()
            if iteration.trained < config.min_train:
                iteration.waited_for = keys.MIN_TRAIN
            elif iteration.sampled < config.min_sample:
                iteration.waited_for = keys.MIN_SAMPLE
            else:
                iteration.counts = self._counter.take_counts()
                return iteration

    def _training_step(self) -> int:
        """Sample as the algorithm's training_step does, and return the steps that it trains on."""
        if self._config.uses_replay:
            return self._replay_step()
        if self._config.base == "PPO":
            return self._ppo_step()
        if self._config.base == "DreamerV3":
            return self._dreamer_step()
        return self._round().kept

    def _replay_step(self) -> int:
        config = self._config
        ratio = config.replay_ratio()
        for _ in range(ratio.rounds):
            self._round()
        if config.new_stack:
            has_started = self._lifetime.counted >= config.learning_starts
        else:
            has_started = self._lifetime.counted > config.learning_starts
        return ratio.updates * config.batch if has_started else 0

    def _ppo_step(self) -> int:
        config = self._config
        sampled = self._rounds_until(config.batch)
        if not config.new_stack:
            return sampled.kept
        # RLlib adds a step to each chunk, and counts the whole batch once for each minibatch.
        rows = sampled.kept + sampled.chunks
        minibatch_size = int(config.values.get("minibatch_size") or rows)
        return rows * math.ceil(int(config.values["num_epochs"]) * rows / minibatch_size)

    def _dreamer_step(self) -> int:
        config = self._config
        first_batch = config.dreamer_batch
        self._rounds_until(config.fragment() * config.envs)
        while self._lifetime.kept < first_batch:
            self._rounds_until(config.fragment() * config.envs)
        return config.min_train  # its trained steps are not modelled, so they never delay it

    def _rounds_until(self, steps: int) -> Sampled:
        total = self._round()
        while total.counted < steps:
            total.add(self._round())
        return total

    def _round(self) -> Sampled:
        self._counter.charge()
        total = Sampled()
        for runner, fragment in zip(self._runners, self._fragments, strict=True):
            total.add(runner.sample_round(fragment, self._config.complete_episodes))
        self._iteration.rounds += 1
        self._iteration.sampled += total.counted
        self._iteration.kept += total.kept
        self._lifetime.add(total)
        return total
