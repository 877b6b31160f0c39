"""The rule timeout-as-terminated."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from envprobe.model import flags
from envprobe.rules.rule import Fault, Rule, case
from envprobe.rules.support import moved_counters, sites, visible_time
from envprobe.rules.support.episode_log import EpisodeLog

if TYPE_CHECKING:
    from envprobe.child.inspector.facts import CallFacts, TurnedTimeouts
    from envprobe.child.probes.probe_results import ProbeResult, StepLimits
    from envprobe.recording.calls import Call

_EPISODES_TO_JUDGE_AT = (12, 24, 36, 48)  # in a trace
_FEWEST_AT_LIMIT = 5  # episodes
_FEWEST_TURNED = 3
_NEARBY_LENGTHS = 4  # below the limit, from which the chance of an ordinary end is estimated
_LOG_OF_CHANCE = math.log(1e-4)
_EPISODES_TO_COMPARE = 10  # for whether the observation shows the time


class TimeoutAsTerminated(Rule):
    """Looks for a hidden limit in the lengths of episodes, and at a moved step counter's."""

    name = "timeout-as-terminated"
    severity = "warning"
    title = "A time limit is reported as terminated"
    detection = (
        "Terminated episodes pile up at one length, moving the env's step counter forward "
        "terminates it, or a wrapper swaps or merges the two flags; and the observation does not "
        "show the time. A fixed horizon passes when some part of the observation tracks time."
    )
    effect = (
        "The value of the last state is taken as 0, though the agent cannot see the end coming."
    )
    fix = "Return truncated=True at the limit, or put the remaining time into the observation."
    probes = ("long rollouts", "step counter")
    cites_call = False

    def __init__(self) -> None:
        self._log = EpisodeLog()
        self._has_reported = False

    def on_call(self, call: Call, facts: CallFacts) -> Iterator[Fault]:
        if facts.is_probe or not facts.has_observation:  # the probes keep a log of their own
            return
        log, outcome = self._log, call.outcome
        if call.kind == flags.RESET or outcome is None:
            log.begin(facts.observation, facts.family.has_agents)
        elif not outcome.ending:
            log.add(facts.observation, facts.family.has_agents)
        elif not outcome.has_one_flag:
            log.end(facts.step, outcome.ending)
            # A policy that never varies makes all its episodes alike, in any env.
            lengths_vary = len(set(log.lengths)) > 1
            is_time_to_judge = len(log.lengths) in _EPISODES_TO_JUDGE_AT
            if not self._has_reported and (fault := self._turned_in(log, facts.turned_timeouts)):
                self._has_reported = True
                yield fault
            elif is_time_to_judge and lengths_vary and (fault := self._hidden_limit_in(log)):
                yield fault.at(sites.of_origin(call, lambda each: each.ending == call.ending))

    def on_probes(self, result: ProbeResult) -> Iterator[Fault]:
        if result.kind == "rollouts" and not result.copy.has_one_flag:
            fault = self._hidden_limit_in(result.uniform)
            if turned := self._turned_in(result.uniform, result.turned_timeouts):
                yield turned
            elif fault and max(result.held.lengths, default=0) <= max(result.uniform.lengths):
                yield fault.at(result.copy.site("step"))
        elif result.kind == "step_limits" and _terminates_unseen(result):
            fault = self.at_moved_counter(result.first.counter.label, result.first.steps)
            yield fault.at(result.copy.site("step"))

    def _turned_in(self, log: EpisodeLog, turned: TurnedTimeouts | None) -> Fault | None:
        # Once or twice, the wrapper's own task may have ended on the step of the timeout.
        if turned is None or turned.times < _FEWEST_TURNED:
            return None
        if visible_time.shows_time(log, max(log.lengths, default=0)) is not False:
            return None
        return self.turned_by_wrapper(turned.outer, turned.inner).at(turned.site)

    def _hidden_limit_in(self, log: EpisodeLog) -> Fault | None:
        longest = max(log.lengths, default=0)
        if not _pile_up_at(longest, log) or visible_time.shows_time(log, longest) is not False:
            return None
        return self.lengths_pile_up(log.lengths.count(longest), len(log.lengths), longest)

    @case
    def turned_by_wrapper(self, outer: str, inner: str) -> str:
        return (
            f"{outer} returns terminated where {inner} has set truncated, and the observation "
            "does not show the time."
        )

    @case
    def lengths_pile_up(self, at_limit: int, episodes: int, step: int) -> str:
        return (
            f"{at_limit} of {episodes} episodes were terminated at exactly step {step}, none "
            "lasted longer, and the observation does not show the time."
        )

    @case
    def at_moved_counter(self, counter: str, step: int) -> str:
        return (
            f"With {counter} moved forward, step {step} set terminated, and the observation does "
            "not show the time."
        )


def _pile_up_at(longest: int, log: EpisodeLog) -> bool:
    """True if too many episodes for chance reach the greatest length, and all terminate there."""
    by_length = Counter(log.lengths)
    at_limit = by_length[longest]
    if longest < 2 or at_limit < _FEWEST_AT_LIMIT:
        return False
    if log.endings[longest, flags.TERMINATED] != at_limit:
        return False
    # The chance that a step ends a running episode: the highest seen nearby, and never zero.
    chance_of_end = 1 / (at_limit + 2)
    running = at_limit
    for length in reversed(range(max(longest - _NEARBY_LENGTHS, 1), longest)):
        running += by_length[length]
        chance_of_end = max(chance_of_end, by_length[length] / running)
    return at_limit * math.log(chance_of_end) < _LOG_OF_CHANCE


def _terminates_unseen(result: StepLimits) -> bool:
    """True if the shortest limit sets terminated alone, with no sign in the observation."""
    limit, log = result.first, result.rollouts.uniform
    return (
        moved_counters.shows_how_timeouts_end(result)
        and limit.ending == flags.TERMINATED
        and limit.is_hidden
        and not result.rollouts.any_ended_by(flags.DONE)
        and not visible_time.shows_time(log, _length_that_many_reach(log))
    )


def _length_that_many_reach(log: EpisodeLog) -> int:
    lengths = sorted(map(len, log.observations), reverse=True)
    return min(lengths[:_EPISODES_TO_COMPARE], default=0)
