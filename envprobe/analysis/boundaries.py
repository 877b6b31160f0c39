"""Reduces a stream of events to its boundaries: the resets, and the steps that end an episode."""

from __future__ import annotations

import functools
from dataclasses import dataclass

import numpy as np

from envprobe.analysis.arrays import group_starts, group_stops, grown, has_any
from envprobe.model import flags
from envprobe.model.trace import EventChunk

# The kinds of boundary. NONE is what comes before an instance's first one.
NONE, RESET, DONE = 0, 1, 2

# Calls with one of these flags belong to no episode.
OUTSIDE_EPISODES = flags.UNCOUNTED | flags.AFTER_EPISODE

# Done flags, divided by TERMINATED: 0 for none, 1 for terminated, 2 for truncated, 3 for both.
ENDING_NUMBERS = 4

_MOST_16_BIT_INSTANCES = 2**16


@dataclass
class Boundaries:
    """The boundaries of one chunk, sorted by instance and then in order. Each field is a column."""

    position: np.ndarray  # in the chunk
    instance: np.ndarray
    is_reset: np.ndarray  # else a step that ended an episode
    flags: np.ndarray
    steps: np.ndarray  # since the instance's previous boundary, this event included
    reward: np.ndarray  # the sum over those steps
    previous: np.ndarray  # the kind of that previous boundary
    period: np.ndarray
    last_period: np.ndarray  # of the latest of those steps, or else of the previous boundary

    @functools.cached_property
    def resets(self) -> np.ndarray:
        """The rows that are resets."""
        return np.flatnonzero(self.is_reset)

    @functools.cached_property
    def closing(self) -> np.ndarray:
        """The rows that close an episode: done steps, and resets that cut one off.

        A reset that follows a reset cuts off an episode of no steps.
        """
        is_in_episode = (self.steps > 0) | (self.previous == RESET)
        return np.flatnonzero(~self.is_reset | is_in_episode)

    def ending_numbers(self, rows: np.ndarray) -> np.ndarray:
        """How each of these rows ended its episode; see ENDING_NUMBERS. Not valid for a reset."""
        return np.asarray((self.flags.take(rows) & flags.DONE) // flags.TERMINATED)


class OpenEpisodes:
    """For each instance, what has happened since its latest boundary."""

    def __init__(self) -> None:
        self.steps = np.zeros(0, np.int64)
        self.reward = np.zeros(0, np.float64)
        self.previous = np.zeros(0, np.uint8)  # the kind of that boundary
        self.last_period = np.zeros(0, np.int32)  # of the instance's latest call

    def grow(self, instances: int) -> None:
        """Make room for so many instances."""
        self.steps = grown(self.steps, instances)
        self.reward = grown(self.reward, instances)
        self.previous = grown(self.previous, instances, NONE)
        self.last_period = grown(self.last_period, instances)

    def running(self) -> np.ndarray:
        """The instances that are in the middle of an episode, even one without a step yet."""
        return np.flatnonzero((self.previous == RESET) | (self.steps > 0))


def split(chunk: EventChunk, period: np.ndarray, open_episodes: OpenEpisodes) -> Boundaries:
    """Find the chunk's boundaries, and move `open_episodes` on to the chunk's end.

    `period` has the period of each event.
    """
    calls = _sort_by_instance(chunk, period, len(open_episodes.steps))
    boundary_calls = np.flatnonzero(has_any(calls.flags, flags.RESET | flags.DONE))
    found = _as_one_sequence(calls, boundary_calls)

    # Each instance's calls are one group of neighbours, and so are its boundaries.
    starts = group_starts(calls.instance)
    stops = group_stops(starts, len(calls.instance))
    present = calls.instance[starts]
    first_row = np.searchsorted(boundary_calls, starts)
    last_row = np.searchsorted(boundary_calls, stops) - 1
    has_boundary = first_row <= last_row
    first_row, last_row = first_row[has_boundary], last_row[has_boundary]

    _add_rewards(found, calls, boundary_calls, starts, first_row, open_episodes)
    steps_before_first = boundary_calls[first_row] - starts[has_boundary]
    _continue_open_episodes(found, first_row, steps_before_first, open_episodes)

    # An instance with no boundary here adds all of its calls to its open episode.
    # Any other has a new open episode, of the calls after its last boundary.
    open_episodes.steps[present] += stops - starts
    restarted = present[has_boundary]
    open_episodes.steps[restarted] = stops[has_boundary] - 1 - boundary_calls[last_row]
    open_episodes.previous[restarted] = _kinds(found.is_reset[last_row])
    open_episodes.last_period[present] = calls.period[stops - 1]
    return found


@dataclass
class _SortedCalls:
    """The calls that make up episodes, sorted by instance and then in order."""

    position: np.ndarray  # in the chunk
    instance: np.ndarray
    flags: np.ndarray
    period: np.ndarray
    reward: np.ndarray


def _sort_by_instance(chunk: EventChunk, period: np.ndarray, instances: int) -> _SortedCalls:
    # NumPy sorts 16-bit numbers in linear time.
    narrowest = np.uint16 if instances <= _MOST_16_BIT_INSTANCES else np.uint32
    instance = chunk["instance"].astype(narrowest)
    position = np.argsort(instance, kind="stable")
    is_left_out = has_any(chunk["flags"], OUTSIDE_EPISODES)
    if is_left_out.any():
        position = position[~is_left_out.take(position)]
    return _SortedCalls(
        position=position,
        instance=instance.take(position),
        flags=chunk["flags"].take(position),
        period=period.take(position),
        reward=chunk["reward"].take(position),
    )


def _as_one_sequence(calls: _SortedCalls, boundary_calls: np.ndarray) -> Boundaries:
    """Describe each boundary as if it followed the one in the row above.

    That is right for all but each instance's first, which the caller corrects.
    """
    bits = calls.flags.take(boundary_calls)
    is_reset = has_any(bits, flags.RESET)
    # A done step is the last step of its episode. For a reset, that is the call before it.
    last_steps = boundary_calls - is_reset.astype(np.uint8)
    previous_boundaries = np.roll(boundary_calls, 1)
    return Boundaries(
        position=calls.position.take(boundary_calls),
        instance=calls.instance.take(boundary_calls),
        is_reset=is_reset,
        flags=bits,
        steps=last_steps - previous_boundaries,
        reward=np.zeros(len(boundary_calls)),
        previous=np.roll(_kinds(is_reset), 1),
        period=calls.period.take(boundary_calls),
        last_period=calls.period.take(last_steps),
    )


def _add_rewards(
    found: Boundaries,
    calls: _SortedCalls,
    boundary_calls: np.ndarray,
    starts: np.ndarray,
    first_rows: np.ndarray,
    open_episodes: OpenEpisodes,
) -> None:
    """Sum the rewards of each stretch of an instance's calls, up to a boundary or to their end."""
    if not len(starts):
        return
    begins_stretch = np.zeros(len(calls.reward) + 1, bool)
    begins_stretch[starts] = begins_stretch[boundary_calls + 1] = True
    firsts = np.flatnonzero(begins_stretch[:-1])
    lasts = group_stops(firsts, len(calls.reward)) - 1
    is_closed = has_any(calls.flags.take(lasts), flags.RESET | flags.DONE)
    with np.errstate(invalid="ignore"):  # infinities of both signs
        sums = np.add.reduceat(calls.reward, firsts, dtype=np.float64)
        found.reward[:] = sums[is_closed]
        restarted = found.instance[first_rows]
        found.reward[first_rows] += open_episodes.reward[restarted]
        open_episodes.reward[restarted] = 0
        open_episodes.reward[calls.instance.take(lasts[~is_closed])] += sums[~is_closed]


def _continue_open_episodes(
    found: Boundaries, rows: np.ndarray, steps_before: np.ndarray, open_episodes: OpenEpisodes
) -> None:
    """Correct each instance's first boundary, at `rows`: it follows on from earlier chunks."""
    instance, is_reset = found.instance[rows], found.is_reset[rows]
    steps_in_chunk = np.where(is_reset, steps_before, steps_before + 1)
    found.steps[rows] = open_episodes.steps[instance] + steps_in_chunk
    found.previous[rows] = open_episodes.previous[instance]
    found.last_period[rows] = np.where(
        steps_in_chunk > 0, found.last_period[rows], open_episodes.last_period[instance]
    )


def _kinds(is_reset: np.ndarray) -> np.ndarray:
    return np.where(is_reset, np.uint8(RESET), np.uint8(DONE))
