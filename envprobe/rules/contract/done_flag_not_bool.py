"""The rule done-flag-not-bool."""

from __future__ import annotations

import numbers
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import numpy as np

from envprobe.rules.rule import Fault, Rule, case
from envprobe.rules.support import contracts, describing, sites

if TYPE_CHECKING:
    from envprobe.child.inspector.facts import CallFacts
    from envprobe.families.support.results import Value
    from envprobe.model.trace import Severity
    from envprobe.recording.calls import Call

_BOOLS = (bool, np.bool_)


class DoneFlagNotBool(Rule):
    """Looks at the types of the two flags of each inspected step."""

    name = "done-flag-not-bool"
    severity = "error"
    title = "terminated or truncated is not a bool"
    detection = "Python and NumPy bools pass. The numbers 0 and 1 are a warning."
    effect = "Masks and `not done` go wrong: an array changes the batch's shape, and ~1 is -2."
    fix = "Return bool(...) for both flags, with .any() or .all() on an array."
    judges_lone_results = True

    def on_call(self, call: Call, facts: CallFacts) -> Iterator[Fault]:
        outcome = call.outcome
        if outcome is None or outcome.tuple_length is None or outcome.has_one_flag:
            return
        if isinstance(outcome.terminated, _BOOLS) and isinstance(outcome.truncated, _BOOLS):
            return
        if contracts.follows_gym(facts.family):
            yield from self._faults_in("terminated", outcome.terminated, call, facts)
            yield from self._faults_in("truncated", outcome.truncated, call, facts)

    def _faults_in(self, name: str, flag: Value, call: Call, facts: CallFacts) -> Iterator[Fault]:
        if isinstance(flag, Mapping) and contracts.allows_values_by_agent(facts.family):
            for agent, own in flag.items():
                if not _is_bool(own):
                    yield from self._faults_in(f"{name}[{agent!r}]", own, call, facts)
        elif not _is_bool(flag):
            fault = self.other_type(name, describing.phrase_for(flag))
            site = sites.of_origin(
                call, lambda each: _types_of_flags(each) == _types_of_flags(call)
            )
            yield fault.at(site, _severity(flag, facts))

    @case
    def other_type(self, flag: str, found: str) -> str:
        return f"{flag} is {found}."


def _types_of_flags(call: Call) -> tuple[type, type] | None:
    outcome = call.outcome
    return None if outcome is None else (type(outcome.terminated), type(outcome.truncated))


def _is_scalar(flag: Value) -> bool:
    return isinstance(flag, numbers.Real) or getattr(flag, "shape", None) == ()


def _is_bool(flag: Value) -> bool:
    """True also for a tensor that holds one bool and has no dimensions."""
    if isinstance(flag, _BOOLS):
        return True
    return _is_scalar(flag) and str(getattr(flag, "dtype", "")).endswith("bool")


def _severity(flag: Value, facts: CallFacts) -> Severity:
    # A plain class may have a flag for each agent, which the user's own loop expects.
    if contracts.promises_nothing(facts.family) and not facts.is_probe:
        return "note"
    is_zero_or_one = _is_scalar(flag) and flag in (0, 1)
    return "warning" if is_zero_or_one else "error"
