"""A class with no env's base is an env only if its step's result leaves no doubt."""

import gymnasium
import numpy as np
import pytest

from envprobe import families
from envprobe.model import flags


class Bare:
    def reset(self): ...
    def step(self, action): ...


class WithSpaces(Bare):
    observation_space = action_space = gymnasium.spaces.Discrete(2)


class Batch(Bare):
    num_envs = 1


@pytest.mark.parametrize(
    ("env", "result"),
    [
        (Bare(), ("state", 1.0, False)),
        (Bare(), ["state", 1, np.bool_(True), None]),
        (Bare(), ("state", np.float32(1), 0, {})),
        (Bare(), ({}, {"a": 1.0}, {"a": False, "__all__": False}, {})),
        (Bare(), ("state", 1.0, False, False, {})),
        (Bare(), ("state", 1.0, False, None, {})),
        (Bare(), ({}, {"a": 1.0}, {"a": False}, {}, {})),
        (Bare(), ("state", None, False, {})),
        (WithSpaces(), ("state", None, 0.0, {})),
    ],
)
def test_an_envs_result_is_claimed(env, result):
    assert families.claiming(env, result) is families.PLAIN


@pytest.mark.parametrize(
    ("env", "result"),
    [
        pytest.param(Bare(), (1, 0.3, 0.7, {}), id="action, value, probability and extras"),
        pytest.param(Bare(), (1, 0.5, 1, None), id="a number with no info"),
        pytest.param(Bare(), ("go", "left", True), id="no reward"),
        pytest.param(Bare(), (0, 1.0, {}, {}), id="no flag"),
        pytest.param(Batch(), (0, np.ones(3), np.zeros(3, bool), {}), id="not num_envs lanes"),
    ],
)
def test_another_objects_result_is_not(env, result):
    assert families.claiming(env, result) is None


@pytest.mark.parametrize(
    ("env", "result", "is_sure", "has_doubt"),
    [
        (Bare(), (0, 1.0, True, {}), True, False),
        (WithSpaces(), (0, 1.0, 1, {}), True, False),
        (Bare(), (0, 1.0, 1, {}), False, False),
        (Bare(), (0, 1.0, 1.0, {}), False, False),
        (Bare(), (0, None, True, {}), False, False),
        (Bare(), (0, [1, 1], [True, True], {}), False, True),
        (WithSpaces(), (0, np.ones(2), np.ones(2, bool), {}), False, True),
    ],
)
def test_weaker_signs_are_read_and_marked(env, result, is_sure, has_doubt):
    outcome = families.claiming(env, result).read(env, result)
    assert outcome.ending == flags.TERMINATED
    assert families.PLAIN.is_surely_env(env, outcome) == is_sure
    assert (outcome.doubt is not None) == has_doubt
