"""Results with named fields, in the forms that people write them."""

from collections import namedtuple
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from envprobe import families
from envprobe.families.result_object import ResultObject
from envprobe.families.support.results import ending_of, total_of

FAMILY = next(family for family in families.FAMILIES if type(family) is ResultObject)


def as_named_tuple(**fields):
    """In another order than Gym's."""
    return namedtuple("Result", reversed(fields))(**fields)


@given(
    form=st.sampled_from([dict, SimpleNamespace, as_named_tuple]),
    names=st.sampled_from(
        [
            ["done"],
            ["done", "truncated"],
            ["terminated", "truncated"],
            ["done", "terminated", "truncated"],
        ]
    ),
    flag_type=st.sampled_from([bool, np.bool_, int]),
    reward=st.none() | st.integers(-5, 5),
    terminated=st.booleans(),
    truncated=st.booleans(),
)
def test_every_form_is_read_alike(form, names, flag_type, reward, terminated, truncated):
    flags = {"done": terminated or truncated, "terminated": terminated, "truncated": truncated}
    result = form(observation="text", reward=reward, **{n: flag_type(flags[n]) for n in names})
    assert families.claiming(object(), result) is FAMILY
    outcome = FAMILY.read(None, result)
    assert (outcome.observation, outcome.total_reward) == ("text", reward or 0)
    if names == ["done"]:
        assert outcome.ending == ending_of(flags["done"], False) and outcome.has_one_flag
    elif "terminated" in names or not (terminated and truncated):
        assert outcome.ending == ending_of(terminated, truncated) and not outcome.has_one_flag
    ordinary = FAMILY.shortcut(None, outcome)(None, result)
    assert (ordinary is None) == flags["done"]
    assert ordinary is None or total_of(ordinary[0]) == outcome.total_reward


@pytest.mark.parametrize(
    "fields",
    [
        {"reward": 1.0, "done": True},
        {"observation": 0, "done": True},
        {"observation": 0, "reward": 1.0, "truncated": True},
        {"observation": 0, "reward": 1.0, "done": "no"},
        {"observation": 0, "reward": 1.0, "done": lambda: False},
        {"observation": 0, "reward": np.ones(2), "done": np.array([True, False])},
    ],
)
def test_no_guess_is_made_at_other_fields(fields):
    assert families.claiming(object(), SimpleNamespace(**fields)) is None


def test_a_named_tuple_in_the_order_of_gym_stays_a_tuple():
    result = namedtuple("Result", "observation reward done info")(0, 1.0, True, {})
    assert families.claiming(object(), result) is families.PLAIN


@pytest.mark.slow
def test_text_and_missing_rewards_raise_no_alarm(project):
    source = """
        from types import SimpleNamespace
        from fixed import tally

        class Objects:
            def reset(self):
                self.turn = 0
                tally(b"r")
                return "Ask."

            def step(self, length):
                self.turn += 1
                done = self.turn == length
                tally(b"d" if done else b"s")
                return self.result(f"Turn {self.turn}.", 1.0 if done else None, done)

            def result(self, text, reward, done):
                return SimpleNamespace(observation=text, reward=reward, done=done)

        class Dicts(Objects):
            def result(self, text, reward, done):
                return {"observations": [text], "reward": reward, "done": done}

        class Tuples(Objects):
            def reset(self):  # this only looks like a result object
                return {"observation": super().reset(), "reward": 0.0, "done": False}

            def result(self, text, reward, done):
                return text, reward, done, False, {}

        for env, length in [(Tuples(), 7), (Tuples(), 1), (Objects(), 7), (Dicts(), 7)]:
            for _ in range(90):
                env.reset()
                for _ in range(length):
                    env.step(length)
    """
    report = project.trace(project.write("train.py", source))
    assert report["totals"] == project.tally()
    assert [each["rule"] for each in report["findings"] if each["severity"] != "note"] == []
    assert report["blind_spots"] == []


@pytest.mark.slow
def test_check_tells_a_text_env_from_a_broken_gymnasium_env(project):
    source = """
        from types import SimpleNamespace
        from fixed import Fixed

        RESULT = SimpleNamespace(observation="Ask.", reward=None, done=False)

        class Chat:
            reset = lambda self: RESULT
            step = lambda self, text: RESULT

        class Broken(Fixed):
            step = lambda self, action: RESULT
    """
    project.write("envs.py", source)
    assert "Chat has no" in project.refusal("check", "envs.py:Chat")
    report = project.run("check", "envs.py:Broken", "--format=json", "--timeout=900").json
    assert "malformed-result" in {each["rule"] for each in report["findings"]}
