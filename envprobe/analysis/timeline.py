"""Counts everything that a report shows, in memory that does not grow with the events."""

from __future__ import annotations

import itertools
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from envprobe.analysis import boundaries, causes, periods
from envprobe.analysis.arrays import count_into, count_into_cells, count_values, grown, has_any
from envprobe.analysis.boundaries import Boundaries, OpenEpisodes
from envprobe.analysis.causes import CAUSES
from envprobe.analysis.count_table import UNCOUNTED_COLUMN, CountTable
from envprobe.analysis.sequences import InstanceUse, Sequences
from envprobe.model import flags
from envprobe.model.law import ENDLESS
from envprobe.model.summary import Cause, Endings, Lengths
from envprobe.model.trace import Counts, EventChunk, Returns, Run

_AGENTS_OBSERVED = 0xFFFF  # these bits of a multi-agent step's detail


class CauseAndOrigin(NamedTuple):
    """Why resets were made, and from where."""

    cause: Cause
    origin: int  # an index into Run.origins


@dataclass(frozen=True)
class Timeline:
    """The counts of a run, by period and by instance."""

    run: Run
    by_period: CountTable
    by_instance: CountTable
    endings_by_period: np.ndarray  # episodes, with a column for each of boundaries.ENDING_NUMBERS
    evaluation_steps: np.ndarray  # of each instance
    open: OpenEpisodes  # at the end of the events
    length_counts: Counter[int]  # training episodes, by their length
    reset_causes: Counter[CauseAndOrigin]
    abandoned_by_rounds: int  # steps in episodes that a new sampling round cut off
    inferred_resets: int
    episodes_without_start: int  # they ended on an instance that had no reset before

    # What a law is given, in order. An episode that was cut off or is still running is ENDLESS.
    lengths: dict[InstanceUse, np.ndarray]
    agents: dict[InstanceUse, np.ndarray]  # how many each step of a multi-agent env observed
    lengths_are_whole: bool  # else there were too many to keep

    def counts(self, iteration: int, evaluation: bool = False) -> Counts:
        """The counts of an iteration's training, or of its evaluation."""
        return self.by_period.counts(periods.of_iteration(iteration, evaluation))

    def finished_counts(self) -> list[Counts]:
        """The counts of each iteration that finished, up to the first that shares its row."""
        records = enumerate(
            itertools.takewhile(lambda each: each.merged == 1, self.run.iterations), 1
        )
        return [self.counts(number) for number, record in records if record.seconds is not None]

    def endings(self, iteration: int) -> Endings:
        """How an iteration's training episodes ended."""
        row = self.endings_by_period[periods.of_iteration(iteration)]
        _, terminated, truncated, both = row.tolist()
        return Endings(terminated, truncated, both)

    @property
    def totals(self) -> Counts:
        """The counts of the whole run."""
        return self.by_period.counts(periods.WHOLE_RUN)

    @property
    def has_evaluation_in_iterations(self) -> bool:
        """True if some iteration's evaluation took a step."""
        return self.by_period.counts(periods.EVALUATION_IN_ITERATIONS).steps > 0

    @property
    def training_instances(self) -> list[int]:
        """The instances that took a step outside evaluation."""
        return np.flatnonzero(self.by_instance.steps > self.evaluation_steps).tolist()

    @property
    def agents_as_instances(self) -> int:
        """How many of those are the agents of one real env. 1 unless that is the same for all."""
        run = self.run
        if all(each.agents_as_lanes == 1 for each in run.env_types):
            return 1
        kinds = {run.instances[index].env_type for index in self.training_instances}
        counts = {run.env_types[kind].agents_as_lanes for kind in kinds}
        return max(counts.pop(), 1) if len(counts) == 1 else 1

    @property
    def training_endings(self) -> Endings:
        """How the training episodes ended."""
        _, terminated, truncated, both = self.endings_by_period[periods.TRAINING].sum(0).tolist()
        return Endings(terminated, truncated, both)

    @property
    def training_returns(self) -> Returns:
        """The returns of the training episodes."""
        return self.by_period.returns(periods.TRAINING)

    @property
    def training_lengths(self) -> Lengths:
        """The lengths of the training episodes, or under --predict of those played in setup."""
        if self.run.status == "predicted":
            return self.by_period.lengths(periods.SETUP_AND_TRAINING)
        return self.by_period.lengths(periods.TRAINING)


class TimelineBuilder:
    """Adds up chunks of events. Each method takes the Run as it is by then."""

    def __init__(self) -> None:
        self._by_period = CountTable()
        self._by_instance = CountTable()
        self._endings = np.zeros((0, boundaries.ENDING_NUMBERS), np.int64)
        self._evaluation_steps = np.zeros(0, np.int64)
        self._length_counts: Counter[int] = Counter()
        self._reset_causes: Counter[int] = Counter()  # by origin * len(CAUSES) + cause
        self._abandoned_by_rounds = 0
        self._inferred_resets = 0
        self._episodes_without_start = 0
        self._lengths = Sequences()
        self._agents = Sequences()

    def add(self, run: Run, chunk: EventChunk, period: np.ndarray, found: Boundaries) -> None:
        """Count a chunk, given the period of each event and the chunk's boundaries."""
        self._grow(run)
        self._add_calls(run, chunk, period)
        self._add_finished_episodes(run, found)
        self._add_reset_causes(run, chunk, found)
        if self._lengths.is_whole:
            rows = found.closing
            self._keep_lengths(
                run,
                instance=found.instance.take(rows),
                period=found.last_period.take(rows),
                lengths=np.where(found.is_reset.take(rows), ENDLESS, found.steps.take(rows)),
            )

    def finish(self, run: Run, open_episodes: OpenEpisodes) -> Timeline:
        """Return the counts. Nothing may be added afterwards."""
        self._grow(run)
        running = open_episodes.running()
        endless = np.full(len(running), ENDLESS)
        self._keep_lengths(run, running, open_episodes.last_period[running], endless)
        # Sorted, so that the order does not depend on how the events were cut into chunks.
        length_counts = Counter(dict(sorted(self._length_counts.items())))
        reset_causes: Counter[CauseAndOrigin] = Counter()
        for key, resets in sorted(self._reset_causes.items()):
            origin, cause = divmod(key, len(CAUSES))
            reset_causes[CauseAndOrigin(CAUSES[cause], origin)] = resets
        return Timeline(
            run=run,
            by_period=self._by_period,
            by_instance=self._by_instance,
            endings_by_period=self._endings,
            evaluation_steps=self._evaluation_steps,
            open=open_episodes,
            length_counts=length_counts,
            reset_causes=reset_causes,
            abandoned_by_rounds=self._abandoned_by_rounds,
            inferred_resets=self._inferred_resets,
            episodes_without_start=self._episodes_without_start,
            lengths=self._lengths.grouped(),
            agents=self._agents.grouped(),
            lengths_are_whole=self._lengths.is_whole and self._agents.is_whole,
        )

    def _grow(self, run: Run) -> None:
        period_count = periods.total(len(run.iterations))
        self._by_period.grow(period_count)
        self._endings = grown(self._endings, period_count)
        self._by_instance.grow(len(run.instances))
        self._evaluation_steps = grown(self._evaluation_steps, len(run.instances))

    def _add_calls(self, run: Run, chunk: EventChunk, period: np.ndarray) -> None:
        bits, instance = chunk["flags"], chunk["instance"]
        column = bits & (flags.RESET | flags.STEP)
        column[has_any(bits, flags.UNCOUNTED)] = UNCOUNTED_COLUMN
        self._by_period.add_calls(period, column)
        self._by_instance.add_calls(instance, column)

        is_reset, is_step = column == flags.RESET, column == flags.STEP
        count_into(self._evaluation_steps, instance[is_step & has_any(bits, flags.EVALUATION)])
        self._inferred_resets += int(np.count_nonzero(is_reset & has_any(bits, flags.INFERRED)))

        if self._agents.is_whole and any(each.has_agents for each in run.env_types):
            has_agents = [run.env_types[each.env_type].has_agents for each in run.instances]
            kept = is_step & np.array(has_agents, bool).take(instance) & _is_for_law(run, period)
            observed = chunk["detail"][kept] & _AGENTS_OBSERVED
            self._agents.add(run, instance[kept], period[kept], observed)

    def _add_finished_episodes(self, run: Run, found: Boundaries) -> None:
        rows = np.flatnonzero(~found.is_reset)
        period, lengths = found.period.take(rows), found.steps.take(rows)
        self._by_period.add_episodes(period, lengths)
        self._by_period.add_returns(period, found.reward.take(rows))
        self._by_instance.add_episodes(found.instance.take(rows), lengths)
        count_into_cells(self._endings, period, found.ending_numbers(rows))

        had_no_reset = found.previous.take(rows) == boundaries.NONE
        self._episodes_without_start += int(np.count_nonzero(had_no_reset))

        is_aside = has_any(period, periods.EVALUATION | periods.BETWEEN)
        self._length_counts.update(count_values(lengths[_is_for_law(run, period) & ~is_aside]))

    def _add_reset_causes(self, run: Run, chunk: EventChunk, found: Boundaries) -> None:
        resets = causes.of_resets(found, chunk, run.origins)
        self._reset_causes.update(count_values(resets.origin * len(CAUSES) + resets.cause))
        new_rounds = found.resets[resets.cause == CAUSES.index("new_round")]
        self._abandoned_by_rounds += int(found.steps[new_rounds].sum())

    def _keep_lengths(
        self, run: Run, instance: np.ndarray, period: np.ndarray, lengths: np.ndarray
    ) -> None:
        kept = _is_for_law(run, period)
        self._lengths.add(run, instance[kept], period[kept], lengths[kept])


def _is_for_law(run: Run, period: np.ndarray) -> np.ndarray:
    """True for the periods whose episodes a law is given: those inside an iteration."""
    if run.status == "predicted":  # then the only episodes are the ones played in setup
        return np.ones(len(period), bool)
    return np.asarray((period >= periods.FIRST_AFTER_SETUP) & ~has_any(period, periods.BETWEEN))
