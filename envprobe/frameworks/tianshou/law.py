"""Tianshou's law: an iteration is one `collect`, of so many steps or so many episodes."""

from __future__ import annotations

import math

from envprobe.frameworks.slots import vector_arithmetic
from envprobe.frameworks.tianshou import sampling
from envprobe.frameworks.tianshou.facts import (
    COLLECT_SIZES,
    ENVS,
    EPOCH_STEPS,
    TEST_ENVS,
    TEST_EPISODES,
    TRAINER_SIZES,
    UPDATES_PER_STEP,
    TianshouFacts,
)
from envprobe.frameworks.tianshou.sampling import CollectSize, SimulatedCollector
from envprobe.model.law import (
    Changes,
    Episodes,
    Law,
    Prediction,
    Term,
    Unpredictable,
    Values,
    read_facts,
)
from envprobe.model.trace import Counts, Trainer
from envprobe.model.words import plural

# These end the run, add calls before it, or replace the policy's actions.
_NEVER_INERT = (
    *("max_epochs", "resume_from_log", "test_in_training"),
    *("start_timesteps", "start_timesteps_random", "random"),
)
_BOOKKEEPING = ("verbose", "show_progress")
_TEST_KEYS = (EPOCH_STEPS, TEST_EPISODES, TEST_ENVS)
_CONFIG_PREFIXES = {"on_policy": "OnPolicy", "off_policy": "OffPolicy", "offline": "Offline"}


def law_for(trainer: Trainer) -> Law | None:
    """The law of one of Tianshou's trainers or of a bare collector, unless it is asynchronous."""
    facts = read_facts(TianshouFacts, trainer)
    if facts is None:
        return None
    return OfflineLaw(trainer, facts) if facts.loop == "offline" else CollectLaw(trainer, facts)


class TianshouLaw(Law):
    """What all of Tianshou's loops have in common: their keys, and the test after each epoch."""

    def __init__(self, trainer: Trainer, facts: TianshouFacts) -> None:
        super().__init__(trainer)
        self._facts = facts

    def paste_line(self, changes: Values) -> str:
        elsewhere = () if self._facts.is_high_level else (ENVS, TEST_ENVS)
        own = {key: changes[key] for key in changes if key not in elsewhere}
        calls = []
        if own:
            keywords = ", ".join(f"{key}={value}" for key, value in own.items())
            calls.append(f"{self._callable_name()}({keywords})")
        calls += [f"{key}={changes[key]}" for key in changes if key not in own]
        return "; ".join(calls)

    def can_change(self, key: str) -> bool:
        if key == ENVS and any(self._facts.head_start):
            return False  # the warm-up would leave the envs elsewhere
        return key in self._facts.changeable or key not in (ENVS, TEST_ENVS)

    def may_be_inert(self, key: str) -> bool:
        if self._facts.own_sampling or key in _NEVER_INERT:
            return False
        # One that leaves the traced iterations as they are can still change later ones.
        return key not in (*TRAINER_SIZES, *COLLECT_SIZES, ENVS) and super().may_be_inert(key)

    def may_change_actions(self, key: str) -> bool:
        return key not in (*_BOOKKEEPING, *_TEST_KEYS)

    def may_change_evaluation(self, key: str) -> bool:
        return key in _TEST_KEYS

    def is_same_law(self, other: Law) -> bool:
        if not isinstance(other, TianshouLaw) or type(other) is not type(self):
            return False
        return (other._facts.loop == "collector") == (self._facts.loop == "collector")

    def _callable_name(self) -> str:
        if self._facts.loop == "collector":
            return "collect"
        suffix = "TrainingConfig" if self._facts.is_high_level else "TrainerParams"
        return _CONFIG_PREFIXES[self._facts.loop] + suffix

    def _add_tests(
        self, prediction: Prediction, values: Values, episodes: Episodes, progress: list[int]
    ) -> None:
        """`progress` is what each iteration adds to its epoch."""
        if not self._facts.has_tests:
            return
        size = CollectSize(TEST_EPISODES, values[TEST_EPISODES], "episode")
        collector = SimulatedCollector(episodes, values[TEST_ENVS], evaluation=True)
        rows, in_epoch = [], 0
        try:
            for amount in progress:
                in_epoch += amount
                if in_epoch >= values[EPOCH_STEPS]:
                    in_epoch = 0
                    collector.reset()
                    collector.collect(size)
                rows.append(collector.take_counts())
        except Unpredictable:  # the training counts still hold
            return
        prediction.evaluation = rows
        unit = "updates" if self.samples_no_env() else "steps"
        prediction.terms += [
            Term(EPOCH_STEPS, f"{unit} from one test to the next, at least", evaluation=True),
            Term(TEST_EPISODES, "episodes in each test", evaluation=True),
        ]
        if values.get("test_in_training"):
            prediction.remarks.append(
                "test_in_training adds a test whenever a collect's returns satisfy stop_fn."
            )


class CollectLaw(TianshouLaw):
    """An iteration is one `collect`, and the update after it."""

    def __init__(self, trainer: Trainer, facts: TianshouFacts) -> None:
        super().__init__(trainer, facts)
        self._size_keys = COLLECT_SIZES if facts.loop == "collector" else TRAINER_SIZES

    def predict(self, values: Values, episodes: Episodes, iterations: int) -> Prediction:
        size, envs = self._size(values), values[ENVS]
        rows = self._simulate(values, size, episodes, iterations)
        if size.unit == "episode" and any(_has_no_update(values, row.steps) for row in rows):
            raise Unpredictable(f"{UPDATES_PER_STEP} leaves no update for so few steps")
        if size.unit == "step":
            arithmetic = vector_arithmetic(envs, rows[0].steps // envs, rows[0])
            on_envs = "the steps are rounded up to whole vector steps"
        else:
            arithmetic = f"{plural(size.count, 'episode')}: {plural(rows[0].steps, 'step')}"
            on_envs = "every env is reset again after a collect of episodes"
        terms = [
            Term(size.key, f"{size.unit}s in a collect, from all envs together"),
            Term(ENVS, on_envs, neutral=1),
        ]
        if self._facts.loop == "collector":
            terms.append(Term("reset_before_collect", "it resets every env first", neutral=False))
        prediction = Prediction(rows, terms, self._because(size, envs, rows[0]), arithmetic)
        self._add_tests(prediction, values, episodes, [row.steps for row in rows])
        self._add_remark_on_buffer(prediction, values)
        return prediction

    def adjustable_keys(self, values: Values) -> list[str]:
        return [self._size(values).key, ENVS]

    def neutral_values(self, values: Values) -> Changes:
        if self._facts.is_high_level:  # it does not pass a number of episodes on to the trainer
            return {ENVS: 1}
        return {ENVS: 1, self._size_keys.episodes: 1}

    def required_overrides(self, values: Values) -> Changes:
        size = self._size(values)
        (other,) = (key for key in self._size_keys if key != size.key)
        changes: Changes = {} if values[other] is None else {other: None}
        if size.unit == "step":
            steps = math.ceil(size.count / values[ENVS]) * values[ENVS]
            if _has_no_update(values, steps):
                changes[UPDATES_PER_STEP] = round(1 / steps, 6)
        return changes

    def _size(self, values: Values) -> CollectSize:
        """If both keys have a value, the one that the traced run left out replaces the other."""
        steps_key, episodes_key = self._size_keys
        steps, episodes = values[steps_key], values[episodes_key]
        if episodes is not None and (steps is None or self.values[episodes_key] is None):
            return CollectSize(episodes_key, episodes, "episode")
        if steps is None:
            raise Unpredictable(f"Tianshou needs one of {steps_key} and {episodes_key}")
        return CollectSize(steps_key, steps, "step")

    def _simulate(
        self, values: Values, size: CollectSize, episodes: Episodes, iterations: int
    ) -> list[Counts]:
        resets_first = values.get("reset_before_collect")
        if not resets_first:
            episodes = sampling.with_head_start(episodes, self._facts.head_start)
        collector = SimulatedCollector(episodes, values[ENVS])
        if not resets_first:
            collector.reset()
            collector.take_counts()  # those resets are setup
        rows = []
        for _ in range(iterations):
            if resets_first:
                collector.reset()
            collector.collect(size)
            rows.append(collector.take_counts())
        return rows

    def _because(self, size: CollectSize, envs: int, first: Counts) -> str:
        is_bare = self._facts.loop == "collector"
        amount = plural(size.count, size.unit)
        text = f"each collect() asks for {amount}"
        if not is_bare:
            text = f"{self.name} collects {amount} for each update"
        if size.unit == "episode":
            return f"{text}, then resets {'its env' if envs == 1 else f'all {envs} envs'} again"
        if first.steps > size.count:
            return f"{text}, which {envs} envs round up to {first.steps}"
        return text

    def _add_remark_on_buffer(self, prediction: Prediction, values: Values) -> None:
        room, steps = self._facts.buffer_size, prediction.iterations[0].steps
        if self._facts.loop == "on_policy" and room is not None and steps > room:
            prediction.remarks.append(
                f"The training buffer holds {plural(room, 'step')}, so at least {steps - room} "
                f"of the {steps} in a collect are overwritten before the update."
            )


class OfflineLaw(TianshouLaw):
    """An iteration is one update from recorded data. Only the tests call an env."""

    def predict(self, values: Values, episodes: Episodes, iterations: int) -> Prediction:
        prediction = Prediction(
            [Counts() for _ in range(iterations)],
            terms=[],
            because=f"{self.name} learns from recorded data, and samples no env",
            arithmetic="0 collects = 0 steps",
        )
        self._add_tests(prediction, values, episodes, [1] * iterations)
        return prediction

    def adjustable_keys(self, values: Values) -> list[str]:
        return []

    def samples_no_env(self) -> bool:
        return True


def _has_no_update(values: Values, steps: int) -> bool:
    """True if an off-policy trainer would refuse a collect of so few steps."""
    return UPDATES_PER_STEP in values and round(values[UPDATES_PER_STEP] * steps) == 0
