"""The probes' actions are valid, repeat with their seed, and disturb no other generator."""

import copy
import itertools

import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st

from envprobe.child.probes.actions import RandomActions

SPACES = [
    spaces.Discrete(4, start=-1),
    spaces.Box(-1, 3, (2,)),
    spaces.Box(-np.inf, np.inf, (1,)),
    spaces.MultiDiscrete([2, 3]),
]


def draw(seed, style, space, mask=None, count=40):
    actions = RandomActions(seed, style)
    return [actions.choose(None, space, mask) for _ in range(count)]


@settings(max_examples=30)
@given(
    st.integers(0, 99), st.sampled_from(["uniform", "sticky", "constant"]), st.sampled_from(SPACES)
)
def test_actions_are_valid_and_repeat(seed, style, space):
    first = draw(seed, style, space)
    assert all(map(space.contains, first))
    assert np.array_equal(first, draw(seed, style, space))


def test_the_envs_own_space_is_not_sampled():
    space = spaces.Box(0, 7, (3,), seed=1)
    untouched = copy.deepcopy(space)
    draw(0, "uniform", space)
    assert np.array_equal(space.sample(), untouched.sample())


def test_a_mask_is_obeyed():
    assert set(draw(0, "constant", SPACES[0], mask=[0, 1, 0, 1])) == {0, 2}


@pytest.mark.parametrize(
    ("style", "fewest", "most"), [("uniform", 290, 300), ("sticky", 10, 40), ("constant", 1, 1)]
)
def test_how_long_an_action_is_held(style, fewest, most):
    runs = list(itertools.groupby(draw(0, style, spaces.Discrete(1000), count=300)))
    assert fewest <= len(runs) <= most
