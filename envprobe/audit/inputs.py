"""What the inputs of the networks show in the baseline, with no further rerun."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Iterator

import numpy as np

from envprobe.audit.learner import Acting, Batch, Effect
from envprobe.audit.naming import UNKNOWN, Names
from envprobe.audit.steps import Steps
from envprobe.model.audit import Recording

_SMALLEST_BATCH = 16


def acting(baseline: Recording, names: Names, steps: Steps) -> Acting:
    """Look at the calls between each observation and the step that is taken on it."""
    results = steps.results
    tested, stale = set(), set()
    for episode in steps.episodes:
        for step, result in itertools.pairwise(episode):
            calls = range(results[step].calls_before, results[result].calls_before)
            # A call with more rows than there are envs belongs to an update.
            seen = {n for at in calls if len(names[at]) <= steps.envs for n in names[at].tolist()}
            if step in seen:
                tested.add(step)
            elif step in steps.previous and not seen.isdisjoint((steps.previous[step], episode[0])):
                tested.add(step)
                stale.add(step)
    effect = Effect(frozenset(tested), frozenset(stale))
    return Acting(
        stale_at_first_steps=effect.among(steps.firsts),
        stale_at_other_steps=effect.among(step for step in tested if results[step].step),
    )


def narrowest_batch(baseline: Recording, names: Names, steps: Steps) -> Batch | None:
    """Of all updates' observations and next observations, the batch whose rows are most alike."""
    clock = [result.calls_before for result in steps.results]
    at_boundary = {*steps.finals, *(episode[0] for episode in steps.episodes)}

    def batch_of(index: int) -> Batch:
        known = names[index][names[index] != UNKNOWN].tolist()
        available = bisect.bisect_right(clock, index)
        latest = [n in at_boundary or steps.following.get(n, available) >= available for n in known]
        return Batch(len(known), frozenset(known), available, 2 * sum(latest) > len(known))

    large = [
        index for index, rows in enumerate(names) if (rows != UNKNOWN).sum() >= _SMALLEST_BATCH
    ]
    batches: list[Batch] = []
    for _, group in itertools.groupby(large, key=lambda index: baseline.calls[index].update):
        calls = list(group)
        trained = [at for at in calls if baseline.calls[at].gradients is not None]
        batches += map(batch_of, trained)
        # A planner repeats one observation too, so the most varied call counts as the targets'.
        targets = [
            at
            for at in calls
            for other in trained[:1]
            if len(names[at]) == len(names[other]) and (names[at] != names[other]).any()
        ]
        batches += sorted(map(batch_of, targets), key=lambda each: each.variety)[-1:]
    batches = [each for each in batches if each.available >= _SMALLEST_BATCH]
    return min(batches, key=lambda each: each.variety, default=None)


def rows_by_layer(baseline: Recording, names: Names) -> Iterator[dict[int, np.ndarray]]:
    """For each layer, the row that it got for each observation."""
    found: dict[int, dict[int, np.ndarray]] = {}
    for call, rows in zip(baseline.calls, names, strict=True):
        found.setdefault(call.layer, {}).update(zip(rows.tolist(), call.inputs, strict=True))
    for by_name in found.values():
        by_name.pop(UNKNOWN, None)
        yield by_name
