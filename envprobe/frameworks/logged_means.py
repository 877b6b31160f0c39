"""The means that a trainer has logged about its episodes, in the form that an iteration reports."""

from __future__ import annotations

import math
from collections.abc import Iterable

from envprobe.model.trace import LOGGED_LENGTH, LOGGED_RETURN
from envprobe.recording.log_entries import as_number


def of(returns: Iterable[object], lengths: Iterable[object]) -> dict[str, float]:
    """The mean of each. One that has no values, or is no number, is left out."""
    means = {LOGGED_RETURN: _mean(returns), LOGGED_LENGTH: _mean(lengths)}
    return {key: mean for key, mean in means.items() if math.isfinite(mean)}


def _mean(values: Iterable[object]) -> float:
    numbers = [as_number(value) for value in values]
    known = [number for number in numbers if number is not None]
    return sum(known) / len(known) if known and len(known) == len(numbers) else math.nan
