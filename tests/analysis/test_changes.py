"""A sudden change during a run is named with its iteration. Learning and noise are not."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from envprobe import Report
from envprobe.model import flags
from envprobe.model.trace import EnvType, Instance, IterationRecord, Origin, Run, Trace
from envprobe.storage import columns


def report_on(lengths_by_iteration, reward=lambda iteration: 1.0, ends=lambda iteration: True):
    rows = []
    for iteration, lengths in enumerate(lengths_by_iteration, 1):
        step = (iteration, flags.STEP, reward(iteration))
        for length in lengths:
            last = (iteration, flags.STEP | flags.TRUNCATED, reward(iteration))
            played = [(iteration, flags.RESET, 0), *[step] * (length - 1), last]
            rows += played if ends(iteration) else [step] * length
    part = dict(zip(("iteration", "flags", "reward"), np.array(rows).T, strict=True))
    part = dict.fromkeys(columns.DTYPES, np.zeros(len(rows))) | part
    run = Run(
        env_types=[EnvType("gymnasium", ["Env"])],
        instances=[Instance(0, 0)],
        origins=[Origin("trainer")],
        iterations=[IterationRecord(1.0) for _ in lengths_by_iteration],
        is_watched=True,
    )
    return Report(Trace(run, columns.as_chunks([part])))


def changes(report):
    collapses = [each for each in report.findings if each.rule == "episode-length-collapses"]
    return [each.message for each in collapses] + [n for n in report.notes if "Change" in n]


@settings(max_examples=25)
@given(st.integers(5, 95), st.integers(1, 4), st.integers(0, 99))
def test_a_collapse_is_a_warning_with_its_iteration(first, short, seed):
    random = np.random.default_rng(seed)
    before = random.integers(10, 60, (first - 1, 4)).tolist()
    report = report_on([*before, *[[short] * 4] * (101 - first)])
    (finding,) = [each for each in report.findings if each.severity == "warning"]
    assert f"in iteration {first}," in finding.message
    assert changes(report) == [finding.message]


@settings(max_examples=25)
@given(st.sampled_from([1, 1.02, 1.1, 0.95]), st.integers(0, 99))
def test_noise_and_gradual_learning_are_no_change(growth, seed):
    random = np.random.default_rng(seed)
    means = np.clip(60 * growth ** np.arange(60), 10, 200)
    assert (
        changes(report_on([np.ceil(random.uniform(0.3, 1.7, 5) * m).astype(int) for m in means]))
        == []
    )


def test_shorter_episodes_that_earn_more_are_only_noted():
    report = report_on([[50] * 4] * 20 + [[9] * 4] * 20, reward=lambda iteration: -1.0)
    assert changes(report) == [
        "Change: the mean episode length fell from 50 to 9 in iteration 21, and did not come back."
    ]


@pytest.mark.parametrize(
    ("options", "says"),
    [
        (
            {"reward": lambda n: 0 if 12 <= n < 30 else 1},
            "return fell from 5 to 0 in iteration 12.",
        ),
        ({"ends": lambda n: n < 12}, "episodes stopped ending in iteration 12."),
    ],
)
def test_other_changes_are_noted(options, says):
    (note,) = changes(report_on([[5] * 4] * 40, **options))
    assert says in note


def test_a_run_of_one_iteration_is_cut_by_its_steps():
    report = report_on([[20] * 3000 + [3] * 3000])
    (message,) = changes(report)
    assert "fell from 20 to 3 steps near step 59969 and episode 2999" in message
    page = report.render("html")
    assert page.count("<polyline") == 3 and "Resets per 1000 steps" in page
