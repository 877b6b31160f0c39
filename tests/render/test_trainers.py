"""A report takes all that it says about a trainer from the descriptor and the law."""

import dataclasses

import pytest
from render.made_up import FIXTURES, report_of, validate

import envprobe
from envprobe.model.trace import Trace, Trainer
from envprobe.report import Report, diff_of


@pytest.mark.parametrize(
    ("bound", "words"),
    [("epoch", "one epoch"), ("train", "one train()"), ("update", "up to the agent's update")],
)
def test_an_unknown_trainer_is_named_with_its_own_kind_of_iteration(bound, words):
    report = report_of(trainer=Trainer("newer", "PPO", iteration_bound=bound))
    assert f"Trainer: newer PPO. An iteration is {words}." in report.render()
    validate(report.to_dict())
    (change,) = diff_of(report_of(), report).run
    assert (change.old, change.new) == ("your loop", "newer PPO")


def dqn_with(reported=None, **versions):
    trace = envprobe.load(FIXTURES / "traces" / "format-1.envprobe")._trace
    run = dataclasses.replace(trace.run, versions=versions)
    run.iterations[0].reported = reported or {}
    return Report(Trace(run, trace.events))


@pytest.mark.parametrize(
    ("reported", "remark"),
    [
        (
            {"steps": 1000, "episodes": 1000},
            "RLlib's own metrics give the same steps and episodes.",
        ),
        ({"steps": 1000}, "RLlib's own metrics give the same steps."),
        ({"steps": 900}, "RLlib reports 900 steps, and the envs made 1000: no cause was found"),
        ({"steps": 1001}, "RLlib reports 1001 steps, and the envs made 1000: no cause was found"),
    ],
)
def test_the_trainers_own_counts_are_set_beside_the_recorded_ones(reported, remark):
    assert remark in " ".join(dqn_with(reported).explanation.remarks)


def test_a_version_that_the_law_was_not_tested_with_gets_a_note():
    note = "The law was tested with ray 2.44 and 2.61, and this is 2.6.1."
    assert note in dqn_with(ray="2.6.1").notes
    assert not any("tested with" in each for each in dqn_with(ray="2.61.3").notes)
