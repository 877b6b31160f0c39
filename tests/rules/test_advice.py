"""A finding about sampling takes its key and its fix from the trainer's descriptor."""

import dataclasses

from envprobe import frameworks
from envprobe.frameworks import rllib
from envprobe.model.trace import Run, Setting, Trainer
from envprobe.rules.catalog import RULES
from envprobe.rules.support import trainer_use


def test_advice_is_for_rules_that_exist():
    assert {name for each in frameworks.FRAMEWORKS for name in each.advice} <= RULES.keys()


def test_another_trainer_does_not_get_rllibs_advice():
    settings = {"batch_mode": Setting("complete_episodes", file="train.py", line=7)}
    run = Run(trainer=Trainer("rllib", "PPO", settings))
    fault = RULES["long-episodes-starved"].never_finished(0, 3)
    own = trainer_use.with_advice(fault, run, rllib.FRAMEWORK, "General.")
    assert own.fix == 'Use batch_mode="truncate_episodes", or one env for each runner.'
    assert own.site.line == 7
    newer = dataclasses.replace(rllib.FRAMEWORK, name="newer", advice={})
    other = trainer_use.with_advice(fault, run, newer, "General.")
    assert (other.fix, other.site.line) == ("General.", None)
