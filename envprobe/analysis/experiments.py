"""Plans the reruns that test each driver. It runs nothing itself.

An experiment has a treatment, which changes one key, and a control, which does not. The control is
the traced run itself, unless a smaller run is cheaper.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

from envprobe import frameworks
from envprobe.analysis import rerun_verdicts
from envprobe.analysis.forecast import estimate, forecast
from envprobe.analysis.lawcheck import LawCheck
from envprobe.model.law import Changes, Law, Term
from envprobe.model.trace import Experiment, Rerun, SettingValue

_SMALL_VALUES = (1, 2, 3, 8, 12, 20, 32, 64)  # to try for the tested key
_SMALL_CONTROL_SIZES = (12, 30, 64)  # to try for the deciding key, to make a control cheap
_FEWEST_STEPS = 8  # fewer would agree with too many laws
_FEWEST_EPISODES = 2  # in a rerun that tests an episode length
_MOST_LENGTH_KEYS = 2
_CLOCK_SECONDS = 2  # for the control of a key that sets a time

# Costs, in steps.
_COST_OF_A_RUN = 200
_COST_OF_TOO_FEW_STEPS = 200
_COST_OF_A_SLOW_START = 10_000


class _Option(NamedTuple):
    """One way to test a key."""

    cost: float
    control: Changes  # empty for the traced run itself
    treatment: Changes


def plan(law_check: LawCheck) -> list[Experiment]:
    """An experiment for each driver that can be tested, and for keys that may set the length."""
    law = law_check.law
    if law is None or not law_check.finished or not law_check.drivers:
        return []
    experiments = []
    for term in law_check.drivers:
        if not law.can_change(term.key):
            continue
        plan_test = _clock_test if term.key == _clock_key(law_check) else _driver_test
        if experiment := plan_test(law_check, law, term):
            experiments.append(experiment)
    return [*experiments, *_length_tests(law_check, law)]


def length_keys(law_check: LawCheck) -> list[str]:
    """Settings whose values suggest that they set the episode length, the likeliest first."""
    longest = law_check.timeline.training_lengths.max
    if not longest:
        return []
    framework = frameworks.named(law_check.run.trainer.framework)
    trainers_keys = framework.episode_length_keys if framework else ()
    distances = {}
    for key, value in law_check.run.trainer.values.items():
        reaches_env = key.startswith("env_config.") or key in trainers_keys
        if not reaches_env or type(value) is not int or value <= 0:
            continue
        is_factor = law_check.episode_model.is_fixed and value > 1 and longest % value == 0
        if is_factor or _is_about(longest, value):
            distances[key] = abs(longest - value)
    return sorted(distances, key=lambda key: (distances[key], key))[:_MOST_LENGTH_KEYS]


def _is_about(length: int, value: int) -> bool:
    """Envs that count up to a value are often off by one."""
    return abs(length - value) <= 1


def _clock_key(law_check: LawCheck) -> str | None:
    return law_check.prediction.clock if law_check.prediction else None


def _clock_test(law_check: LawCheck, law: Law, term: Term) -> Experiment | None:
    """Test the key through which time decides, by taking the clock away."""
    faster = law.faster_start(law.values)
    treatment = forecast(law_check, {**faster, term.key: term.neutral})
    if treatment is None or treatment.low is None:
        return None
    if faster and term.key not in faster:
        return Experiment(term.key, treatment, Rerun({**faster, term.key: _CLOCK_SECONDS}))
    return Experiment(term.key, treatment)


def _driver_test(law_check: LawCheck, law: Law, term: Term) -> Experiment | None:
    """The cheapest experiment in which the law predicts that the key changes a count."""
    for option in sorted(_options(law_check, law, term), key=lambda option: option.cost):
        if option.cost == math.inf:
            break
        treatment = forecast(law_check, option.treatment, term.evaluation)
        if treatment is None:
            continue
        if option.control:
            control = baseline = forecast(law_check, option.control, term.evaluation)
        else:
            control, baseline = (
                None,
                rerun_verdicts.exactly(law_check.timeline.counts(1, term.evaluation)),
            )
        if baseline and rerun_verdicts.separating_count(treatment, baseline):
            return Experiment(term.key, treatment, control)
    return None


def _options(law_check: LawCheck, law: Law, term: Term) -> Iterator[_Option]:
    for smaller_run in _possible_controls(law_check, law):
        # A control that switched the tested key off, to be cheap, could not show its effect.
        control = {key: value for key, value in smaller_run.items() if key != term.key or value}
        control_cost = _cost(law, estimate(law_check, control)) if control else 0
        for value in _other_values(law, term):
            treatment = {**control, term.key: value}
            cost = control_cost + _cost(law, estimate(law_check, treatment))
            yield _Option(cost, control, treatment)


def _possible_controls(law_check: LawCheck, law: Law) -> Iterator[Changes]:
    """The traced run, and changes that give smaller runs which may stand in for it."""
    faster = dict(law.faster_start(law.values))
    clock = _clock_key(law_check)
    if clock:
        faster[clock] = 0
    else:
        yield {}
    if faster:
        yield faster
    deciding = law_check.drivers[0].key
    if deciding != clock and deciding in law.adjustable_keys(law.values):
        for size in _SMALL_CONTROL_SIZES:
            yield {**faster, deciding: size}


def _other_values(law: Law, term: Term) -> list[SettingValue]:
    """Values to try in place of the key's own."""
    value = law.values[term.key] if term.value is None else term.value
    candidates = [law.resized(value, size) for size in _SMALL_VALUES]
    if isinstance(value, (int, float)):
        candidates += [near for near in (int(value // 2), 2 * value, value + 1) if near != 0]
    others: list[SettingValue] = []
    for candidate in [*candidates, term.neutral]:
        if candidate not in (None, value, *others):
            others.append(candidate)
    return others


def _cost(law: Law, rerun: Rerun | None) -> float:
    if rerun is None or rerun.high is None:
        return math.inf
    cost = rerun.high.steps + _COST_OF_A_RUN
    if rerun.high.steps < _FEWEST_STEPS:
        cost += _COST_OF_TOO_FEW_STEPS
    if law.faster_start({**law.values, **rerun.changes}):
        cost += _COST_OF_A_SLOW_START
    return cost


def _length_tests(law_check: LawCheck, law: Law) -> Iterator[Experiment]:
    """Halve each key that may set the episode length, and predict the length that follows."""
    base = _cheapest_run_with_episodes(law_check, law)
    if base is None:
        return
    longest = law_check.timeline.training_lengths.max or 0
    for key in filter(law.can_change, length_keys(law_check)):
        value = law.values[key]
        other = value // 2 if value > 1 else 2
        if _is_about(longest, value):
            expected = other + (longest - value)
        else:  # the value is a factor of the length
            expected = other * (longest // value)
        yield Experiment(key, Rerun({**base.changes, key: other}, expected_longest=expected))


def _cheapest_run_with_episodes(law_check: LawCheck, law: Law) -> Rerun | None:
    estimates = (estimate(law_check, changes) for changes in _possible_controls(law_check, law))
    reruns = [rerun for rerun in estimates if rerun is not None]
    long_enough = [each for each in reruns if each.low and each.low.episodes >= _FEWEST_EPISODES]
    return min(long_enough or reruns, key=lambda rerun: _cost(law, rerun), default=None)
