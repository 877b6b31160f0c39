"""A program that steps no env does not get an unrelated env trained in its place."""

import importlib.util
import textwrap

import pytest
from source_analysis.mutations import mutate_program

from envprobe.model.paths import Site
from envprobe.source_analysis import unrelated_work

ENV_CLASS = """
import logging
import numpy as np

SIZE, TABLE = 3, []

class Maze:
    def __init__(self):
        for index in range(SIZE):
            self.last = index
    def reset(self):
        return TABLE, {}
    def step(self, action):
        return 0, 0.0, True, False, {}
"""
GUARD = "if __name__ == '__main__':\n "
TRAINING = "values = np.zeros(SIZE)\nfor index in range(SIZE): values[index] += len(TABLE)"
TRAINING_FUNCTION = f"def fit():\n{textwrap.indent(TRAINING, ' ')}\n"
TORCH_TRAINING = """
import torch
network = torch.nn.Linear(1, 1)
optimizer = torch.optim.SGD(network.parameters(), 0.1)
network(torch.ones(1)).backward()
optimizer.step()
"""
OPTAX_TRAINING = """
import jax, optax
jax.jit(lambda weights: optax.apply_updates(weights, weights))(jax.numpy.ones(1))
"""
DEFINED_ENV = "import fixed\nclass Mine(fixed.Fixed):\n    pass\n"
SHORT = ("--set", "rollout_length=20", "--no-confirm")


@pytest.mark.parametrize(
    ("ending", "is_program"),
    [
        (TRAINING, True),
        (f"{TRAINING_FUNCTION}result = fit()", True),
        (f"{TRAINING_FUNCTION}{GUARD}Maze(), fit()", True),
        (f"class Agent:\n{textwrap.indent(TRAINING_FUNCTION, ' ')}Agent.fit()", True),
        ("def cost(point): return point\nbest = list(map(cost, [1, 2]))", True),
        (f"{GUARD}np.polyfit([0, 1], [0, 1], 1)", True),
        ("", False),
        (TRAINING_FUNCTION, False),
        ("logging.getLogger('maze').setLevel(10)\nprint('loaded')", False),
        ("for index in range(SIZE): TABLE.append(index)", False),
        ("rows = []\nfor index in range(3): rows += [index]\nTABLE = np.array(rows)", False),
        ("def fill():\n for index in range(3): TABLE.append(index)\nfill()", False),
        (f"{GUARD}print('Import this file.')", False),
        (f"{GUARD}game = Maze()\n for index in range(3): print(game.last)", False),
        (f"def show(): print(Maze().reset())\n{GUARD}show()", False),
    ],
)
@pytest.mark.parametrize("seed", [None, 0, 1])
def test_a_program_computes_what_the_env_does_not_use(load_module, ending, is_program, seed):
    source = ENV_CLASS + ending
    module = load_module(source if seed is None else mutate_program(source, seed))
    run = unrelated_work.FinishedRun([module.__file__], vars(module), ["Maze"], [], False)
    assert (unrelated_work.find_unrelated_work(run) is not None) == is_program


@pytest.mark.parametrize(("observation", "is_program"), [("0", True), ("network(0)", False)])
def test_an_env_may_use_a_network_that_its_file_trains(load_module, observation, is_program):
    module = load_module(f"""
        import functools
        network = functools.partial(abs)
        for epoch in range(3):
            loss = network(epoch)
        class Maze:
            def reset(self):
                return {observation}, {{}}
    """)
    update_site = Site(module.__file__, 5)
    run = unrelated_work.FinishedRun([module.__file__], vars(module), ["Maze"], [update_site], True)
    assert (unrelated_work.find_unrelated_work(run) == update_site) == is_program


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "source"),
    [
        ("trace", DEFINED_ENV + TORCH_TRAINING),
        pytest.param(
            "trace",
            DEFINED_ENV + OPTAX_TRAINING,
            marks=pytest.mark.skipif(not importlib.util.find_spec("optax"), reason="needs optax"),
        ),
        ("trace", DEFINED_ENV + "total = 0\nfor index in range(9): total += index"),
        ("trace", "from fixed import Fixed\nimport numpy\nnumpy.polyfit([0, 1], [0, 1], 1)"),
        ("check", "from fixed import Fixed\nimport numpy\nnumpy.polyfit([0, 1], [0, 1], 1)"),
    ],
    ids=["torch", "optax", "no-optimizer", "imported", "imported-check"],
)
def test_an_unused_env_is_not_trained(project, command, source):
    result = project.run(command, project.write("train.py", source))
    assert result.code == 3, result.out
    assert "train.py called no env that envprobe can see" in result.err
    assert project.tally() == {"resets": 0, "steps": 0, "episodes": 0}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "options"),
    [
        ("from fixed import Fixed", []),
        (f"{DEFINED_ENV}{GUARD}env = Mine()\n for seed in range(2): first = env.reset()", []),
        (DEFINED_ENV + "total = 0\nfor index in range(9): total += index", ["--framework=native"]),
    ],
    ids=["reexport", "demo", "named-trainer"],
)
def test_an_env_file_is_trained(project, source, options):
    report = project.trace(project.write("world.py", source), *options, *SHORT)
    assert report["framework"]["name"] == "native"
    assert report["totals"]["steps"] == project.tally()["steps"] > 0
