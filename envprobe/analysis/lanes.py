"""Lays a trace's episodes out for the HTML timeline, in memory that does not grow with it."""

from __future__ import annotations

import dataclasses
import math

import numpy as np

from envprobe.analysis import bars, boundaries, causes, periods
from envprobe.analysis.arrays import count_into_cells, group_starts, group_stops, has_any
from envprobe.analysis.pins import PinFinder
from envprobe.model.lanes import ENDING_BITS, Band, Lanes
from envprobe.model.summary import Summary
from envprobe.model.trace import EventChunk, Run, Trace

_MOST_LANES = 4096
_MOST_BANDS = 2000
_MOST_CELLS = 100_000  # lanes times bands
_NOT_SHOWN = -1  # the lane of an instance that has none

# For each of boundaries.ENDING_NUMBERS. An episode with no done flag was cut off by a reset.
_BIT_BY_ENDING_NUMBER = np.array(
    [ENDING_BITS[name] for name in ("cut_off", "terminated", "truncated", "both")], np.uint8
)


def build(summary: Summary, trace: Trace) -> Lanes:
    """Read the events, and return what the timeline draws."""
    builder = _LaneBuilder(summary, trace.run)
    for chunk in trace.events:
        builder.add(chunk)
    return builder.finish()


def coarser(lanes: Lanes) -> Lanes:
    """The same lanes with about half as many bars."""
    calls_per_bar = lanes.calls_per_bar * 2
    merged = bars.merge(lanes.bars, calls_per_bar)
    return dataclasses.replace(lanes, bars=merged, calls_per_bar=calls_per_bar)


def _shown_instances(summary: Summary) -> list[int]:
    """All instances; or those with a finding, the outliers, and an even sample of the rest."""
    everyone = range(len(summary.instances))
    if len(everyone) <= _MOST_LANES:
        return list(everyone)
    named = [each.instance for each in summary.findings if each.instance is not None]
    outliers = [index for index in everyone if summary.instances[index].outlier]
    notable = [index for index in named if index in everyone] + outliers
    shown = set(notable[: _MOST_LANES // 2])
    sample = np.linspace(0, everyone[-1], _MOST_LANES - len(shown)).astype(int)
    return sorted(shown.union(sample.tolist()))


def _bands(iterations: int, per_band: int) -> list[Band]:
    firsts = range(1, iterations + 1, per_band)
    setup = Band(0, 0)
    return [setup, *(Band(first, min(first + per_band - 1, iterations)) for first in firsts)]


class _LaneBuilder:
    def __init__(self, summary: Summary, run: Run) -> None:
        instances = len(run.instances)
        self._run = run
        self._shown = _shown_instances(summary)
        self._lane_of_instance = np.full(instances, _NOT_SHOWN)
        self._lane_of_instance[self._shown] = np.arange(len(self._shown))

        most_bands = min(_MOST_BANDS, _MOST_CELLS // max(len(self._shown), 1))
        self._iterations_per_band = max(math.ceil(len(run.iterations) / most_bands), 1)
        self._bands = _bands(len(run.iterations), self._iterations_per_band)
        self._calls = np.zeros((len(self._shown), len(self._bands)), np.int64)

        self._bars = bars.BarCollector()
        self._pins = PinFinder(summary.findings, instances)
        self._open_episodes = boundaries.OpenEpisodes()
        self._open_episodes.grow(instances)
        # About each instance's latest boundary: which call it was, and for a reset its cause.
        self._latest_call_number = np.zeros(instances, np.int64)
        self._latest_cause_bit = np.zeros(instances, np.uint8)

    def add(self, chunk: EventChunk) -> None:
        self._count_calls(chunk)
        found = boundaries.split(chunk, periods.of_events(chunk), self._open_episodes)
        if len(found.instance) == 0:
            return
        # Each instance's boundaries are one group of neighbouring rows.
        first_rows = group_starts(found.instance)
        last_rows = group_stops(first_rows, len(found.instance)) - 1
        present = found.instance[first_rows]

        own_resets = found.is_reset.astype(np.uint8)
        calls_before = self._latest_call_number[present]
        call_numbers = _running_sums(found.steps + own_resets, first_rows, calls_before)
        self._pins.add(found, call_numbers)

        # An episode was begun by the boundary before the one that closes it, if that is a reset.
        cause_bits = np.zeros(len(found.instance), np.uint8)
        cause_bits[found.resets] = 1 << causes.of_resets(found, chunk, self._run.origins).cause
        previous_cause_bits = np.roll(cause_bits, 1)
        previous_cause_bits[first_rows] = self._latest_cause_bit[present]

        # A reset that closes an episode is not part of it: it belongs to the next bar.
        rows = found.closing
        ending_numbers = np.where(found.is_reset.take(rows), 0, found.ending_numbers(rows))
        self._add_episodes(
            instance=found.instance.take(rows),
            end=call_numbers.take(rows) - own_resets.take(rows),
            steps=found.steps.take(rows),
            ending_bits=_BIT_BY_ENDING_NUMBER.take(ending_numbers),
            cause_bits=previous_cause_bits.take(rows),
        )
        self._latest_call_number[present] = call_numbers[last_rows]
        self._latest_cause_bit[present] = cause_bits[last_rows]

    def finish(self) -> Lanes:
        running = self._open_episodes.running()
        steps = self._open_episodes.steps[running]
        self._add_episodes(
            instance=running,
            end=self._latest_call_number[running] + steps,
            steps=steps,
            ending_bits=np.full(len(running), ENDING_BITS["running"]),
            cause_bits=self._latest_cause_bit[running],
        )
        all_bars = self._bars.finish()
        return Lanes(
            instances=self._shown,
            bands=self._bands,
            calls=self._calls,
            bars=all_bars,
            calls_per_bar=self._bars.calls_per_bar,
            pins=list(self._pins.pins(self._lane_of_instance, self._calls.sum(axis=1))),
        )

    def _count_calls(self, chunk: EventChunk) -> None:
        lane = self._lane_of_instance.take(chunk["instance"])
        # Rounded up, so that the setup has band 0 to itself.
        band = (chunk["iteration"] + (self._iterations_per_band - 1)) // self._iterations_per_band
        is_drawn = (lane != _NOT_SHOWN) & ~has_any(chunk["flags"], boundaries.OUTSIDE_EPISODES)
        if not is_drawn.all():
            lane, band = lane[is_drawn], band[is_drawn]
        count_into_cells(self._calls, lane, band)

    def _add_episodes(
        self,
        instance: np.ndarray,
        end: np.ndarray,
        steps: np.ndarray,
        ending_bits: np.ndarray,
        cause_bits: np.ndarray,
    ) -> None:
        """Add a bar for each episode. Its cause bit is 0 if no reset began it."""
        lane = self._lane_of_instance.take(instance)
        columns = {
            "lane": lane,
            "end": end,
            "steps": steps,
            "resets": cause_bits != 0,
            "episodes": np.ones_like(steps),
            "longest": steps,
            "endings": ending_bits,
            "causes": cause_bits,
        }
        is_shown = lane != _NOT_SHOWN
        if not is_shown.all():
            columns = {name: column[is_shown] for name, column in columns.items()}
        self._bars.add(columns)


def _running_sums(values: np.ndarray, starts: np.ndarray, initial: np.ndarray) -> np.ndarray:
    """The cumulative sum within each group, from its `initial` value. It overwrites `values`."""
    values[starts] += initial
    # One cumulative sum serves all groups, if each begins by taking off the total before it.
    totals = np.add.reduceat(values, starts)
    values[starts[1:]] -= totals[:-1]
    return np.cumsum(values, out=values)
