"""The shape that is inferred from a running loop predicts that loop's steps."""

import argparse
import itertools
import runpy
import sys
import textwrap

import pytest

from envprobe import frameworks
from envprobe.frameworks.loop import inference, statements
from envprobe.frameworks.loop.facts import LoopFacts
from envprobe.model.law import Episodes
from envprobe.model.trace import Trainer

UPDATES = 3


class Finished(Exception):
    pass


class Loop:
    """Runs a script that calls `step()` and `update()`, up to its third update."""

    def __init__(self, path, source):
        self.steps = [0]  # before each update
        self._around = {}
        path.write_text(textwrap.dedent(source))
        with pytest.raises(Finished):
            runpy.run_path(str(path), {"step": self._step, "update": self._update})
        self.inferred = inference.infer(self._around["step"], self._around["update"])

    def _note_place(self, name):
        if name not in self._around:
            in_script = sys._getframe(2).f_code.co_filename
            around = statements.around(sys._getframe())
            self._around[name] = [each for each in around if each.file == in_script]

    def _step(self):
        self._note_place("step")
        self.steps[-1] += 1

    def _update(self):
        self._note_place("update")
        if len(self.steps) == UPDATES:
            raise Finished
        self.steps.append(0)


NESTED = """
    config = {"steps": 4}
    while True:
        for _ in range(0, config["steps"]):
            for _ in range(3):
                step()
        update()
"""
COUNTED_BY_HAND = """
    starts, every = 7, 4
    total = 0
    while True:
        step()
        total += 2
        if total >= starts and total % every == 0:
            update()
"""
WITH_OFFSET = """
    def train(every=5):
        for t in range(2, 1000, 3):
            step()
            if (t + 1) % every == 0:
                update()
    train()
"""


@pytest.mark.parametrize(
    ("source", "lines"),
    [
        (NESTED, {"steps": 2}),
        (COUNTED_BY_HAND, {"starts": 2, "every": 2}),
        (WITH_OFFSET, {"every": 2}),
    ],
)
def test_the_law_gives_the_loops_own_steps(tmp_path, source, lines):
    loop = Loop(tmp_path / "train.py", source)
    settings = loop.inferred.settings
    assert {key: setting.line for key, setting in settings.items()} == lines
    facts = LoopFacts(envs=1, lazy_reset=False, shape=loop.inferred.shape)
    law = frameworks.law_for(Trainer("loop", None, settings, facts.to_saved()))
    prediction = law.predict(law.values, Episodes(lambda *_: itertools.repeat(5)), UPDATES)
    assert [row.steps for row in prediction.iterations] == loop.steps


def test_a_condition_that_is_not_on_a_counter_gives_no_shape(tmp_path):
    source = """
        buffer = []
        while True:
            buffer.append(step())
            if len(buffer) > 3:
                update()
    """
    assert Loop(tmp_path / "train.py", source).inferred is None


def test_argparse_still_lists_its_arguments_under_the_private_name():
    parser = argparse.ArgumentParser(add_help=False)
    parser.add_argument("-n", "--steps")
    assert [(each.dest, each.option_strings) for each in parser._actions] == [
        ("steps", ["-n", "--steps"])
    ]
