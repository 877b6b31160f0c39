"""Finds the drivers that the events show without a law: time limits, evaluation and restarts."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from envprobe import frameworks
from envprobe.analysis import periods
from envprobe.analysis.analyser import Analysis
from envprobe.model import flags
from envprobe.model.env_facts import TimeLimit
from envprobe.model.trace import Run, Setting


@dataclass(frozen=True)
class LimitReached:
    """A time limit, and how many training episodes it ended."""

    limit: TimeLimit
    episodes: int


@dataclass(frozen=True)
class Restarts:
    """A key by which each start of training resets the envs."""

    key: str
    setting: Setting
    resets: int  # that were made so, after the first start


def limit_reached(analysis: Analysis) -> LimitReached | None:
    """The limit that ended the most training episodes, if any did."""
    run = analysis.run
    by_type: Counter[int] = Counter()
    for index, history in analysis.history.instances.items():
        kind = run.instances[index].env_type
        if limit := run.env_types[kind].time_limit:
            by_type[kind] += sum(
                each.steps == limit.steps and bool(each.ending & flags.TRUNCATED)
                for each in history.played
                if each.is_training
            )
    for kind, episodes in (+by_type).most_common(1):
        limit = run.env_types[kind].time_limit
        return LimitReached(limit, episodes) if limit else None
    return None


def restarts(analysis: Analysis) -> Restarts | None:
    """None unless one start of training follows another, or the source shows that one will."""
    run = analysis.run
    framework = frameworks.named(run.trainer.framework)
    key = framework.restart.key if framework and framework.restart else None
    settings = [each.settings[key] for each in run.trainers if key and key in each.settings]
    if key is None or not settings:
        return None
    causes = analysis.timeline.reset_causes
    by_trainer = sum(count for each, count in causes.items() if each.cause == "trainer")
    between = analysis.timeline.by_period.counts(periods.BETWEEN_ITERATIONS).resets
    return Restarts(key, settings[0], min(by_trainer, between))


def iterations_for_an_episode(analysis: Analysis) -> int | None:
    """After how many iterations a time limit must have ended an episode. None without one."""
    timeline, finished = analysis.timeline, len(analysis.check.finished)
    needed = [
        math.ceil(limit.steps * finished / int(timeline.by_instance.steps[index]))
        for index, limit in _limits(analysis.run, timeline.training_instances)
    ]
    return min((each for each in needed if each > finished), default=None)


def _limits(run: Run, instances: list[int]) -> Iterator[tuple[int, TimeLimit]]:
    for index in instances:
        if limit := run.env_types[run.instances[index].env_type].time_limit:
            yield index, limit
