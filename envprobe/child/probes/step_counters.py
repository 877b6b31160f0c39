"""Finds the env's step counters and moves them forward, to limits that random play may miss."""

from __future__ import annotations

import contextlib
import math
import numbers
from collections.abc import Iterator
from dataclasses import dataclass
from types import CodeType, FrameType
from typing import cast

from envprobe.child.probes import attributes, entropy, profiling
from envprobe.child.probes.actions import RandomActions
from envprobe.child.probes.attributes import Attribute
from envprobe.child.probes.copies import CopyMaker, EnvCopy, EnvFailed
from envprobe.child.probes.playthrough import CallResult
from envprobe.child.probes.probe_results import (
    CountersRewound,
    CounterSurvivesReset,
    ProbeResult,
    Rollouts,
    StepLimit,
    StepLimits,
)
from envprobe.families.support.results import Unreadable
from envprobe.model import flags, paths
from envprobe.rules.support import step_limits

_EPISODES = 6  # over which a counter must keep its stride
_LONGEST_EPISODE = 60
_SHORTEST_EPISODE = 3  # in which a counter can be moved: it is changed after the first step
_MOST_COUNTERS = 5
_MOST_GUESSES = 4  # of a limit, among the numbers beside the counter
_FARTHEST_STEP = 10**7
_TOLERANCE = 1e-9


@dataclass
class _StepCounter:
    """An attribute that every step changes by the same amount."""

    label: str
    start: float
    stride: float
    rewinds: int = 0  # last steps that put it back to its start

    def value_after(self, steps: int) -> float:
        return self.start + steps * self.stride

    def step_that_reaches(self, value: float) -> int:
        steps = (value - self.start) / self.stride
        return math.ceil(min(max(steps, 0), _FARTHEST_STEP) - _TOLERANCE)


def move_forward(maker: CopyMaker, steps: int, rollouts: Rollouts) -> Iterator[ProbeResult]:
    """Find the counters of a new copy, in about `steps` steps, and what happens at their limits."""
    limits = []
    with maker.fresh() as copy:
        longest = min(_LONGEST_EPISODE, max(steps // 4, _SHORTEST_EPISODE))
        counters, seed = _find_counters(copy, longest)
        if rewinds := {counter.label: counter.rewinds for counter in counters if counter.rewinds}:
            yield CountersRewound(copy, rewinds, lambda: _find_restart_helpers(copy))
        if seed is None:
            return
        for counter in counters[:_MOST_COUNTERS]:
            found = _find_limit(copy, counter, seed)
            if isinstance(found, StepLimit):
                limits.append(found)
            elif found is not None:
                yield found
    if limits:
        limits.sort(key=lambda limit: (limit.steps, -len(limit.counter.owners)))  # inner ones first
        yield StepLimits(copy, limits[0], limits[1:], rollouts)


def _begin_episode(copy: EnvCopy, seed: int) -> RandomActions:
    entropy.fix(seed)
    copy.reset(seed)
    return RandomActions.for_episode(seed)


def _numbers_in(copy: EnvCopy) -> dict[str, Attribute]:
    """The env's attributes that hold a number and can be changed."""
    return {
        label: attribute
        for label, attribute in attributes.find_all(copy.env).items()
        if _is_number(attribute.value) and not isinstance(attribute.container, tuple)
    }


def _is_number(value: object) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def _read(attribute: Attribute | None) -> float:
    """The attribute's number, or NaN if it has gone or holds none now."""
    with contextlib.suppress(LookupError):
        if attribute is not None and _is_number(attribute.value):
            return float(attribute.value)
    return math.nan


def _find_counters(copy: EnvCopy, longest: int) -> tuple[list[_StepCounter], int | None]:
    """The counters, and a seed whose episode is long enough to move them in."""
    counters: list[_StepCounter] | None = None  # until a step that does not end its episode
    usable_seed = None
    for seed in range(_EPISODES):
        actions = _begin_episode(copy, seed)
        found = _numbers_in(copy)
        starts = {label: _read(attribute) for label, attribute in found.items()}
        while copy.steps < longest:
            if copy.step(actions):
                for counter in counters or ():
                    if copy.steps > 1 and _has_kept_stride(counter, found, starts, steps=0):
                        counter.rewinds += 1
                break
            if counters is None:
                counters = _changed_by_first_step(found, starts)
            counters = [c for c in counters if _has_kept_stride(c, found, starts, copy.steps)]
            if usable_seed is None and copy.steps >= _SHORTEST_EPISODE:
                usable_seed = seed
    return counters or [], usable_seed


def _changed_by_first_step(
    found: dict[str, Attribute], starts: dict[str, float]
) -> list[_StepCounter]:
    candidates = (
        _StepCounter(label, start, stride=_read(found[label]) - start)
        for label, start in starts.items()
    )
    return [each for each in candidates if 0 < abs(each.stride) < math.inf]


def _has_kept_stride(
    counter: _StepCounter, found: dict[str, Attribute], starts: dict[str, float], steps: int
) -> bool:
    """True if the counter stands `steps` strides from where this episode's reset put it."""
    expected = starts.get(counter.label, math.nan) + steps * counter.stride
    return math.isclose(_read(found.get(counter.label)), expected, abs_tol=_TOLERANCE)


def _find_limit(
    copy: EnvCopy, counter: _StepCounter, seed: int
) -> StepLimit | CounterSurvivesReset | None:
    """The first step at which the counter ends an episode, unless reset fails to put it back."""
    found = _numbers_in(copy)
    if counter.label not in found:
        return None
    attribute = found[counter.label]
    unmoved = _second_step(copy, seed, counter.label, None)
    if unmoved.ends_episode:
        return None
    for guess in _guess_limits(counter, attribute, found):
        last = _ending_at_step(copy, counter, seed, guess)
        if last is None:
            continue
        if _survives_reset(copy, counter, guess):
            return CounterSurvivesReset(copy, counter.label)
        steps, last = _earliest_ending(copy, counter, seed, guess, last)
        is_hidden = last.observation == unmoved.observation
        return StepLimit(attribute, steps, cast(int, last.ending), is_hidden)
    return None


def _guess_limits(
    counter: _StepCounter, attribute: Attribute, found: dict[str, Attribute]
) -> list[int]:
    """Steps at which the counter reaches zero, or a number that its owner holds."""
    owner = attribute.owner
    targets = [0, *(each.value for each in found.values() if each.owner is owner)]
    for cls in type(owner).__mro__:
        targets += filter(_is_number, vars(cls).values())
    steps = sorted({counter.step_that_reaches(each) for each in targets if math.isfinite(each)})
    guesses = [*steps[-_MOST_GUESSES:], _FARTHEST_STEP]
    if declared := step_limits.declared_by(owner):
        guesses.insert(0, counter.step_that_reaches(declared.steps))
    return [step for step in dict.fromkeys(guesses) if step >= _SHORTEST_EPISODE]


def _earliest_ending(
    copy: EnvCopy, counter: _StepCounter, seed: int, step: int, result: CallResult
) -> tuple[int, CallResult]:
    """Bisect from a step that ends the episode down to the first that does."""
    goes_on = _SHORTEST_EPISODE - 1
    middle = step - 1  # the guess is most often exact
    while step - goes_on > 1:
        if earlier := _ending_at_step(copy, counter, seed, middle):
            step, result = middle, earlier
        else:
            goes_on = middle
        middle = (goes_on + step) // 2
    return step, result


def _ending_at_step(
    copy: EnvCopy, counter: _StepCounter, seed: int, step: int
) -> CallResult | None:
    """What the env gives when the counter says that this is that step, if it ends the episode."""
    try:
        result = _second_step(copy, seed, counter.label, counter.value_after(step - 1))
    except (EnvFailed, Unreadable, OverflowError):  # an env that indexes with it may well refuse
        return None
    return result if copy.ending & flags.DONE else None


def _second_step(copy: EnvCopy, seed: int, label: str, value: float | None) -> CallResult:
    """The second step of an episode, before which the counter is set to `value`, if given."""
    actions = _begin_episode(copy, seed)
    copy.step(actions)
    attribute = _numbers_in(copy)[label]
    before = attribute.value
    if value is not None:
        attribute.value = type(before)(value)
    try:
        copy.step(actions)
        return CallResult.latest_of(copy)
    finally:
        attribute.value = before  # since reset() may not put it back


def _survives_reset(copy: EnvCopy, counter: _StepCounter, limit: int) -> bool:
    """True if, with the counter left at its limit, each later episode ends at its first step."""
    attribute = _numbers_in(copy)[counter.label]
    before = attribute.value
    attribute.value = type(before)(counter.value_after(limit))
    try:
        return all(copy.step(_begin_episode(copy, seed)) for seed in range(2 * _EPISODES))
    except (EnvFailed, Unreadable):
        return False
    finally:
        attribute.value = before


def _find_restart_helpers(copy: EnvCopy) -> list[str]:
    """A last step may start the next episode through a helper, without calling reset."""
    in_resets: set[CodeType] = set()
    in_last_steps: set[CodeType] = set()
    in_other_steps: set[CodeType] = set()
    for seed in range(_EPISODES):
        with _users_functions_called() as called:
            actions = _begin_episode(copy, seed)
        in_resets |= called
        is_over = False
        while not is_over and copy.steps < _LONGEST_EPISODE:
            with _users_functions_called() as called:
                is_over = copy.step(actions)
            functions = in_last_steps if is_over else in_other_steps
            functions.update(called)
    helpers = (in_resets & in_last_steps) - in_other_steps
    # Lambdas and comprehensions have names such as <lambda>.
    return [code.co_name for code in helpers if not code.co_name.startswith("<")]


@contextlib.contextmanager
def _users_functions_called() -> Iterator[set[CodeType]]:
    """Give a set, and add to it each function of the user's that is called in the block."""
    called: set[CodeType] = set()

    def on_event(frame: FrameType, event: str, _: object) -> None:
        if event == "call" and paths.is_user_file(frame.f_code.co_filename):
            called.add(frame.f_code)

    with profiling.calls_shown_to(on_event):
        yield called
