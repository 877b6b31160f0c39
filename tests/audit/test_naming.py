"""A row gets the name of the observation that it was made from, whatever the script does to it."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from envprobe.audit import naming
from envprobe.child.audit import observations
from envprobe.model.audit import EnvResult, LayerCall, Recording
from envprobe.model.paths import Site


def running(rows):
    counts = np.arange(1, len(rows) + 1)[:, None] + 20
    return rows - rows.cumsum(0) / counts


def stacked(rows):
    return np.hstack([np.vstack([rows[:1], rows[:-1]]), rows])


TRANSFORMS = [lambda rows: rows / -7 + 3, np.tanh, running, lambda rows: stacked(rows) * 2]


def recording(rows, inputs, order):
    results = [EnvResult(0, 1, step, row, 0) for step, row in enumerate(rows)]
    call = LayerCall(0, np.float32(inputs[order]), 0, Site(), gradients=np.ones((len(order), 1)))
    return Recording(results, calls=[call])


def draw(seed, count):
    generator = np.random.default_rng(seed)
    return generator.normal(size=(count, 4)).astype(np.float32), generator.permutation(count)


@given(st.integers(0, 10**6), st.integers(20, 200))
def test_unchanged_numbers_name_their_rows_and_a_stack_has_its_newest_name(seed, count):
    rows, order = draw(seed, count)
    assert naming.by_values(recording(rows, stacked(rows), order))[0].tolist() == order.tolist()
    assert naming.by_values(recording(rows, rows * 0.3, order)) is None


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.integers(20, 120), st.sampled_from(TRANSFORMS))
def test_marks_name_nearly_all_rows_and_none_wrongly(seed, count, transform):
    rows, order = draw(seed, count)
    marker = observations.Marker({"": observations.Range(rows.min(0), rows.max(0))})

    def rerun(marked):
        changed = [marker.copy_of(row, at if at in marked else None) for at, row in enumerate(rows)]
        return recording(rows, transform(np.array(changed)), order)

    (names,) = naming.by_marks(recording(rows, transform(rows), order), rerun)
    is_named = names != naming.UNKNOWN
    assert is_named.mean() > 0.9
    assert names[is_named].tolist() == order[is_named].tolist()


@pytest.mark.parametrize("is_reused", [False, True])
def test_marked_copies_share_memory_only_as_the_envs_arrays_do(is_reused):
    first = np.zeros(3)
    marker = observations.Marker({"": observations.Range(first, first + 1)})
    copies = [marker.copy_of(each, 1) for each in (first, first if is_reused else np.zeros(3))]
    assert np.shares_memory(*copies) == is_reused
    assert copies[0].all() and not first.any()
