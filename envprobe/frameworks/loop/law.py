"""The law of a hand-written loop, as inferred from the code around its step and its update."""

from __future__ import annotations

import math
from collections.abc import Iterator

from envprobe.frameworks.loop import facts
from envprobe.frameworks.loop.facts import LoopCounter, LoopFacts, LoopShape, Operand
from envprobe.frameworks.slots import CallCounter, Slots, vector_arithmetic
from envprobe.model.law import Changes, Episodes, Law, Prediction, Term, Values
from envprobe.model.trace import Trainer
from envprobe.model.words import plural

_LARGEST_SIZE = 2**63


def law_for(trainer: Trainer) -> Law | None:
    """The loop's law, or None if its shape is unknown or implausible."""
    found = facts.from_saved(trainer.facts)
    if found is None or found.shape is None:
        return None
    envs: object = found.shape.envs_key or found.envs
    if isinstance(envs, str):
        envs = trainer.values.get(envs)
    # A stranger's trace may hold text or a negative number, on which the law would never finish.
    if not (isinstance(envs, (int, float)) and 0 <= envs < _LARGEST_SIZE):
        return None
    return LoopLaw(trainer, found, found.shape)


class LoopLaw(Law):
    """An iteration is as many passes of the outer loop as it takes to reach the update."""

    inferred = True

    def __init__(self, trainer: Trainer, found: LoopFacts, shape: LoopShape) -> None:
        super().__init__(trainer)
        self._facts = found
        self._shape = shape

    def predict(self, values: Values, episodes: Episodes, iterations: int) -> Prediction:
        shape = self._shape
        counts_steps = shape.unit == "step"
        envs = _value_of(shape.envs_key or self._facts.envs, values)
        calls = CallCounter()
        # A loop over episodes resets as each one starts, not as the one before it ends.
        resets_at_once = counts_steps and not self._facts.lazy_reset
        slots = Slots(calls, episodes, envs, resets_at_once)
        slots.reset_for_setup()
        size_of_pass = math.prod(_value_of(factor, values) for factor in shape.factors)
        passes = self._passes_per_update(values, calls)
        sizes = [next(passes) * size_of_pass for _ in range(iterations)]
        rows = []
        for size in sizes:
            if counts_steps:
                slots.run_vector_steps(size)
            else:
                slots.run_episodes(size)
            rows.append(calls.take_counts())
        if counts_steps:
            doing = f"steps {plural(envs, 'env')} {plural(sizes[0], 'time')}"
            arithmetic = vector_arithmetic(envs, sizes[0], rows[0])
        else:
            doing = f"plays {plural(sizes[0], 'episode')}"
            arithmetic = f"{plural(sizes[0], 'episode')}: {plural(rows[0].steps, 'step')}"
        return Prediction(rows, self._terms(), f"your loop {doing} before it updates", arithmetic)

    def adjustable_keys(self, values: Values) -> list[str]:
        return [term.key for term in self._terms() if self.can_change(term.key)]

    def neutral_values(self, values: Values) -> Changes:
        return {term.key: term.neutral for term in self._terms() if self.can_change(term.key)}

    def can_change(self, key: str) -> bool:
        return key in self._facts.changeable

    def paste_line(self, changes: Values) -> str:
        return " ".join(f"{self._flag_of(key)} {value}" for key, value in changes.items())

    def may_be_inert(self, key: str) -> bool:
        return False

    def is_same_law(self, other: Law) -> bool:
        return isinstance(other, LoopLaw) and other._shape == self._shape

    def _passes_per_update(self, values: Values, calls: CallCounter) -> Iterator[int]:
        """For each update in turn, the passes of the outer loop that lead up to it."""
        shape = self._shape
        counter, stride = shape.counter or LoopCounter(first=0, stride=0)
        least = counter
        if shape.after is not None:
            least = _value_of(shape.after.limit, values) + shape.after.margin
        every = _value_of(shape.every or 1, values)
        while True:
            passes = 1
            while counter < least or counter % every != 0:
                calls.charge()
                counter += stride
                passes += 1
            counter += stride
            yield passes

    def _terms(self) -> list[Term]:
        """One for each operand that is a setting, and not a number in the code."""
        shape = self._shape
        terms = []
        if shape.after is not None and isinstance(shape.after.limit, str):
            terms.append(Term(shape.after.limit, "no update comes before it", neutral=0))
        for factor in shape.factors:
            if isinstance(factor, str):
                terms.append(Term(factor, "bounds the loop around the env's step", neutral=1))
        if isinstance(shape.every, str):
            terms.append(Term(shape.every, "passes between updates", neutral=1, always=True))
        if isinstance(shape.envs_key, str):
            terms.append(Term(shape.envs_key, "each vector step goes to every env", neutral=1))
        return terms

    def _flag_of(self, key: str) -> str:
        return self._facts.flags.get(key) or "--" + key.replace("_", "-")


def _value_of(operand: Operand, values: Values) -> int:
    return int(values[operand] if isinstance(operand, str) else operand)
