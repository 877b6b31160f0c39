"""Turns a fault into the plain data that leaves the user's process, and that data into words."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import typing
from typing import TYPE_CHECKING

from envprobe.model.decode import decode
from envprobe.model.trace import Evidence, Severity
from envprobe.rules.rule import Fault

if TYPE_CHECKING:
    from envprobe.rules.rule import Rule, Wording

_LARGEST_EXACT_NUMBER = 2**53  # in a JSON reader that has only floats


def from_fault(fault: Fault) -> Evidence:
    """The fault as JSON data, with no message."""
    details: dict[str, object] = {
        "case": fault.case,
        "data": {name: _as_json(value) for name, value in fault.data.items()},
        "severity": fault.severity,
    }
    if fault.sampled_in is not None:
        details["sampled_in"] = fault.sampled_in
    if fault.step is not None or fault.sampled_in is not None:
        details |= {"episode": fault.episode, "step": fault.step}
    return Evidence(fault.rule.name, fault.instance, details, *fault.site)


def message_of(evidence: Evidence, rule: Rule) -> str | None:
    """The rule's words for the evidence, or else the message that was saved with it.

    The details may come from another version of envprobe, or from a stranger's trace.
    """
    case, saved = evidence.details.get("case"), evidence.details.get("message")
    if isinstance(case, str):
        with contextlib.suppress(ValueError, LookupError):
            return _to_fault(evidence, rule, case).message
    if isinstance(saved, str):
        return saved
    # Masking may have changed the data's form. The finding must not be lost with it.
    return f"{rule.title}." if isinstance(case, str) else None


def severity_of(evidence: Evidence, rule: Rule) -> Severity:
    """The severity that the evidence gives, or else its rule's."""
    known: tuple[Severity, ...] = typing.get_args(Severity)
    given = evidence.details.get("severity")
    return next((severity for severity in known if severity == given), rule.severity)


def position_of(evidence: Evidence) -> tuple[int | None, int | None]:
    """The episode and the step at which the evidence was seen, each None if it is not given."""
    return _count(evidence.details.get("episode")), _count(evidence.details.get("step"))


def _as_json(value: object) -> object:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    return value


def _to_fault(evidence: Evidence, rule: Rule, case: str) -> Fault:
    """Raises LookupError for an unknown case, and ValueError for data that does not fit it."""
    wording = rule.wording_of(case)
    if wording is None:
        raise LookupError(case)
    data: object = decode(_parameters_of(wording), evidence.details.get("data"))
    episode, step = position_of(evidence)
    sampled_in = _count(evidence.details.get("sampled_in"))
    fault = Fault(rule, case, vars(data), severity_of(evidence, rule), sampled_in=sampled_in)
    return fault if episode is None else fault.during(evidence.instance, episode, step)


@functools.cache
def _parameters_of(wording: Wording) -> type:
    """A dataclass with the case's parameters as its fields, by which `decode` checks the data."""
    types = typing.get_type_hints(wording)
    del types["return"]
    return dataclasses.make_dataclass(wording.__name__, types.items())


def _count(value: object) -> int | None:
    return value if type(value) is int and 0 <= value < _LARGEST_EXACT_NUMBER else None
