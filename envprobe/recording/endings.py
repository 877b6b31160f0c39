"""Shows the first ends of episodes to a listener, from the fast path as from the slow one.

The inspector sees only an env's first calls, which a long episode outlasts.
"""

from __future__ import annotations

from envprobe.families.support.results import Outcome
from envprobe.recording.instances import TrackedEnv
from envprobe.recording.listeners import LISTENERS
from envprobe.recording.log import LOG
from envprobe.runfolder import layout

PER_INSTANCE = 50
PER_PROCESS = 400  # each instance's first is shown in any case
IN_EVALUATION = 100  # further ones, in each process


class _Shown:
    def __init__(self) -> None:
        self.endings = self.in_evaluation = 0


_shown = _Shown()


def forget_all() -> None:
    """Start to count anew."""
    _shown.endings = _shown.in_evaluation = 0


def are_wanted(instance: TrackedEnv) -> bool:
    """True if `show` should get the instance's next ending."""
    return _is_among_first(instance) or is_early_evaluation()


def is_early_evaluation() -> bool:
    """True during evaluation, until enough of its episodes have been seen."""
    is_evaluating = LOG.phase_words[layout.PHASE] & layout.IN_EVALUATION
    return bool(is_evaluating) and _shown.in_evaluation < IN_EVALUATION


def show(env: object, instance: TrackedEnv, outcome: Outcome) -> None:
    """A counted step has ended an episode."""
    if LISTENERS.endings is None or not instance.is_sure:
        return
    if _is_among_first(instance):
        instance.endings_shown += 1
        _shown.endings += 1
        LISTENERS.endings.on_early_ending(env, instance, outcome)
    if is_early_evaluation():
        _shown.in_evaluation += 1
        LISTENERS.endings.on_evaluation_ending(instance, outcome)


def show_start(env: object, instance: TrackedEnv, result: object) -> None:
    """A counted reset has returned."""
    if LISTENERS.endings is not None and is_early_evaluation():
        start = instance.family_of(env).read_reset(env, result)
        LISTENERS.endings.on_evaluation_start(instance, start)


def _is_among_first(instance: TrackedEnv) -> bool:
    if instance.history.are_short_lived or instance.endings_shown >= PER_INSTANCE:
        return False
    return _shown.endings < PER_PROCESS or not instance.endings_shown
