"""Keeps observations that were already returned, to see what later calls do to them."""

from __future__ import annotations

from collections.abc import Hashable

from envprobe.child.inspector.facts import CallFacts
from envprobe.families.support.results import Value
from envprobe.rules.support import contents

# One older observation is kept for so many calls, for envs that rotate their buffers.
_CALLS_PER_OLDER_OBSERVATION = 300


class EarlierObservations:
    """The latest observation of one instance, and one older."""

    def __init__(self) -> None:
        self._kept: list[Value] = []
        self._contents_before_call: list[Hashable] = []
        self._calls = 0
        self._was_overwritten = False

    def before_call(self) -> None:
        """Copy their contents now, since a change that the trainer made before is not the env's."""
        self._contents_before_call = [contents.freeze(each) for each in self._kept]

    def after_call(self, facts: CallFacts, is_reset_after_steps: bool) -> None:
        """Fill in the facts on earlier observations, and keep this call's."""
        if self._was_overwritten:
            return
        for earlier, before in zip(self._kept, self._contents_before_call, strict=True):
            if contents.freeze(earlier) != before:
                facts.overwritten_observation = earlier
                self._was_overwritten = True
                self._kept.clear()
                return
        if is_reset_after_steps and self._kept:
            last = self._contents_before_call[-1]
            facts.repeats_last_observation = contents.freeze(facts.observation) == last
        if self._calls % _CALLS_PER_OLDER_OBSERVATION == 0:
            self._kept = [facts.observation]
        else:
            self._kept = [self._kept[0], facts.observation]
        self._calls += 1
