"""--expect: a field of an iteration, a comparison and a number. It is parsed, never evaluated."""

from __future__ import annotations

import operator
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from envprobe.model.errors import EnvprobeError, did_you_mean
from envprobe.model.trace import COUNT_NAMES, LOGGED_LENGTH, LOGGED_RETURN

if TYPE_CHECKING:
    from envprobe.model.summary import IterationSummary

_STATISTIC_FIELDS = tuple(
    f"{spread}.{name}"
    for spread in ("episode_lengths", "episode_returns", "agent_returns")
    for name in ("min", "mean", "max")
)
FIELDS = (
    *COUNT_NAMES,
    "predicted_steps",
    *_STATISTIC_FIELDS,
    *(f"ended_by.{name}" for name in ("terminated", "truncated", "both")),
    *(f"{part}.{name}" for part in ("evaluation", "underlying") for name in COUNT_NAMES),
    *(f"reported.{name}" for name in ("steps", "episodes", LOGGED_RETURN, LOGGED_LENGTH)),
)
_MEASURED_FIELDS = {name for name in FIELDS if not name.startswith(("predicted", "reported"))}
_COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<=": operator.le,
    ">=": operator.ge,
    "<": operator.lt,
    ">": operator.gt,
}
_NUMBER = r"[-+]?(?:\d+(?:_\d+)*(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?"
_FORM = rf"([a-z_.]+) ?([=!<>]{{1,2}}) ?({_NUMBER})"
_LONGEST_TEXT = 100
_LARGEST_NUMBER = 1e15


@dataclass(frozen=True)
class Expectation:
    """A condition on one number of an iteration, such as `resets == 1`."""

    field: str
    comparison: str
    number: float

    def __str__(self) -> str:
        return f"{self.field} {self.comparison} {self.number:.15g}"

    def value_in(self, iteration: IterationSummary) -> float | None:
        """The iteration's value of the field, or None if it has none."""
        value: object = iteration
        for name in self.field.split("."):
            value = value.get(name) if isinstance(value, dict) else getattr(value, name, None)
        return value if isinstance(value, (int, float)) else None

    def get_mean_value(self, row: IterationSummary) -> float | None:
        """Return a value within the range of the field over the iterations that `row` merges.

        If that value does not meet the condition, some iteration does not. Return None if `row`
        has no such value, or if the comparison is `!=`, for which that does not follow.
        """
        value = self.value_in(row)
        if value is None or self.comparison == "!=" or self.field not in _MEASURED_FIELDS:
            return None
        return value if self.field in _STATISTIC_FIELDS else value / row.merged

    def holds(self, value: float | None) -> bool:
        """True if there is a value, and it meets the condition."""
        return value is not None and bool(_COMPARISONS[self.comparison](value, self.number))


def parse(text: str, where: str = "--expect") -> Expectation:
    """Read an expectation, or raise an error that starts with `where`, the place that gave it."""
    shown = f"{where} {text[:_LONGEST_TEXT]!r}"
    match = None
    if len(text) <= _LONGEST_TEXT:
        match = re.fullmatch(_FORM, " ".join(text.lower().split()), re.ASCII)
    if match is None:
        raise EnvprobeError(
            f"{shown} is not a field, a comparison and a number. Write it as 'resets == 1', in "
            "quotes, and give one for each condition."
        )
    field, comparison, number = match.groups()
    if field not in FIELDS:
        hint = did_you_mean(field, FIELDS) or f" Use one of {', '.join(FIELDS)}."
        raise EnvprobeError(f"{shown}: an iteration has no number {field}.{hint}")
    if comparison not in _COMPARISONS:
        raise EnvprobeError(
            f"{shown}: {comparison} is not a comparison. Use one of {' '.join(_COMPARISONS)}."
        )
    if abs(float(number)) > _LARGEST_NUMBER:
        raise EnvprobeError(f"{shown}: the number is too large. Give a smaller one.")
    return Expectation(field, comparison, float(number))
