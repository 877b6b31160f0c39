"""Tells how a result departs from the form that its family's contract asks for."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, NamedTuple

from envprobe.model import flags
from envprobe.rules.support import contracts, space_kinds

if TYPE_CHECKING:
    from envprobe.families.family import Family
    from envprobe.recording.calls import Call

STEP_VALUES = 5
_STEP_VALUES_WITHOUT_INFO = 3


class FormProblem(NamedTuple):
    """What is wrong with the form of a result."""

    kind: Literal[
        "reset_returned_none",
        "reset_without_info",
        "reset_info_not_dict",
        "step_not_a_tuple",  # or an empty one
        "step_of_wrong_length",
        "step_unreadable",  # though it has five values
    ]
    info: object = None  # for "reset_info_not_dict"
    length: int = 0  # for "step_of_wrong_length"

    @property
    def hides_values(self) -> bool:
        """True if it is not certain which value is the observation, and which the reward."""
        return self.kind != "reset_without_info"


def problem_in(call: Call, family: Family) -> FormProblem | None:
    """The problem with the form of what a call returned, if there is one."""
    if call.kind == flags.STEP:
        return _problem_in_step(call, family)
    if contracts.follows_gym(family) and call.start.info is None:
        return _problem_in_reset(call, family)
    return None


def _problem_in_step(call: Call, family: Family) -> FormProblem | None:
    if call.outcome is None:
        return _why_unreadable(call.result)
    lacks_info = call.outcome.tuple_length == _STEP_VALUES_WITHOUT_INFO
    if lacks_info and not contracts.promises_nothing(family):
        return FormProblem("step_of_wrong_length", length=_STEP_VALUES_WITHOUT_INFO)
    return None


def _why_unreadable(result: object) -> FormProblem:
    if not isinstance(result, (tuple, list)) or not result:
        return FormProblem("step_not_a_tuple")
    if len(result) != STEP_VALUES:
        return FormProblem("step_of_wrong_length", length=len(result))
    return FormProblem("step_unreadable")


def _problem_in_reset(call: Call, family: Family) -> FormProblem:
    """For a reset in whose result the family found no info."""
    match call.start.observation:  # the whole result, then
        case None:
            return FormProblem("reset_returned_none")
        case tuple([_observation, info]) if not _may_observe_a_pair(call.env, family):
            return FormProblem("reset_info_not_dict", info=info)
    return FormProblem("reset_without_info")


def _may_observe_a_pair(env: object, family: Family) -> bool:
    """True unless the env's space rules out that a pair is one observation."""
    return space_kinds.kind_of(family.space(env, "observation_space")) in ("Tuple", None)
