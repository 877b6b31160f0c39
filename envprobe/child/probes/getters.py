"""Asks the env for its observation again after a reset, by the method that its steps use."""

from __future__ import annotations

import inspect
from types import FrameType

from envprobe.child.probes import entropy, profiling
from envprobe.child.probes.actions import RandomActions
from envprobe.child.probes.copies import EnvCopy, guarded
from envprobe.child.probes.probe_results import GetterDisagrees
from envprobe.rules.support import contents, describing

_EPISODES = 8
_STEPS_PER_EPISODE = 2
_FEWEST_AGREEING_STEPS = 4
_ROUNDING = 1e-5


def compare_with_reset(copy: EnvCopy) -> GetterDisagrees | None:
    """A reset that returns the same wrong observation on every copy looks right from outside."""
    entropy.fix(0)
    getter = _find_getter(copy)
    if getter is None:
        return None
    wrong, agreeing_steps = None, 0
    for seed in range(_EPISODES):
        copy.reset(seed)
        returned = describing.show(copy.observation)
        if not _agrees(copy, getter):
            wrong = wrong or returned
        actions = RandomActions(seed)
        while copy.steps < _STEPS_PER_EPISODE and not copy.step(actions):
            if not _agrees(copy, getter):  # it draws noise, or moves a stack of frames on
                return None
            agreeing_steps += 1
        if wrong and agreeing_steps >= _FEWEST_AGREEING_STEPS:
            return GetterDisagrees(copy, getter, wrong)
    return None


def _find_getter(copy: EnvCopy) -> str | None:
    """The last method that a step calls which needs no argument, and returns the observation."""
    returned: list[tuple[str, object]] = []

    def on_event(frame: FrameType, event: str, value: object) -> None:
        if event == "return" and value is not None and profiling.is_method_of(frame, copy.env):
            returned.append((frame.f_code.co_name, value))

    copy.reset(0)
    actions = RandomActions(0)
    with profiling.calls_shown_to(on_event):
        copy.step(actions)
    names = (name for name, value in reversed(returned) if _is_same(value, copy.observation))
    return next((name for name in names if _needs_no_argument(copy.env, name)), None)


def _needs_no_argument(env: object, name: str) -> bool:
    method = getattr(type(env), name, None)
    if not inspect.isfunction(method):
        return False
    _self, *others = inspect.signature(method).parameters.values()
    return all(each.default is not each.empty for each in others)


def _agrees(copy: EnvCopy, getter: str) -> bool:
    frozen, numbers = contents.freeze(copy.observation), contents.numbers_in(copy.observation)
    again = guarded(getter, getattr(copy.env, getter))  # which may overwrite the observation
    if numbers.size:
        return contents.distance(contents.numbers_in(again), numbers) <= _ROUNDING
    return contents.freeze(again) == frozen


def _is_same(value: object, observation: object) -> bool:
    """A step may convert what its getter gave. One number alone may be equal by chance."""
    if value is observation:
        return True
    numbers = contents.numbers_in(observation)
    return numbers.size > 1 and contents.distance(contents.numbers_in(value), numbers) <= _ROUNDING
