"""Calls a law safely, with the traced settings or with changed ones."""

from __future__ import annotations

from envprobe.model.law import Changes, Episodes, Law, Prediction, Unpredictable, Values
from envprobe.model.trace import SettingValue

# Settings may be of any type: they come from the user's script, or from a stranger's trace.
_ERRORS_FROM_ODD_SETTINGS = (TypeError, ValueError, LookupError, ArithmeticError, AttributeError)


class OddSetting(Unpredictable):
    """The law failed on a setting's value. The message is that of the error."""


def predict(law: Law, values: Values, episodes: Episodes, iterations: int) -> Prediction:
    """The law's prediction. Whatever the values are, it raises only Unpredictable."""
    try:
        return law.predict(values, episodes, iterations)
    except _ERRORS_FROM_ODD_SETTINGS as error:
        raise OddSetting(str(error)) from None


def predict_with(
    law: Law, changes: Values, episodes: Episodes, iterations: int
) -> Prediction | None:
    """The prediction for the traced settings with these changes, if the law has one."""
    try:
        return predict(law, {**law.values, **changes}, episodes, iterations)
    except Unpredictable:
        return None


def with_required_overrides(law: Law, changes: Values) -> Changes:
    """The changes, and the further ones without which the trainer would refuse them."""
    return {**changes, **law.required_overrides({**law.values, **changes})}


class WatchedValues(dict[str, SettingValue]):
    """Settings that add each key to `keys_read` as a law reads it."""

    def __init__(self, values: Values, keys_read: set[str]) -> None:
        super().__init__(values)
        self.keys_read = keys_read

    def __getitem__(self, key: str) -> SettingValue:
        self.keys_read.add(key)
        return super().__getitem__(key)

    def get(self, key: str, default: SettingValue = None) -> SettingValue:
        self.keys_read.add(key)
        return super().get(key, default)
