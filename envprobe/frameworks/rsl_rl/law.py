"""rsl-rl's law: every iteration steps all envs `num_steps_per_env` times, under any algorithm."""

from __future__ import annotations

from envprobe.frameworks.rsl_rl.facts import (
    BOOKKEEPING_KEYS,
    MINI_BATCHES,
    RANDOM_START,
    STEPS,
    TABLES,
    RslFacts,
)
from envprobe.frameworks.slots import CallCounter, Slots, vector_arithmetic
from envprobe.model.law import Changes, Episodes, Law, Prediction, Term, Values, read_facts
from envprobe.model.trace import Trainer
from envprobe.model.words import plural

# A key with one of these in its name scales or replaces the policy's actions.
_WORDS_OF_ACTION_KEYS = ("distribution", "exploration", "noise", "warmup")

_RANDOM_START_REMARK = (
    f"{RANDOM_START}=True starts each env's episode counter at a random value. An env that times "
    "out by that counter has a shorter first episode, so the resets differ between runs."
)


def law_for(trainer: Trainer) -> Law | None:
    """The law of a runner whose iterations and sizes the hooks could see."""
    facts = read_facts(RslFacts, trainer)
    return RslLaw(trainer, facts) if facts else None


class RslLaw(Law):
    """The loop of OnPolicyRunner.learn, which the other runners inherit."""

    def __init__(self, trainer: Trainer, facts: RslFacts) -> None:
        super().__init__(trainer)
        self._facts = facts

    def predict(self, values: Values, episodes: Episodes, iterations: int) -> Prediction:
        steps, envs = values[STEPS], values["num_envs"]
        counter = CallCounter()
        slots = Slots(counter, episodes, envs, resets_at_once=not self._facts.lazy_reset)
        slots.reset_for_setup()
        rows = []
        for _ in range(iterations):
            slots.run_vector_steps(steps)
            rows.append(counter.take_counts())
        terms = [
            Term(STEPS, "vector steps between updates", neutral=1),
            Term("num_envs", "each vector step goes to every env", neutral=1),
        ]
        return Prediction(
            rows,
            terms,
            f"{self.name} steps {plural(envs, 'env')} {plural(steps, 'time')} in each iteration",
            vector_arithmetic(envs, steps, rows[0]),
            remarks=[_RANDOM_START_REMARK] if self.values.get(RANDOM_START) else [],
        )

    def adjustable_keys(self, values: Values) -> list[str]:
        return [STEPS, "num_envs"]

    def neutral_values(self, values: Values) -> Changes:
        return {"num_envs": 1}

    def required_overrides(self, values: Values) -> Changes:
        most = values["num_envs"] * (1 if self._facts.is_recurrent else values[STEPS])
        mini_batches = values.get(MINI_BATCHES)
        return {MINI_BATCHES: most} if isinstance(mini_batches, int) and mini_batches > most else {}

    def paste_line(self, changes: Values) -> str:
        parts = []
        for key, value in changes.items():
            *tables, name = key.split(".")
            if key == "num_envs":
                parts.append(f"{self._facts.num_envs_flag or '--num_envs'} {value}")
            else:
                table = "train_cfg" + "".join(f'["{each}"]' for each in tables)
                parts.append(f"{table}.update({name}={value})")
        return "; ".join(parts)

    def can_change(self, key: str) -> bool:
        return key != "num_envs" or self._facts.num_envs_flag is not None

    def may_be_inert(self, key: str) -> bool:
        # rsl-rl reads no other key, but the script may: to size its env, for example.
        is_read = key.partition(".")[0] in (*TABLES, *BOOKKEEPING_KEYS)
        return is_read and not any(word in key for word in _WORDS_OF_ACTION_KEYS)

    def may_change_actions(self, key: str) -> bool:
        return key.partition(".")[0] not in BOOKKEEPING_KEYS

    def is_same_law(self, other: Law) -> bool:
        return isinstance(other, RslLaw) and other._facts.lazy_reset == self._facts.lazy_reset
