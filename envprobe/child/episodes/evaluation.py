"""Notes how each of evaluation's first episodes began and ended, to tell if they are all one."""

from __future__ import annotations

import weakref
import zlib
from dataclasses import dataclass

from envprobe.families.support.results import Outcome, Start, Value
from envprobe.model import messages
from envprobe.model.episode_notes import EvaluationEpisode
from envprobe.recording import session
from envprobe.recording.instances import TrackedEnv


@dataclass
class _Evaluated:
    iteration: int
    evaluation: int = 1
    start: int | None = None  # the running episode's first observation, as a digest


_instances: weakref.WeakKeyDictionary[TrackedEnv, _Evaluated] = weakref.WeakKeyDictionary()


def on_start(instance: TrackedEnv, start: Start) -> None:
    """A reset with no end since the one before begins another evaluation."""
    iteration, state = session.require().iteration, _instances.get(instance)
    if state is None or state.iteration != iteration:
        state = _instances[instance] = _Evaluated(iteration)
    elif state.start is not None:
        state.evaluation += 1
    state.start = _digest(start.observation)


def on_ending(instance: TrackedEnv, outcome: Outcome) -> None:
    """Report the episode, if both of its observations could be read."""
    state, end = _instances.get(instance), _digest(outcome.observation)
    if state is None:
        return
    start, state.start = state.start, None
    if start is not None and end is not None:
        episode = EvaluationEpisode(state.iteration, state.evaluation, start << 31 ^ end)
        session.require().send(messages.EvaluationEpisodeSeen(episode))


def _digest(observation: Value) -> int | None:
    """Of its numbers, and the same in every process. None if it holds none."""
    from envprobe.rules.support import contents  # which needs NumPy

    arrays = [array.tobytes() for _, array in contents.arrays_in(observation)]
    return zlib.crc32(b"".join(arrays)) >> 1 if arrays else None
