"""Stable-Baselines3's law: a rollout is so many vector steps, or so many episodes."""

from __future__ import annotations

import math
import shlex
from dataclasses import dataclass
from typing import Literal

from envprobe.frameworks.sb3.facts import Sb3Facts
from envprobe.frameworks.slots import CallCounter, Slots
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
from envprobe.model.trace import Counts, SettingValue, Trainer
from envprobe.model.words import plural

# The keys that start with one of these can change the counts in ways that the law does not model.
_UNMODELLED = (
    "total_timesteps",
    "reset_num_timesteps",
    "eval_freq",
    "device",
    "monitor_wrapper",  # `evaluate_policy` takes its episodes from the Monitor
    # These replace the policy's actions with random ones, or add to them.
    "learning_starts",
    "exploration_",
    "action_noise",
    "use_sde",
    "sde_sample_freq",
)
# These change neither what a policy plays nor what it learns.
_BOOKKEEPING = ("verbose", "tensorboard_log", "stats_window_size")


@dataclass(frozen=True)
class _RolloutSize:
    """How much each env contributes to a rollout, and the key that says so."""

    key: Literal["n_steps", "train_freq"]
    count: int
    unit: Literal["step", "episode"]


def law_for(trainer: Trainer) -> Law | None:
    """The law of a model that has one of SB3's keys for the size of a rollout."""
    facts = read_facts(Sb3Facts, trainer)
    if facts is None or not facts.has_law:
        return None
    if facts.base == "ARS":
        return ArsLaw(trainer, facts)
    has_rollouts = "n_steps" in trainer.settings or "train_freq" in trainer.settings
    return RolloutLaw(trainer, facts) if has_rollouts else None


class Sb3Law(Law):
    """What the laws of all of SB3's algorithms have in common."""

    def __init__(self, trainer: Trainer, facts: Sb3Facts) -> None:
        super().__init__(trainer)
        self._facts = facts
        self.base_algorithm = facts.base

    def can_change(self, key: str) -> bool:
        if key == "n_envs" or key.startswith("env_config"):
            return key.partition(".")[0] in self._facts.changeable
        return True

    def paste_line(self, changes: Values) -> str:
        if self._facts.is_from_zoo:
            pairs = (f"{key}:{value}".replace(" ", "") for key, value in changes.items())
            return shlex.join(["--hyperparams", *pairs])
        env = f"make_vec_env(..., n_envs={changes['n_envs']})" if "n_envs" in changes else "env"
        keywords = [_keyword(key, value) for key, value in changes.items() if key != "n_envs"]
        return f"{self.name}({', '.join(['policy', env, *keywords])})"

    def may_be_inert(self, key: str) -> bool:
        if self._facts.own_sampling or key in self._facts.own_keys:
            return False
        return not key.startswith(_UNMODELLED) and super().may_be_inert(key)

    def may_change_actions(self, key: str) -> bool:
        return key not in _BOOKKEEPING

    def may_change_evaluation(self, key: str) -> bool:
        return key == "n_envs"  # a callback's eval_freq counts vector steps


class RolloutLaw(Sb3Law):
    """An iteration is one rollout, and the update after it."""

    def predict(self, values: Values, episodes: Episodes, iterations: int) -> Prediction:
        size = _rollout_size(values)
        envs = values["n_envs"]
        if size.unit == "episode" and envs > 1:
            raise Unpredictable("SB3 counts train_freq in episodes only with one env")
        is_ppo = size.key == "n_steps" and "batch_size" in values
        if is_ppo and size.count * envs < 2:
            raise Unpredictable("PPO needs at least 2 steps in a rollout")
        rows = _simulate(size, envs, episodes, iterations)
        steps = rows[0].steps
        amount = plural(size.count, size.unit)
        from_each = f" from each of {envs} envs" if envs > 1 else ""
        prediction = Prediction(
            rows,
            [
                Term(size.key, f"{size.unit}s from each env in a rollout"),
                Term("n_envs", "each vector step goes to every env", neutral=1),
            ],
            because=f"{self.name} collects {amount}{from_each} for each update",
            arithmetic=f"{amount} x {plural(envs, 'env')} = {plural(steps, 'step')}",
        )
        if size.key == "train_freq":
            prediction.first_update = (values.get("learning_starts") or 0) // steps + 1
        total = values.get("total_timesteps")
        if total and size.unit == "step" and total % steps != 0:
            rollouts = math.ceil(total / steps)
            prediction.remarks.append(
                f"total_timesteps={total} is rounded up to whole rollouts: "
                f"{rollouts} x {steps} = {rollouts * steps} steps."
            )
        return prediction

    def evaluation_schedule(self) -> EvaluationSchedule | None:
        values, first_step = self.values, self._facts.steps_to_evaluation
        if first_step is None and self._facts.evaluates_afterwards:
            last = self.iterations_until_done()
            return EvaluationSchedule(None, "after training", last + 1) if last else None
        frequency, envs, size = values.get("eval_freq", 0), values["n_envs"], _rollout_size(values)
        if first_step is None or not all(
            isinstance(each, int) and each > 0 for each in (frequency, envs, size.count)
        ):
            return None
        when = f"every {plural(frequency * envs, 'step')}"
        if envs > 1:
            when += f" (eval_freq counts vector steps: {frequency} x {envs} envs)"
        if size.unit == "episode":
            return EvaluationSchedule("eval_freq", when, first_iteration=None)
        schedule = EvaluationSchedule("eval_freq", when, math.ceil(first_step / size.count))
        schedule.steps_per_iteration = size.count * envs
        if self._facts.has_own_callback:
            schedule.last_iteration = self.iterations_until_done()
        return schedule

    def iterations_until_done(self) -> int | None:
        size, total = _rollout_size(self.values), self.values.get("total_timesteps", 0)
        numbers = (total, size.count, self.values["n_envs"])
        if size.unit == "episode" or not all(
            isinstance(each, (int, float)) and each > 0 for each in numbers
        ):
            return None
        return math.ceil(float(total / (size.count * self.values["n_envs"])))

    def adjustable_keys(self, values: Values) -> list[str]:
        size = _rollout_size(values)
        return [size.key] if size.unit == "episode" else [size.key, "n_envs"]

    def neutral_values(self, values: Values) -> Changes:
        neutral: Changes = {"n_envs": 1}
        if "train_freq" in values:
            neutral["train_freq"] = [1, "episode"]
        return neutral

    def resized(self, value: SettingValue, size: int) -> SettingValue:
        if isinstance(value, list):  # a train_freq
            _count, unit = value
            return [size, unit]
        return super().resized(value, size)


class ArsLaw(Sb3Law):
    """ARS, of sb3_contrib, plays whole episodes with two candidate policies for each direction."""

    def predict(self, values: Values, episodes: Episodes, iterations: int) -> Prediction:
        candidates, episodes_each = 2 * values["n_delta"], values["n_eval_episodes"]
        counter = CallCounter()
        slots = Slots(counter, episodes, values["n_envs"], resets_at_once=True)
        rows = []
        for _ in range(iterations):
            for _ in range(candidates):
                counter.charge(len(slots))
                _play_candidate(slots, episodes_each)
            rows.append(counter.take_counts())
        amount = plural(episodes_each, "episode")
        return Prediction(
            rows,
            [
                Term("n_delta", "directions, each tried with two candidate policies"),
                Term("n_eval_episodes", "episodes for each candidate", neutral=1),
                Term("n_envs", "each vector step goes to every env", neutral=1),
            ],
            because=f"{self.name} plays {amount} with each of {candidates} candidate policies",
            arithmetic=f"{candidates} candidates x {amount}: {plural(rows[0].steps, 'step')}",
        )

    def adjustable_keys(self, values: Values) -> list[str]:
        return ["n_delta", "n_eval_episodes", "n_envs"]

    def neutral_values(self, values: Values) -> Changes:
        return {"n_eval_episodes": 1, "n_envs": 1}

    def waits_on_learning(self, values: Values) -> str | None:
        return "ARS has no update apart from its sampling"


def _play_candidate(slots: Slots, episodes: int) -> None:
    """As `evaluate_policy` does: reset all envs, and step them until each has played its share."""
    slots.reset_all()
    owed = [(episodes + slot) // len(slots) for slot in range(len(slots))]
    while max(owed) > 0:
        slots.advance()
        owed = [
            left - 1 if elapsed == 0 else left
            for left, elapsed in zip(owed, slots.elapsed, strict=True)
        ]


def _rollout_size(values: Values) -> _RolloutSize:
    if "train_freq" not in values:
        return _RolloutSize("n_steps", values["n_steps"], "step")
    frequency = values["train_freq"]
    if isinstance(frequency, (list, tuple)):
        count, unit = frequency
        return _RolloutSize("train_freq", count, unit)
    return _RolloutSize("train_freq", frequency, "step")


def _simulate(size: _RolloutSize, envs: int, episodes: Episodes, iterations: int) -> list[Counts]:
    counter = CallCounter()
    slots = Slots(counter, episodes, envs, resets_at_once=True)
    slots.reset_for_setup()
    rows = []
    for _ in range(iterations):
        if size.unit == "step":
            slots.run_vector_steps(size.count)
        else:
            slots.run_episodes(size.count)
        rows.append(counter.take_counts())
    return rows


def _keyword(key: str, value: SettingValue) -> str:
    """A keyword argument in Python. A trace holds a list where SB3 takes a tuple."""
    if isinstance(value, list):
        value = tuple(value)
    return f"{key}={value}".replace("'", '"')
