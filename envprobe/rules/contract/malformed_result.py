"""The rule malformed-result."""

from __future__ import annotations

import numbers
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from envprobe import families
from envprobe.families.support import objects
from envprobe.rules.rule import Fault, Rule, case
from envprobe.rules.support import call_tree, contracts, describing, sites
from envprobe.rules.support.result_forms import STEP_VALUES, FormProblem

if TYPE_CHECKING:
    from envprobe.child.inspector.facts import CallFacts
    from envprobe.child.probes.probe_results import ProbeResult
    from envprobe.families.family import Family
    from envprobe.families.support.results import Outcome, Value
    from envprobe.model.summary import Finding
    from envprobe.model.trace import Run
    from envprobe.recording.calls import Call

_COLOUR_CHANNELS = 3
_BUT_PROMISES = ", but its base class promises "


class MalformedResult(Rule):
    """Looks at the form of each result and its reward, and at one rendered frame."""

    name = "malformed-result"
    severity = "error"
    title = "A result has the wrong form"
    detection = (
        "step does not return five values, the reward is not one number, or the info is not a "
        "dict. A reward in an array of one element is a warning, and one for each part of a Tuple "
        "or Dict of actions is a note. A dm_env must return TimeSteps, and from reset a first one."
    )
    effect = "The trainer fails, or broadcasts the value into the wrong shape."
    fix = "Return (obs, float(reward), terminated, truncated, info), with info a dict."
    judges_lone_results = True

    def on_call(self, call: Call, facts: CallFacts) -> Iterator[Fault]:
        if contracts.follows_gym(facts.family):
            for fault in self._faults_in(call, facts):
                yield fault.at(sites.of_origin(call, lambda each: _form(each) == _form(call)))
        elif facts.is_probe and _breaks_promise_of_class(call, facts.family):
            fault = self.not_five_values(describing.phrase_for(call.result))
            yield fault.at(sites.of_users_method(call))
        elif call.error is None:
            method = call.name if call.outcome is None else "step"  # which may count as a reset
            if breach := facts.family.breach_of_contract(call.env, method, call.result):
                yield self.breaks_own_contract(method, *breach).at(sites.of_users_method(call))

    def adjust(self, finding: Finding, run: Run) -> None:
        if _BUT_PROMISES in finding.message:  # the rule's own fix is for Gymnasium
            finding.fix = "Return what the base class promises."

    def on_probes(self, result: ProbeResult) -> Iterator[Fault]:
        if result.kind != "rendering":
            return
        frame, site = result.frame, result.copy.site("render")
        if result.mode == "ansi" and not _is_text(frame):
            yield self.frame_not_text(describing.phrase_for(frame)).at(site, "warning")
        elif result.mode == "rgb_array" and not _is_image(frame):
            yield self.frame_not_image(describing.phrase_for(frame)).at(site, "warning")

    def _faults_in(self, call: Call, facts: CallFacts) -> Iterator[Fault]:
        family, outcome = facts.family, call.outcome
        if facts.form_problem and (fault := self._fault_in_form(facts.form_problem, call, family)):
            yield fault
        if outcome is not None and _has_wrong_info(outcome, family):
            yield self.info_not_dict("step", describing.phrase_for(outcome.info))
        if facts.has_reward and type(facts.reward) is not float:
            yield from self._faults_in_reward("reward", facts.reward, call.env, family)
        if facts.lacks_observations_by_agent:
            found = describing.phrase_for(call_tree.observation_of(call))
            yield self.observations_not_by_agent(found)

    def _fault_in_form(self, problem: FormProblem, call: Call, family: Family) -> Fault | None:
        """None for the forms that old-gym-api reports."""
        match problem.kind:
            case "reset_returned_none" if not contracts.allows_old_api(family):
                return self.reset_returned_none()
            case "reset_info_not_dict":
                return self.info_not_dict("reset", describing.phrase_for(problem.info))
            case "step_not_a_tuple":
                return self.not_five_values(describing.phrase_for(call.result))
            case "step_of_wrong_length":
                return self.not_five_values(f"{problem.length} values")
            case "step_unreadable":
                return self.step_unreadable(str(call.unreadable))
        return None

    def _faults_in_reward(
        self, name: str, reward: Value, env: object, family: Family
    ) -> Iterator[Fault]:
        if isinstance(reward, Mapping) and contracts.allows_values_by_agent(family):
            for agent, own in reward.items():
                yield from self._faults_in_reward(f"{name}[{agent!r}]", own, env, family)
        elif not (_is_number(reward) or contracts.promises_nothing(family) or _has_objectives(env)):
            if _is_for_each_agent(reward, env, family):
                yield self.reward_for_each_agent(len(reward)).lowered_to("note")
                return
            fault = self.reward_not_number(name, describing.phrase_for(reward))
            is_one_element = getattr(reward, "size", 0) == 1
            yield fault.lowered_to("warning" if is_one_element else "error")

    @case
    def reset_returned_none(self) -> str:
        return "reset returned None, not (obs, info)."

    @case
    def not_five_values(self, found: str) -> str:
        return f"step returned {found}, not five values."

    @case
    def step_unreadable(self, reason: str) -> str:
        return f"The env cannot be read: {reason}."

    @case
    def breaks_own_contract(self, method: str, found: str, promised: str) -> str:
        return f"{method} returned {found}{_BUT_PROMISES}{promised}."

    @case
    def info_not_dict(self, method: str, found: str) -> str:
        return f"{method}'s info is {found}, not a dict."

    @case
    def reward_not_number(self, name: str, found: str) -> str:
        return f"{name} is {found}, not a number."

    @case
    def reward_for_each_agent(self, agents: int) -> str:
        return (
            f"The reward has a number for each of the action space's {agents} parts. A "
            "single-agent trainer needs a wrapper that adds them up."
        )

    @case
    def observations_not_by_agent(self, found: str) -> str:
        return f"The observations are {found}, not a dict by agent."

    @case
    def frame_not_text(self, found: str) -> str:
        return f"In ansi mode, render returned {found}, not text."

    @case
    def frame_not_image(self, found: str) -> str:
        return (
            f"In rgb_array mode, render returned {found}, not a uint8 array of shape "
            "(height, width, 3)."
        )


def _breaks_promise_of_class(call: Call, family: Family) -> bool:
    """True for a Gymnasium env with result objects. They can be counted, and fail in a trainer."""
    is_gymnasium = families.of(call.env).contract == "gymnasium"
    return call.outcome is not None and is_gymnasium and not family.bases


def _form(call: Call) -> list[type]:
    """The types of a result and of what it holds besides the observation."""
    result = call.result
    return [type(result), *map(type, result[1:] if isinstance(result, tuple) else ())]


def _is_for_each_agent(reward: Value, env: object, family: Family) -> bool:
    """True if the action space is made of one space for each agent, and the reward follows it."""
    parts = (
        None if family.has_agents else getattr(family.space(env, "action_space"), "spaces", None)
    )
    if isinstance(reward, Mapping):
        return isinstance(parts, Mapping) and reward.keys() == parts.keys()
    is_list = isinstance(reward, (list, tuple)) or getattr(reward, "ndim", 0) == 1
    return is_list and isinstance(parts, (list, tuple)) and len(parts) == len(reward)


def _has_wrong_info(outcome: Outcome, family: Family) -> bool:
    if outcome.tuple_length != STEP_VALUES or isinstance(outcome.info, Mapping):
        return False
    return not contracts.promises_nothing(family)


def _is_number(reward: Value) -> bool:
    return isinstance(reward, numbers.Real) or getattr(reward, "shape", None) == ()


def _has_objectives(env: object) -> bool:
    """A multi-objective env declares its reward vector. With agents, it has a method for that."""
    root = objects.root_of(env)
    return (
        hasattr(type(root), "reward_space")
        or objects.stored_attribute(root, "reward_space") is not None
    )


def _is_text(frame: object) -> bool:
    return isinstance(frame, str) or hasattr(frame, "getvalue")


def _is_image(frame: Value) -> bool:
    return str(getattr(frame, "dtype", "")) == "uint8" and frame.shape[2:] == (_COLOUR_CHANNELS,)
