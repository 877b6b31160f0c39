"""Keeps the arrays of the latest `info`, to see whether the next call overwrites one."""

from __future__ import annotations

import itertools
from collections.abc import Hashable

import numpy as np

from envprobe.child.inspector.facts import CallFacts, InfoArray
from envprobe.families.support.results import Value
from envprobe.rules.support import contents

_MOST_ARRAYS = 16
_MOST_NUMBERS_LOOKED_AT = 200  # arrays and single ones
_LARGEST_BYTES = 2**20


class EarlierInfo:
    """For one instance, until one array has been overwritten."""

    def __init__(self) -> None:
        self._kept: list[InfoArray] = []
        self._contents_before_call: list[Hashable] = []
        self._was_overwritten = False

    def before_call(self) -> None:
        """Copy their contents now, since a change that the trainer made before is not the env's."""
        self._contents_before_call = [contents.freeze(each.array) for each in self._kept]

    def after_call(self, info: Value, facts: CallFacts) -> None:
        """Fill in `overwritten_info`, and keep this call's arrays."""
        for earlier, before in zip(self._kept, self._contents_before_call, strict=False):
            if contents.freeze(earlier.array) != before:
                facts.overwritten_info, self._was_overwritten = earlier, True
                break
        self._kept = [] if self._was_overwritten or not info else _arrays_in(info)


def _arrays_in(info: Value) -> list[InfoArray]:
    found = itertools.islice(contents.leaves_in(info, "info"), _MOST_NUMBERS_LOOKED_AT)
    arrays = [
        InfoArray(path, value)
        for path, value in found
        if isinstance(value, np.ndarray) and value.nbytes <= _LARGEST_BYTES
    ]
    return arrays[:_MOST_ARRAYS]
