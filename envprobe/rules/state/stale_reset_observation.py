"""The rule stale-reset-observation."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import TYPE_CHECKING

from envprobe.rules.rule import Fault, Rule, case
from envprobe.rules.support import contents, sites, used_copies
from envprobe.rules.support.difference import Difference

if TYPE_CHECKING:
    from envprobe.child.inspector.facts import CallFacts
    from envprobe.child.probes.probe_results import ProbeResult, UsedCopyDiffers
    from envprobe.recording.calls import Call

_FEWEST_REPEATED = 5  # different observations that resets have repeated


class StaleResetObservation(Rule):
    """Compares what reset returns with the last observation, a fresh copy and the env's getter."""

    name = "stale-reset-observation"
    severity = "error"
    title = "reset() returns an observation from before the reset"
    detection = (
        "A used copy and a fresh one differ in the first observation and in nothing after it. It "
        "is a warning if the method that gives each step its observation gives another right "
        "after reset, and in a trace if every reset returns the last one of the episode before."
    )
    effect = "The first action of each episode is chosen for a state that the env is not in."
    fix = "Compute the observation last in reset(), after all state is set."
    probes = ("first observation", "used against fresh")

    def __init__(self) -> None:
        self._repeated: set[Hashable] = set()
        self._has_seen_new_observation = False

    def on_call(self, call: Call, facts: CallFacts) -> Iterator[Fault]:
        # The probes have a better test, in which they compare with a fresh copy.
        if facts.repeats_last_observation is None or facts.is_probe:
            return
        if not facts.repeats_last_observation:
            self._has_seen_new_observation = True
        if not self._has_seen_new_observation:
            self._repeated.add(contents.freeze(facts.observation))
            if len(self._repeated) == _FEWEST_REPEATED:
                yield self.every_reset_repeats().at(sites.of_users_method(call), "warning")

    def on_probes(self, result: ProbeResult) -> Iterator[Fault]:
        if result.kind == "getter_disagrees":
            fault = self.getter_disagrees(result.returned, result.getter)
            yield fault.at(result.copy.site("reset"), "warning")
        elif result.kind == "used_copy_differs" and (stale := self._fault_in(result)):
            yield stale.at(result.site)

    def _fault_in(self, result: UsedCopyDiffers) -> Fault | None:
        if used_copies.may_be_randomness(result) or result.cause.goes_on_with_inner_game:
            return None
        if not used_copies.only_resets_differ(result):
            if result.repeats_last_observation and _first_episodes_converge(result):
                return self.repeats_then_converges(result.difference).lowered_to("warning")
            return None
        if result.repeats_last_observation:
            return self.last_observation(result.difference)
        if used_copies.is_only_stale_observation(result):
            return self.old_values(result.difference)
        if not result.cause.follows_from_resets:  # else it is a rotation of levels, say
            return self.old_values(result.difference).lowered_to("warning")
        return None

    @case
    def every_reset_repeats(self) -> str:
        return "Every reset so far returned the last observation of the episode before."

    @case
    def last_observation(self, difference: Difference) -> str:
        return _on_used_copy("the last observation of the episode before", difference)

    @case
    def old_values(self, difference: Difference) -> str:
        return _on_used_copy("old values", difference)

    @case
    def repeats_then_converges(self, difference: Difference) -> str:
        return f"reset returns the last observation of the episode before: {difference}."

    @case
    def getter_disagrees(self, returned: str, getter: str) -> str:
        return (
            f"reset returned {returned}, which is not what {getter}() gives right after it, "
            "though the two agree after each step."
        )


def _first_episodes_converge(result: UsedCopyDiffers) -> bool:
    """Old values that wash out were in the observation, and not in the state."""
    fresh, used = result.fresh.episodes[0], result.used.episodes[0]
    has_several_steps = len(fresh) == len(used) and len(fresh) > 2
    return has_several_steps and fresh[0] != used[0] and fresh[-1] == used[-1]


def _on_used_copy(returned: str, difference: Difference) -> str:
    return (
        f"On a used copy, reset returns {returned}: {difference}, while every step after it "
        "agrees with a fresh copy."
    )
