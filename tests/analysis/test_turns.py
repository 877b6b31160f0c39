"""Each iteration is explained by the trainer that ran it, on runs that are written down."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from render.made_up import RESET, STEP, TERMINATED, Chunk, columns, run_of, trace_of

import envprobe
from envprobe.analysis.analyser import Analyser
from envprobe.model.trace import IterationRecord, Setting, Trainer
from envprobe.report import Report, diff_of, summary_of


def model(algorithm, line, **values):
    settings = {key: Setting(value, 1, "script", "train.py", line) for key, value in values.items()}
    return Trainer("sb3", algorithm, {"n_envs": Setting(1, 1), **settings}, {}, "rollout")


def run_and_events(trainers, *iterations):
    """Each iteration is the index of its trainer, its env and its steps. Episodes last 5 steps."""
    records = [IterationRecord(1.0, trainer=index) for index, _, _ in iterations]
    run = run_of(instances=2, trainer=trainers[0], later_trainers=trainers[1:])
    run.iterations = records
    parts, steps_made = [columns([RESET, RESET], [0, 1], 0)], [0, 0]
    for number, (_, env, steps) in enumerate(iterations, 1):
        calls = []
        for _ in range(steps):
            steps_made[env] += 1
            calls += [STEP] if steps_made[env] % 5 else [TERMINATED, RESET]
        parts.append(columns(calls, env, number))
    return run, parts


def report_of(trainers, *iterations):
    run, parts = run_and_events(trainers, *iterations)
    return Report(trace_of(run, *parts))


A2C, DQN = model("A2C", 3, n_steps=12, verbose=0), model("DQN", 7, train_freq=4, verbose=0)


def test_two_trainers_that_alternate_each_have_their_own_drivers(tmp_path):
    report = report_of([A2C, DQN], (0, 0, 12), (1, 1, 4), (1, 1, 4), (0, 0, 12))
    assert [row.predicted_steps for row in report.iterations] == [12, 4, 4, 12]
    assert report.answer == (
        "0 to 2 resets per iteration: in iterations 1 and 4, A2C collects 12 steps for each "
        "update; in iterations 2 to 3, DQN collects 4 steps for each update; each of your "
        "episodes lasts 5 steps."
    )
    explanation = report.explanation
    assert (explanation.law, explanation.inert_keys) == ("agrees", ["verbose"])
    assert [(each.key, each.line, each.reason.split(":")[0]) for each in explanation.drivers] == [
        ("n_steps", 3, "in iterations 1 and 4"),
        ("train_freq", 7, "in iterations 2 to 3"),
    ]
    assert "something else" not in report.render()
    report.save(tmp_path / "run.envprobe")
    assert envprobe.load(tmp_path / "run.envprobe").to_dict() == report.to_dict()


def test_training_in_a_loop_reads_as_one_trainer():
    report = report_of([A2C, A2C, A2C], (0, 0, 12), (1, 0, 12), (2, 0, 12))
    assert report.answer.startswith("2 to 3 resets per iteration: A2C collects 12 steps")
    assert [each.key for each in report.explanation.drivers] == ["n_steps"]
    assert report.explanation.remarks == []


def test_arithmetic_that_holds_only_for_the_first_trainer_says_so():
    by_episode = model("DQN", 7, train_freq=[1, "episode"])
    run, parts = run_and_events([by_episode, by_episode], (0, 0, 5))
    run.iterations.append(IterationRecord(1.0, trainer=1))
    report = Report(trace_of(run, *parts, columns([STEP, TERMINATED, RESET], 1, 2)))
    assert report.explanation.arithmetic.endswith("5 steps, as measured in iteration 1")


def test_a_key_that_drives_a_later_trainer_is_not_inert():
    first = model("DQN", 7, train_freq=4, n_steps=3)
    assert report_of([first], (0, 0, 4), (0, 0, 4), (0, 0, 4)).explanation.inert_keys == ["n_steps"]
    both = report_of([first, A2C], (0, 0, 4), (0, 0, 4), (0, 0, 4), (1, 1, 12))
    assert both.explanation.inert_keys == ["verbose"]


def test_a_later_trainer_that_breaks_its_law_leaves_no_key_blamed():
    explanation = report_of([A2C, DQN], (0, 0, 12), (1, 1, 6)).explanation
    assert (explanation.law, explanation.drivers) == ("disagrees", [])
    assert "The law gives 4 steps for iteration 2, but 6 were measured" in explanation.remarks[0]


def test_diff_blames_the_setting_of_the_trainer_that_ran_the_iteration():
    slower = model("DQN", 7, train_freq=10, verbose=0)
    old = report_of([A2C, DQN], (0, 0, 12), (1, 1, 4))
    new = report_of([A2C, slower], (0, 0, 12), (1, 1, 10))
    difference = diff_of(old, new)
    assert difference.answer.endswith("train_freq (4 to 10) accounts for it.")
    (setting,) = difference.settings
    assert "10 steps in iteration 2" in str(setting)


def test_iterations_of_a_trainer_that_is_not_listed_are_not_explained():
    report = report_of([A2C, A2C], (0, 0, 12), (1, 0, 12), (None, 0, 7))
    assert [row.predicted_steps for row in report.iterations] == [12, 12, None]
    assert report.explanation.remarks[-1].endswith("and not for iteration 3.")


def test_a_saved_iteration_must_have_a_listed_trainer(tmp_path):
    report = report_of([A2C], (0, 0, 12))
    report._trace.run.iterations[0].trainer = 3
    with pytest.raises(envprobe.EnvprobeError, match="an iteration has no trainer"):
        report.save(tmp_path / "run.envprobe")
        envprobe.load(tmp_path / "run.envprobe")


@settings(max_examples=15)
@given(st.lists(st.tuples(st.integers(1, 13), st.integers(0, 1)), min_size=2, max_size=4))
def test_any_change_of_size_or_env_agrees_and_a_live_run_gives_the_same(sizes_and_envs):
    trainers = [model("A2C", 3, n_steps=size) for size, _ in sizes_and_envs]
    iterations = [(index, env, size) for index, (size, env) in enumerate(sizes_and_envs)]
    run, parts = run_and_events(trainers, *iterations)
    whole = Report(trace_of(run, *parts))
    assert whole.explanation.law == "agrees"
    assert "something else" not in whole.render()

    live = Analyser(run_of(instances=2, iterations=0, trainer=trainers[0]))
    for number, part in enumerate(parts):
        live.run.iterations, live.run.later_trainers = run.iterations[:number], trainers[1:number]
        live.feed(Chunk({name: np.array(column) for name, column in part.items()}))
    assert summary_of(live.finish()) == whole._summary
