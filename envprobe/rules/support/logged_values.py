"""Sets logged values beside the recorded episodes, and finds how the one comes from the other."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

from envprobe.model.episode_notes import EpisodeLog, LoggedValue

if TYPE_CHECKING:
    from envprobe.analysis.analyser import Analysis
    from envprobe.analysis.history import InstanceHistory, Played
    from envprobe.model.trace import Run

_TOLERANCE = 1e-3  # loggers round, and add up in 32 bits
_MOST_EARLIER_EPISODES = 5  # that an env may have played before a vector env's wrapper saw it
_MOST_LOGS = 200
_MOST_PLAYED = 500  # of one instance; the logs hold only their first entries
_MOST_CANDIDATES = 64  # for a vector env's slot

Pattern = Literal[
    "same",
    "other_returns",  # with the same lengths
    "not_cleared",  # some entries hold the episodes before them too
    "step_short",
    "step_long",
    "other_lengths",
]
_CLOSEST_FIRST: tuple[Pattern, ...] = ("other_returns", "not_cleared", "step_short", "step_long")


class Pair(NamedTuple):
    """An entry, and the episode at whose end it was logged."""

    logged: LoggedValue
    recorded: Played
    number: int  # of that episode among the instance's, from 1
    before: Sequence[Played]  # the instance's episodes up to it, whether they ended or not
    follows_unlogged_end: bool

    @property
    def extra_steps(self) -> int:
        """How many more steps were logged than recorded."""
        return 0 if self.logged.length is None else self.logged.length - self.recorded.steps

    @property
    def has_same_return(self) -> bool:
        """A return that is no number is another rule's matter."""
        recorded = self.recorded.reward
        return is_close(self.logged.value, recorded) or not math.isfinite(recorded)

    @property
    def holds_earlier_episodes(self) -> bool:
        """True if the entry is the sum over this episode and some right before it."""
        steps, reward = self.recorded.steps, self.recorded.reward
        for earlier in reversed(self.before):
            steps, reward = steps + earlier.steps, reward + earlier.reward
            has_both = self.logged.length == steps and self.extra_steps > 0
            has_return = self.extra_steps == 0 and is_close(self.logged.value, reward)
            if has_both or has_return:
                return True
        return False


@dataclass(frozen=True)
class Comparison:
    """One log of an env's infos, against the episodes of its instance."""

    log: EpisodeLog
    instance: int
    pairs: list[Pair]

    @property
    def differing(self) -> list[Pair]:
        """The pairs whose length or return differs."""
        return [each for each in self.pairs if each.extra_steps or not each.has_same_return]

    @property
    def pattern(self) -> Pattern:
        """The simplest account that holds for all pairs."""
        differing = self.differing
        extra_steps = {each.extra_steps for each in differing}
        if not differing:
            return "same"
        if all(each.holds_earlier_episodes for each in differing):
            return "not_cleared"
        if extra_steps == {0}:
            return "other_returns"
        if extra_steps in ({-1}, {1}) and len(differing) >= len(self.pairs) - 1:
            return "step_short" if extra_steps == {-1} else "step_long"
        return "other_lengths"


def is_close(logged: float, recorded: float) -> bool:
    """True if a logger may have made the one number of the other."""
    return math.isclose(logged, recorded, rel_tol=_TOLERANCE, abs_tol=_TOLERANCE)


def has_vector_log(run: Run) -> bool:
    """True if a vector env's wrapper logs, and so replaces what the envs inside it have logged."""
    return any(log.kind == "vector" for log in run.logs)


def kinds_that_log(run: Run) -> set[int]:
    """The env types that have a layer which logs its episodes."""
    return {run.instances[log.instance].env_type for log in run.logs if log.instance is not None}


def leaves_episodes_out(analysis: Analysis) -> bool:
    """True if a trainer that logs by the infos got none for some episodes."""
    run = analysis.run
    if has_vector_log(run) or not any(log.kind == "trainer" for log in run.logs):
        return False
    kinds = {run.instances[index].env_type for index in analysis.timeline.training_instances}
    has_gaps = any(log.missed for log in run.logs)
    return has_gaps or not kinds <= kinds_that_log(run)


def comparisons(analysis: Analysis) -> Iterator[Comparison]:
    """One for each log of infos that has entries, and whose instance is known."""
    histories = analysis.history.instances
    is_overwritten = has_vector_log(analysis.run)
    for log in analysis.run.logs[:_MOST_LOGS]:
        if log.kind == "info" and log.instance in histories and not is_overwritten:
            episodes = [entry.episode or 0 for entry in log.entries]
            found = Comparison(log, log.instance, _pairs(log, histories[log.instance], episodes))
            if found.pairs:
                yield found
        elif log.kind == "vector" and log.entries and analysis.history.whole:
            yield from _by_values(log, analysis)


def can_be_compared(history: InstanceHistory) -> bool:
    """False for an env that is stepped after its end, or that evaluation shares with training.

    Other rules tell of those, and no log of such an env is right.
    """
    evaluates = {
        each.is_evaluation for each in history.played if each.is_evaluation or each.is_training
    }
    return not history.after_done and len(evaluates) < 2


def _pairs(log: EpisodeLog, history: InstanceHistory, episodes: Sequence[int]) -> list[Pair]:
    """`episodes` has the number of the recorded one for each entry."""
    if not can_be_compared(history):
        return []
    played = history.played[:_MOST_PLAYED]
    ended = [index for index, each in enumerate(played) if each.ending]
    return [
        Pair(
            entry,
            played[ended[number - 1]],
            number,
            played[: ended[number - 1]],
            number - 1 in log.missed,
        )
        for entry, number in zip(log.entries, episodes, strict=True)
        if 1 <= number <= len(ended)
    ]


def _by_values(log: EpisodeLog, analysis: Analysis) -> Iterator[Comparison]:
    """Which instance a slot is, only its values show. It is left alone if no account fits."""
    best: dict[Pattern, Comparison] = {}
    for instance, history in itertools.islice(analysis.history.instances.items(), _MOST_CANDIDATES):
        for earlier in range(_MOST_EARLIER_EPISODES + 1):
            episodes = range(earlier + 1, earlier + 1 + len(log.entries))
            found = Comparison(log, instance, _pairs(log, history, episodes))
            if len(found.pairs) < len(log.entries):
                break
            if found.pattern == "same":
                yield found
                return
            # One entry would be a step off from some instance's episode by chance.
            if not earlier and (found.pattern == "other_returns" or len(found.pairs) > 1):
                best.setdefault(found.pattern, found)
    # Without the slot's own instance among those tried, another's might fit an account by chance.
    if _first_are_the_slots(analysis):
        yield from [best[each] for each in _CLOSEST_FIRST if each in best][:1]


def _first_are_the_slots(analysis: Analysis) -> bool:
    run = analysis.run
    is_one_kind = len({each.env_type for each in run.instances}) == 1
    return is_one_kind or len(run.instances) <= _MOST_CANDIDATES
