"""Works out which observation each row of a network's input was made from.

A name is the index of a result, or UNKNOWN. The newest observation in a row names it, so that a
stack of frames has the name of its last.
"""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Callable

import numpy as np

from envprobe.model.audit import CannotCheck, Recording

UNKNOWN = -1
Names = list[np.ndarray]  # for each of `Recording.calls`, a name for each row

_MOST_REPEATS = 16  # of a number that can name an observation, as in a stack of frames
_NEARLY_ALL = 0.98
_GAP = 2.0  # between the least change from a row's own mark and the greatest from any other


def by_values(baseline: Recording) -> Names | None:
    """Look the observations' own numbers up in the rows. None if that does not name them."""
    results = baseline.results
    values = np.concatenate([result.observation for result in results])
    owners = np.repeat(np.arange(len(results)), [len(each.observation) for each in results])
    known, first, repeats = np.unique(values, return_index=True, return_counts=True)
    is_rare = (repeats <= _MOST_REPEATS) & (known != np.round(known))
    known, owner = known[is_rare], owners[first[is_rare]]
    unnamed = set(range(len(results))) - set(owner.tolist())
    if len(unnamed) > (1 - _NEARLY_ALL) * len(results):
        return None

    def names_of(inputs: np.ndarray) -> np.ndarray:
        at = np.searchsorted(known, inputs).clip(max=len(known) - 1)
        return np.asarray(np.where(known[at] == inputs, owner[at], UNKNOWN).max(1))

    names = _in_layers_with_observations(baseline, [names_of(c.inputs) for c in baseline.calls])
    is_trained_on = any(
        call.gradients is not None and rows.max() != UNKNOWN
        for call, rows in zip(baseline.calls, names, strict=True)
    )
    return names if is_trained_on else None


def by_marks(baseline: Recording, rerun_with: Callable[[frozenset[int]], Recording]) -> Names:
    """Change each observation in its own half of some reruns, and see when each row changes.

    This sees through scaling, casts, one-hot codes and running normalisation.
    """
    count = len(baseline.results)
    reruns = next(n for n in itertools.count(4, 2) if math.comb(n, n // 2) >= count)
    halves = list(itertools.combinations(range(reruns), reruns // 2))
    # In a random order, so that neighbours are seldom changed together.
    order = np.random.default_rng(0).permutation(len(halves))[:count]
    name_of_code = np.full(2**reruns, UNKNOWN)
    name_of_code[[sum(1 << bit for bit in halves[at]) for at in order]] = np.arange(count)

    changes: list[list[np.ndarray]] = [[] for _ in baseline.calls]
    for bit in range(reruns):
        marked = rerun_with(frozenset(name for name, at in enumerate(order) if bit in halves[at]))
        if [c.inputs.shape for c in marked.calls] != [c.inputs.shape for c in baseline.calls]:
            raise CannotCheck(
                "The network does not get the env's numbers as they are, and the script takes "
                "another course when they are changed."
            )
        for found, call, changed in zip(changes, baseline.calls, marked.calls, strict=True):
            found.append(np.abs(changed.inputs - call.inputs))
    names = [_decode(np.stack(found, -1), name_of_code) for found in changes]
    return _in_layers_with_observations(baseline, names)


def _decode(changes: np.ndarray, name_of_code: np.ndarray) -> np.ndarray:
    """`changes` is by row, column and rerun. A column that has a clear code votes for its name."""
    reruns = changes.shape[-1]
    ranked = np.sort(changes, -1)
    lower, upper = ranked[..., reruns // 2 - 1], ranked[..., reruns // 2]
    is_clear = (upper > _GAP * lower) & (upper > ranked[..., -1] / _GAP)
    codes = ((changes >= upper[..., None]) << np.arange(reruns)).sum(-1)
    return np.asarray(np.where(is_clear, name_of_code[codes], UNKNOWN).max(1))


def _in_layers_with_observations(baseline: Recording, names: Names) -> Names:
    """Forget the chance matches in a layer most of whose rows have no name."""
    surplus: Counter[int] = Counter()
    for call, rows in zip(baseline.calls, names, strict=True):
        surplus[call.layer] += 2 * int((rows != UNKNOWN).sum()) - len(rows)
    return [
        rows if surplus[call.layer] > 0 else np.full_like(rows, UNKNOWN)
        for call, rows in zip(baseline.calls, names, strict=True)
    ]
