"""RLlib's law: an iteration is as many rounds of sampling as it takes to meet three minimums."""

from __future__ import annotations

import math

from envprobe.frameworks.rllib import FRAMEWORK, key_effects, keys, schedule, terms
from envprobe.frameworks.rllib.facts import RllibFacts
from envprobe.frameworks.rllib.sampling_config import SamplingConfig
from envprobe.frameworks.rllib.schedule import SimulatedIteration
from envprobe.model.law import (
    Changes,
    Episodes,
    EvaluationSchedule,
    Law,
    Prediction,
    Term,
    Unpredictable,
    Values,
    read_facts,
)
from envprobe.model.trace import Counts, Run, SettingValue, Trainer
from envprobe.model.words import plural

_REMOTE_ACTOR_KEYS = (keys.RUNNERS, "num_learners", "evaluation_num_env_runners")
_MOST_PPO_OVERSHOOT = 0.1  # of the batch; RLlib refuses a fragment length that samples more


def law_for(trainer: Trainer) -> Law | None:
    """The law of an algorithm that is, or inherits from, one of those that envprobe knows."""
    facts = read_facts(RllibFacts, trainer)
    return of(trainer, facts) if facts and facts.base else None


def of(trainer: Trainer, facts: RllibFacts) -> RllibLaw:
    """The law that fits these facts, even for an algorithm whose counts it cannot give."""
    values = trainer.values
    if values.get(keys.NEW_STACK, True):
        is_offline = facts.base in FRAMEWORK.offline_algorithms
    else:  # on the old API stack the input decides, whatever the algorithm
        is_offline = values.get("input", "sampler") != "sampler"
    return OfflineLaw(trainer, facts) if is_offline else RllibLaw(trainer, facts)


class RllibLaw(Law):
    """How the algorithm's base class samples."""

    def __init__(self, trainer: Trainer, facts: RllibFacts) -> None:
        super().__init__(trainer)
        self._facts = facts
        self.base_algorithm = facts.base

    def predict(self, values: Values, episodes: Episodes, iterations: int) -> Prediction:
        config = self._config(values)
        if config.base in FRAMEWORK.offline_algorithms:
            raise Unpredictable(f"it does not cover {config.base} that samples an env")
        simulated = schedule.simulate_training(config, episodes, iterations)
        prediction = self._explain(config, simulated)
        if config.complete_episodes and config.new_stack:
            prediction.discarded = sum(each.counts.steps - each.kept for each in simulated)
        if config.uses_replay:
            prediction.first_update = schedule.first_update(config, simulated)
        if values.get("evaluation_interval"):
            self._add_evaluation(prediction, config, episodes)
        if self._facts.own_training_step:
            prediction.remarks.append(
                f"{self.name} has its own training_step; this is the law of {config.base}."
            )
        return prediction

    def needs_lengths(self) -> bool:
        """True if the steps depend on the env by more than an overshoot of one vector step."""
        config = self._config(self.values)
        return config.complete_episodes or config.counts_agent_steps or bool(config.min_train)

    def runners_that_sample_during_evaluation(self) -> list[int]:
        """The worker indexes of the training runners that do not wait for an evaluation."""
        config = self._config(self.values)
        remote = list(range(1, config.remote_runners + 1))
        if self.values.get("evaluation_parallel_to_training"):
            return remote or [0]
        return remote if config.is_asynchronous else []

    def adjustable_keys(self, values: Values) -> list[str]:
        config = self._config(values)
        adjustable = [keys.MIN_SAMPLE]
        if config.base == "PPO":
            adjustable.insert(0, self._explainer(config).batch_key)
        if config.base == "DreamerV3":
            adjustable += ["batch_size_B", "batch_length_T"]
        if config.min_train:
            adjustable.append(keys.MIN_TRAIN)
        return [*adjustable, keys.FRAGMENT, keys.ENVS]

    def neutral_values(self, values: Values) -> Changes:
        config = self._config(values)
        return {
            keys.MIN_TIME: 0,
            keys.MIN_TRAIN: 0,
            keys.MIN_SAMPLE: 0,
            keys.RUNNERS: 0,
            keys.ENVS: 1,
            keys.FRAGMENT: config.neutral_fragment,
            "training_intensity": None,
            # Either mode can be the one that stands in the way.
            "batch_mode": "truncate_episodes" if config.complete_episodes else "complete_episodes",
        }

    def paste_line(self, changes: Values) -> str:
        line = "config"
        for method, method_keys in keys.SETTERS.items():
            if arguments := [f"{key}={changes[key]!r}" for key in method_keys if key in changes]:
                line += f".{method}({', '.join(arguments)})"
        return line.replace("'", '"')

    def required_overrides(self, values: Values) -> Changes:
        config = self._config(values)
        if config.base == "PPO":
            return _required_for_ppo(config)
        if config.uses_replay and not config.has_auto_fragment:
            fragment = config.fragment()
            if fragment < (config.longest_n_step or 1):
                return {"n_step": fragment}
        return {}

    def resized(self, value: SettingValue, size: int) -> SettingValue:
        return size if value == "auto" else super().resized(value, size)

    def faster_start(self, values: Values) -> Changes:
        changes: Changes = {key: 0 for key in _REMOTE_ACTOR_KEYS if values.get(key)}
        if "evaluation_num_env_runners" in changes:
            changes["evaluation_parallel_to_training"] = False
        return changes

    def waits_on_learning(self, values: Values) -> str | None:
        config = self._config(values)
        if config.min_train:
            return f"train() waits until {keys.MIN_TRAIN}={config.min_train} steps are trained"
        if config.is_asynchronous and not config.new_stack:
            return "on the old API stack, sampling waits for the learner's queue"
        return None

    def may_be_inert(self, key: str) -> bool:
        if self._facts.own_training_step or key in self._facts.own_keys:
            return False  # the user's code may do anything with it
        return not key.startswith(key_effects.UNMODELLED) and super().may_be_inert(key)

    def may_change_actions(self, key: str) -> bool:
        return not key.startswith(key_effects.BOOKKEEPING)

    def may_change_evaluation(self, key: str) -> bool:
        if self._facts.own_evaluation or self.values.get("evaluation_duration") == "auto":
            return True  # the user's code may read any key, and any key may cost time
        return key in key_effects.INHERITED_BY_EVALUATION

    def is_same_law(self, other: Law) -> bool:
        return super().is_same_law(other) and other.base_algorithm == self.base_algorithm

    def why_reported_steps_differ(self, values: Values) -> str | None:
        config = self._config(values)
        if config.is_asynchronous and config.remote_runners:
            return "runners sample ahead, and RLlib counts a fragment when it arrives"
        if not config.new_stack:
            return "the old API stack steps ahead of the batches that it hands over"
        return None

    def evaluation_schedule(self) -> EvaluationSchedule | None:
        interval = self.values.get("evaluation_interval")
        if not isinstance(interval, int) or interval <= 1:
            return None
        first = interval - self._facts.iterations_before % interval
        return EvaluationSchedule(
            "evaluation_interval", f"after every {interval} iterations", first
        )

    def explain_omitted_episodes(self) -> str | None:
        config = self._config(self.values)
        if config.complete_episodes and config.envs > 1:
            return "it counts only those that it hands to the learner"
        return None

    def why_steps_were_lost(self, run: Run) -> str | None:
        timeout = self.values.get("sample_timeout_s")
        longest = max((record.seconds or 0 for record in run.iterations), default=0)
        timed_out = isinstance(timeout, (int, float)) and longest >= timeout
        if timed_out and any(instance.runner for instance in run.instances):
            return "it drops what a runner delivers after sample_timeout_s"
        return None

    def _config(self, values: Values) -> SamplingConfig:
        return SamplingConfig(self._facts, values)

    def _explainer(self, config: SamplingConfig) -> terms.Explainer:
        old_batch = self.trainer.settings.get(keys.OLD_BATCH)
        return terms.Explainer(self.name, config, old_batch is not None and old_batch.by_user)

    def _explain(self, config: SamplingConfig, simulated: list[SimulatedIteration]) -> Prediction:
        explainer = self._explainer(config)
        decision = explainer.decision(simulated)
        prediction = Prediction(
            [each.counts for each in simulated],
            [decision.term, *explainer.other_terms(simulated)],
            decision.because,
            terms.arithmetic(config, simulated[0]),
        )
        if clock := explainer.clock_decision():
            prediction.terms.insert(0, clock.term)
            prediction.clock = clock.term.key
            prediction.because = clock.because
            prediction.floor_because = decision.because
        return prediction

    def _add_evaluation(
        self, prediction: Prediction, config: SamplingConfig, episodes: Episodes
    ) -> None:
        values = config.values
        if values["evaluation_duration"] == "auto":
            prediction.remarks.append(
                'evaluation_duration is "auto": evaluation lasts as long as training does, '
                "so the clock decides its counts."
            )
            return
        if self._facts.own_evaluation:
            return
        try:
            iterations = len(prediction.iterations)
            prediction.evaluation = schedule.simulate_evaluation(config, episodes, iterations)
        except Unpredictable:  # the prediction of training still holds
            return
        interval = plural(values["evaluation_interval"], "iteration")
        reason = f"{values['evaluation_duration_unit']} of evaluation, after every {interval}"
        prediction.terms.append(Term("evaluation_duration", reason, evaluation=True))


class OfflineLaw(RllibLaw):
    """An algorithm that learns from recorded data. Only its evaluation calls an env."""

    def predict(self, values: Values, episodes: Episodes, iterations: int) -> Prediction:
        if not self.samples_no_env():
            raise Unpredictable("the algorithm's input is not RLlib's sampler")
        prediction = Prediction(
            [Counts() for _ in range(iterations)],
            terms=[],
            because=f"{self.name} learns from recorded data, and samples no env",
            arithmetic="0 sampling rounds = 0 steps",
        )
        if values.get("evaluation_interval"):
            self._add_evaluation(prediction, self._config(values), episodes)
        return prediction

    def samples_no_env(self) -> bool:
        # A function is saved as "<name>". It, and a mix of inputs, may sample an env after all.
        source = self.values.get("input")
        return not isinstance(source, dict) and not str(source).startswith("<")

    def adjustable_keys(self, values: Values) -> list[str]:
        return []

    def neutral_values(self, values: Values) -> Changes:
        return {}

    def required_overrides(self, values: Values) -> Changes:
        return {}

    def may_change_actions(self, key: str) -> bool:
        return bool(self.values.get("evaluation_interval")) and super().may_change_actions(key)

    def why_reported_steps_differ(self, values: Values) -> str | None:
        return "it counts the recorded steps that it reads"


def _required_for_ppo(config: SamplingConfig) -> Changes:
    changes: Changes = {}
    per_learner = config.batch // config.learners
    if (config.values.get("minibatch_size") or 0) > per_learner:
        changes["minibatch_size"] = per_learner
    if not config.has_auto_fragment:
        one_round = config.runners * config.envs * config.fragment()
        overshoot = math.ceil(config.batch / one_round) * one_round - config.batch
        if overshoot > _MOST_PPO_OVERSHOOT * config.batch:
            changes[keys.FRAGMENT] = "auto"
    return changes
