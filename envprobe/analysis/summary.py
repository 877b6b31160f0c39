"""Fills in a report's numbers. Its sentences come from render/, and its findings from rules/."""

from __future__ import annotations

import math
import shlex
import statistics
from collections import Counter

import numpy as np

from envprobe.analysis import periods, trainer_counts
from envprobe.analysis.lawcheck import LawCheck
from envprobe.analysis.timeline import Timeline
from envprobe.model.paths import Site
from envprobe.model.summary import (
    Cause,
    FrameworkSummary,
    HistogramBin,
    InstanceSummary,
    IterationSummary,
    Measured,
    ResetCause,
    Summary,
)
from envprobe.model.trace import BlindSpot, Counts

_HISTOGRAM_BINS = 8

# An outlier's number of episodes is further from the median than each of these allows.
_FEWEST_INSTANCES_FOR_OUTLIERS = 3
_OUTLIER_DEVIATIONS = 4  # standard deviations, both as seen and as chance would give them
_OUTLIER_SHARE = 0.25  # of the median
_OUTLIER_EPISODES = 3
_MOST_SHARE_BY_CHANCE = 0.9  # of the median, so that an instance with no episode can stand out
_DEVIATION_PER_MEDIAN_DISTANCE = 1.5  # in a normal distribution


def summarise(law_check: LawCheck) -> Summary:
    """The report without its answer, its explanation and its findings."""
    run, timeline = law_check.run, law_check.timeline
    summary = Summary(
        status=run.status,
        target=run.target,
        framework=FrameworkSummary(run.trainer.framework, run.trainer.algorithm),
        iteration_bound=run.trainer.iteration_bound,
        no_learn=run.no_learn,
        histogram=_histogram(timeline.length_counts),
        dropped_events=run.dropped_events,
        blind_spots=_list_blind_spots(law_check),
        suggestion=run.suggestion,
        notes=list(run.notes),
        failure=run.failure,
        traceback=run.traceback,
        output_tail=run.output_tail,
        versions=run.versions,
        command=shlex.join(["envprobe", *run.command]) if run.command else None,
    )
    if run.status == "predicted":
        count = len(law_check.prediction.iterations) if law_check.prediction else 1
        summary.iterations = [IterationSummary(finished=False) for _ in range(count)]
    else:
        _add_measured_counts(summary, law_check)
    predicted = law_check.predicted_counts()
    for number, iteration in enumerate(summary.iterations, 1):
        if number in predicted:
            iteration.predicted_steps = predicted[number].steps
    return summary


def _list_blind_spots(law_check: LawCheck) -> list[BlindSpot] | None:
    """Return None for a trace from before blind spots were recorded."""
    recorded = law_check.run.blind_spots
    return None if recorded is None else recorded + trainer_counts.create_blind_spots(law_check)


def _add_measured_counts(summary: Summary, law_check: LawCheck) -> None:
    timeline, by_period = law_check.timeline, law_check.timeline.by_period
    summary.setup = _measured(by_period.counts(periods.SETUP))
    agents = timeline.agents_as_instances
    summary.iterations = [
        _iteration(law_check, number, agents)
        for number in range(1, len(law_check.run.iterations) + 1)
    ]
    summary.between_iterations = _measured(
        by_period.counts(periods.BETWEEN_ITERATIONS),
        by_period.counts(periods.EVALUATION_BETWEEN_ITERATIONS),
    )
    evaluation = _measured(
        by_period.counts(periods.EVALUATION_IN_SETUP),
        by_period.counts(periods.EVALUATION_BETWEEN_ITERATIONS),
    )
    summary.evaluation = evaluation if evaluation.resets or evaluation.steps else None
    summary.totals = _measured(timeline.totals)
    summary.instances = [
        _instance(timeline, index) for index in range(len(law_check.run.instances))
    ]
    training = [instance for instance in summary.instances if not instance.evaluation]
    _mark_outliers(training, timeline.length_counts)
    summary.reset_causes = _reset_causes(timeline)
    summary.discarded_steps = timeline.abandoned_by_rounds
    if law_check.prediction and law_check.state == "agrees":
        summary.discarded_steps = max(summary.discarded_steps, law_check.prediction.discarded)


def _measured(*parts: Counts) -> Measured:
    """The sum of the parts."""
    return Measured(
        resets=sum(part.resets for part in parts),
        steps=sum(part.steps for part in parts),
        episodes=sum(part.episodes for part in parts),
    )


def _iteration(law_check: LawCheck, number: int, agents: int) -> IterationSummary:
    timeline, record = law_check.timeline, law_check.run.iterations[number - 1]
    returns = timeline.by_period.returns(periods.of_iteration(number))
    return IterationSummary(
        **vars(timeline.counts(number)),
        episode_lengths=timeline.by_period.lengths(periods.of_iteration(number)),
        ended_by=timeline.endings(number),
        evaluation=Measured(**vars(timeline.counts(number, evaluation=True))),
        finished=record.seconds is not None,
        reported=record.reported,
        merged=record.merged,
        episode_returns=returns,
        agent_returns=returns if agents > 1 else record.agent_returns,
        underlying=_underlying(timeline.counts(number), agents),
    )


def _underlying(counts: Counts, agents: int) -> Measured | None:
    """A real env's agents are reset, stepped and ended together."""
    if agents == 1 or any(count % agents for count in vars(counts).values()):
        return None
    return Measured(**{name: count // agents for name, count in vars(counts).items()})


def _instance(timeline: Timeline, index: int) -> InstanceSummary:
    instance, counts = timeline.run.instances[index], timeline.by_instance.counts(index)
    only_evaluates = counts.steps > 0 and counts.steps == int(timeline.evaluation_steps[index])
    return InstanceSummary(
        **vars(counts),
        episode_lengths=timeline.by_instance.lengths(index),
        runner=instance.runner,
        slot=instance.slot,
        process=instance.process,
        evaluation=instance.evaluation or only_evaluates,
    )


def _mark_outliers(instances: list[InstanceSummary], length_counts: Counter[int]) -> None:
    """Mark those whose number of episodes is far from the others', beyond what chance explains."""
    if len(instances) < _FEWEST_INSTANCES_FOR_OUTLIERS or not length_counts:
        return
    median = statistics.median(each.episodes for each in instances)
    median_distance = statistics.median(abs(each.episodes - median) for each in instances)
    deviation_seen = _DEVIATION_PER_MEDIAN_DISTANCE * median_distance
    deviation_by_chance = _deviation_by_chance(median, length_counts)
    limit = max(
        _OUTLIER_DEVIATIONS * deviation_seen,
        min(_OUTLIER_DEVIATIONS * deviation_by_chance, _MOST_SHARE_BY_CHANCE * median),
        _OUTLIER_SHARE * median,
        _OUTLIER_EPISODES,
    )
    for each in instances:
        each.outlier = abs(each.episodes - median) > limit


def _deviation_by_chance(episodes: float, length_counts: Counter[int]) -> float:
    """The standard deviation of the number of episodes that fit into a given number of steps.

    It is the square root of that number, times the lengths' deviation relative to their mean.
    """
    lengths, weights = np.array(list(length_counts)), list(length_counts.values())
    mean = np.average(lengths, weights=weights)
    relative_variance = np.average((lengths / mean - 1) ** 2, weights=weights)
    return math.sqrt(episodes * relative_variance)


def _histogram(length_counts: Counter[int]) -> list[HistogramBin]:
    if not length_counts:
        return []
    shortest, longest = min(length_counts), max(length_counts)
    width = math.ceil((longest - shortest + 1) / _HISTOGRAM_BINS)
    bins = [
        HistogramBin(low, min(low + width - 1, longest), episodes=0)
        for low in range(shortest, longest + 1, width)
    ]
    for length, episodes in length_counts.items():
        bins[(length - shortest) // width].episodes += episodes
    return bins


def _reset_causes(timeline: Timeline) -> list[ResetCause]:
    """The commonest first. Only the user's own resets are told apart by their line."""
    resets_by_site: Counter[tuple[Cause, Site]] = Counter()
    for (cause, origin_index), resets in timeline.reset_causes.items():
        origin = timeline.run.origins[origin_index]
        site = Site(origin.file, origin.line) if cause == "user" else Site()
        resets_by_site[cause, site] += resets
    return [
        ResetCause(cause, resets, site.file, site.line)
        for (cause, site), resets in resets_by_site.most_common()
    ]
