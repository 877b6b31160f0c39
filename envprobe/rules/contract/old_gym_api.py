"""The rule old-gym-api."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from envprobe.rules.rule import Fault, Rule, case
from envprobe.rules.support import contracts, sites

if TYPE_CHECKING:
    from envprobe.child.inspector.facts import CallFacts
    from envprobe.child.probes.probe_results import ProbeResult
    from envprobe.families.family import Family
    from envprobe.families.support.results import Outcome
    from envprobe.model.trace import Severity
    from envprobe.recording.calls import Call
    from envprobe.rules.support.result_forms import FormProblem

_RESET_PARAMETERS = ("seed", "options")


class OldGymApi(Rule):
    """Looks at the form of each result, and at the signature of `reset`."""

    name = "old-gym-api"
    severity = "error"
    title = "The env has the API of Gym before 0.26"
    detection = (
        "step returns four values, reset returns no info, or reset takes no `seed` or `options`. "
        "For a class that does not inherit from `gymnasium.Env`, it is a warning in `check` and a "
        "note in `trace`."
    )
    effect = "Current trainers fail on it, and one done flag cannot tell a timeout from a real end."
    fix = (
        "Write reset(self, *, seed=None, options=None) -> (obs, info), and return (obs, reward, "
        "terminated, truncated, info) from step."
    )

    def on_call(self, call: Call, facts: CallFacts) -> Iterator[Fault]:
        if facts.form_problem is None:
            fault = self._fault_in_flags(call.outcome, facts.family)
        else:
            fault = self._fault_in_form(facts.form_problem, facts.family)
        if fault is not None:
            yield fault.at(sites.of_users_method(call), _severity(facts.family, facts.is_probe))

    def on_probes(self, result: ProbeResult) -> Iterator[Fault]:
        if result.kind != "reset_parameters" or result.takes_any_keyword:
            return
        family = result.copy.family
        missing = [name for name in _RESET_PARAMETERS if name not in result.names]
        if missing and contracts.follows_gym(family):
            fault = self.parameters_missing(missing)
            yield fault.at(result.copy.site("reset"), _severity(family, is_probe=True))

    def _fault_in_flags(self, outcome: Outcome | None, family: Family) -> Fault | None:
        if outcome is None or outcome.tuple_length is None or not outcome.has_one_flag:
            return None
        return self.one_done_flag(outcome.tuple_length) if contracts.follows_gym(family) else None

    def _fault_in_form(self, problem: FormProblem, family: Family) -> Fault | None:
        """None for the forms that malformed-result reports."""
        if problem.kind == "reset_without_info":
            return self.reset_without_info()
        if problem.kind == "reset_returned_none" and contracts.allows_old_api(family):
            return self.reset_returned_nothing()
        return None

    @case
    def reset_returned_nothing(self) -> str:
        return "reset returned nothing."

    @case
    def reset_without_info(self) -> str:
        return "reset returned an observation and no info."

    @case
    def one_done_flag(self, values: int) -> str:
        return f"step returned {values} values, with one done flag."

    @case
    def parameters_missing(self, names: list[str]) -> str:
        return f"reset has no parameter {' or '.join(names)}."


def _severity(family: Family, is_probe: bool) -> Severity:
    """An env that claims no current API may suit the loop that it was written for."""
    if not contracts.allows_old_api(family):
        return "error"
    return "warning" if is_probe else "note"
