"""Says which of RLlib's keys led to the simulated counts, and how."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from envprobe.frameworks.rllib import keys
from envprobe.frameworks.rllib.sampling_config import SamplingConfig
from envprobe.frameworks.rllib.schedule import SimulatedIteration
from envprobe.model.law import Term
from envprobe.model.words import number, plural

_MIN_SAMPLE_REASON = "train() goes on until it has sampled so many"
_DREAMER_BATCH_REASON = "the first iteration fills one batch of B x T steps"


@dataclass(frozen=True)
class Decision:
    """The term that decides the counts, with a clause for the report's first sentence."""

    term: Term
    because: str


class Explainer:
    """Makes the terms for the algorithm of this name."""

    def __init__(self, name: str, config: SamplingConfig, user_set_old_batch: bool) -> None:
        self._name = name
        self._config = config
        self._user_set_old_batch = user_set_old_batch

    @property
    def batch_key(self) -> str:
        """Which of RLlib's two keys for the batch size is the one to name."""
        config = self._config
        if config.values.get(keys.BATCH):
            return keys.BATCH
        if not config.new_stack or config.learners > 1 or self._user_set_old_batch:
            return keys.OLD_BATCH
        return keys.BATCH

    def decision(self, iterations: list[SimulatedIteration]) -> Decision:
        """What decides the counts, the clock aside."""
        config = self._config
        first = iterations[0]
        waited_for = next((each.waited_for for each in iterations if each.waited_for), None)
        if waited_for == keys.MIN_TRAIN:
            return Decision(
                Term(keys.MIN_TRAIN, "train() goes on until it has trained on so many"),
                f"{self._name} goes on until it has trained on {plural(config.min_train, 'step')}",
            )
        is_met_exactly = config.base != "PPO" and config.min_sample == first.sampled
        if waited_for == keys.MIN_SAMPLE or is_met_exactly:
            return Decision(
                Term(keys.MIN_SAMPLE, _MIN_SAMPLE_REASON),
                f"{self._name} samples at least {plural(config.min_sample, config.step_unit)} "
                "before train() returns",
            )
        return self._decision_within_training_step(first)

    def clock_decision(self) -> Decision | None:
        """The key that makes the counts depend on time, if one does."""
        config = self._config
        if seconds := config.values.get(keys.MIN_TIME):
            return Decision(
                Term(keys.MIN_TIME, "train() samples until this many seconds have passed", 0),
                f"{self._name} samples for at least {number(seconds)} s before train() returns, "
                "so the clock decides",
            )
        if config.is_asynchronous and config.remote_runners:
            return Decision(
                Term(keys.RUNNERS, "remote runners sample without waiting for train()", 0),
                f"{self._name}'s remote runners sample without a pause, so the clock decides",
            )
        if config.is_asynchronous and config.min_train:
            return Decision(
                Term(keys.MIN_TRAIN, "sampling goes on while the learner works", 0),
                f"{self._name} samples until its learner has caught up, so the clock decides",
            )
        return None

    def other_terms(self, iterations: list[SimulatedIteration]) -> list[Term]:
        """The terms that may play a part besides the deciding one."""
        minimums = {each.waited_for for each in iterations}
        terms = [*self._training_step_terms(minimums), *self._round_terms()]
        return [term for term in terms if term.key in self._config.values]

    def _decision_within_training_step(self, first: SimulatedIteration) -> Decision:
        """For an iteration that is one training_step."""
        config = self._config
        if config.base == "PPO":
            return Decision(
                self._batch_term("PPO samples one whole batch for each update"),
                f"{self._name} samples a batch of {plural(config.batch, config.step_unit)} "
                "for each update",
            )
        if config.base == "DreamerV3" and first.rounds > 1:
            return Decision(
                Term("batch_size_B", _DREAMER_BATCH_REASON),
                f"{self._name} first fills a batch of {config.dreamer_batch} steps, and then "
                "samples one round in each iteration",
            )
        if config.uses_replay and first.rounds > 1:
            return Decision(
                self._intensity_term(),
                f"{self._name} samples {first.rounds} rounds for each update, "
                "to meet training_intensity",
            )
        if config.complete_episodes:
            term = _batch_mode_term()
            size = plural(config.runners * config.envs, "episode")
        else:
            term = self._fragment_term()
            size = plural(first.sampled, config.step_unit)
        return Decision(term, f"{self._name} samples one round in each iteration, of {size}")

    @property
    def _has_intensity(self) -> bool:
        return self._config.uses_replay and bool(self._config.values.get("training_intensity"))

    def _training_step_terms(self, minimums: set[str | None]) -> Iterator[Term]:
        """The keys that set the number of rounds. `minimums` are those that were waited for."""
        config = self._config
        if keys.MIN_SAMPLE in minimums:
            yield Term(keys.MIN_SAMPLE, _MIN_SAMPLE_REASON, neutral=0)
        if self._has_intensity:
            yield self._intensity_term()
        if keys.MIN_TRAIN in minimums:
            yield self._batch_term("what one update counts as trained", always=True)
            yield Term(keys.LEARNING_STARTS, "nothing is trained before this", neutral=0)
            if config.base == "PPO":
                reason = "PPO counts its batch as trained once for each minibatch"
                yield Term("num_epochs", reason, neutral=1)
                yield Term("minibatch_size", reason, neutral=None)
        elif self._has_intensity:
            yield self._batch_term("training_intensity is measured against it")
        elif config.base == "PPO":
            yield self._batch_term("each training_step samples a whole batch")
        elif config.base == "DreamerV3":
            yield Term("batch_size_B", _DREAMER_BATCH_REASON, neutral=1)
            yield Term("batch_length_T", _DREAMER_BATCH_REASON, neutral=1)
        if config.values.get(keys.BATCH):
            yield Term("num_learners", "each learner gets a batch of its own", neutral=0)

    def _round_terms(self) -> Iterator[Term]:
        """The keys that set the size of a round."""
        config = self._config
        if config.complete_episodes:
            yield _batch_mode_term()
        if not (config.base == "PPO" and config.has_auto_fragment):
            yield self._fragment_term()
        if config.remote_runners > 1 or self._has_intensity:
            yield Term(keys.RUNNERS, "every runner samples in each round", neutral=0)
        yield Term(keys.ENVS, "a runner steps all its envs together", neutral=1)
        yield Term("count_steps_by", "each agent's step counts by itself", neutral="env_steps")

    def _batch_term(self, reason: str, always: bool = False) -> Term:
        config = self._config
        if self.batch_key == keys.OLD_BATCH:
            return Term(keys.OLD_BATCH, reason, neutral=config.learners, always=always)
        term = Term(keys.BATCH, reason, neutral=1, always=always)
        if not config.values.get(keys.BATCH):  # RLlib fills it in from the old key's default
            term.value = config.batch
        return term

    def _intensity_term(self) -> Term:
        rounds, updates = self._config.replay_ratio()
        reason = f"gives {plural(rounds, 'round')} of sampling for {plural(updates, 'update')}"
        return Term("training_intensity", reason)

    def _fragment_term(self) -> Term:
        config = self._config
        if config.uses_replay and config.has_auto_fragment and config.fragment() > 1:
            return Term("n_step", "it is also the steps for each env in a round", neutral=1)
        return Term(keys.FRAGMENT, "steps for each env in a round", config.neutral_fragment)


def _batch_mode_term() -> Term:
    reason = "a round resets every env and runs whole episodes"
    return Term("batch_mode", reason, neutral="truncate_episodes")


def arithmetic(config: SamplingConfig, iteration: SimulatedIteration) -> str:
    """The product that gives the iteration's steps, as a report shows it."""
    factors = [plural(iteration.rounds, "sampling round")]
    if config.runners > 1:
        factors.append(plural(config.runners, "runner"))
    if config.complete_episodes and config.new_stack:
        rest = _arithmetic_of_episodes(config, iteration)
    else:
        rest = _arithmetic_of_fragments(config, iteration)
    return " x ".join([*factors, rest])


def _arithmetic_of_episodes(config: SamplingConfig, iteration: SimulatedIteration) -> str:
    steps = iteration.counts.steps
    episodes = iteration.rounds * config.runners * config.envs
    length = plural(steps / episodes, "step")
    if steps % episodes != 0:
        length += " on average"
    return f"{plural(config.envs, 'episode')} x {length} = {plural(steps, 'step')}"


def _arithmetic_of_fragments(config: SamplingConfig, iteration: SimulatedIteration) -> str:
    steps = iteration.counts.steps
    *shorter, longest = sorted(set(config.fragments()))
    text = " or ".join([*map(str, shorter), plural(longest, config.step_unit)])
    if config.envs > 1:
        text = f"{plural(config.envs, 'env')} x {text}"
    planned = iteration.rounds * config.envs * sum(config.fragments())
    if overshoot := iteration.sampled - planned:
        unfinished = "episodes" if config.complete_episodes else "vector steps"
        text += f" + {overshoot} to finish {unfinished}"
    if config.counts_agent_steps and iteration.sampled != steps:
        return f"{text} = {plural(iteration.sampled, config.step_unit)}, in {plural(steps, 'step')}"
    if ahead := steps - iteration.sampled:
        text += f" + {ahead} made ahead"
    return f"{text} = {plural(steps, 'step')}"
