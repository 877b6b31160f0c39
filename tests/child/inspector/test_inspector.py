"""The inspector's budget, its count of episodes and steps, and what it reads from a result."""

import gymnasium as gym
import numpy as np
import pytest

import envprobe
from envprobe.child.inspector.inspector import CALLS_PER_PROCESS, NUMBERS_PER_CALL


class Scripted(gym.Env):
    """Its episodes last three steps, and its call number `at` returns `change(result)`."""

    action_space = gym.spaces.Discrete(2)

    def __init__(self, at, change, size=1):
        self.observation_space = gym.spaces.Box(0, 1, (size,))
        self.at, self.change = at, change
        self.calls = self.steps = 0

    def answer(self, *rest):
        self.calls += 1
        result = (np.zeros(self.observation_space.shape, np.float32), *rest)
        return self.change(result) if self.calls == self.at else result

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return self.answer({})

    def step(self, action):
        self.steps += 1
        return self.answer(0.0, False, self.steps == 3, {})


def replacing(index, value):
    return lambda result: (*result[:index], value, *result[index + 1 :])


def too_high(result):
    return (result[0] + 2, *result[1:])


def findings_after(calls, env):
    envprobe.wrap(env)
    for call in range(calls):
        if call % 4:
            env.step(0)
        else:
            env.reset()
    assert env.calls == calls
    return env.report().findings


@pytest.mark.parametrize(("at", "episode", "step"), [(1, 1, 0), (4, 1, 3), (5, 2, 0), (10, 3, 1)])
def test_a_finding_has_its_episode_and_step(at, episode, step):
    (finding,) = findings_after(12, Scripted(at, too_high))
    assert (finding.episode, finding.step) == (episode, step)


def test_a_reset_after_a_reset_starts_no_further_episode():
    env = envprobe.wrap(Scripted(3, too_high))
    env.reset()
    env.reset()
    env.step(0)
    assert env.report().findings[0].message.endswith("(episode 1, step 1).")


@pytest.mark.parametrize(("at", "count"), [(CALLS_PER_PROCESS, 1), (CALLS_PER_PROCESS + 1, 0)])
def test_the_budget_ends_the_inspection(at, count):
    assert len(findings_after(at, Scripted(at, too_high))) == count


@pytest.mark.parametrize(("at", "count"), [(50, 1), (51, 0)])
def test_a_large_observation_costs_more(at, count):
    env = Scripted(at, too_high, size=9 * NUMBERS_PER_CALL)
    assert len(findings_after(at, env)) == count


@pytest.mark.parametrize(
    ("at", "change", "rule", "message"),
    [
        (1, lambda result: None, "malformed-result", "reset returned None, not (obs, info)"),
        (1, lambda result: result[0], "old-gym-api", "reset returned an observation and no info"),
        (1, replacing(1, None), "malformed-result", "reset's info is None, not a dict"),
        (2, lambda result: result[:2], "malformed-result", "step returned 2 values, not five"),
        (2, lambda result: result[:3], "malformed-result", "step returned 3 values, not five"),
        (2, lambda result: (*result, 0), "malformed-result", "step returned 6 values, not five"),
        (2, lambda result: (), "malformed-result", "step returned the tuple [], not five values"),
        (2, lambda result: 7, "malformed-result", "step returned the int 7, not five values"),
        (2, lambda result: (*result[:3], {}), "old-gym-api", "step returned 4 values, with one"),
        (2, replacing(1, "high"), "malformed-result", "reward is the str 'high', not a number"),
        (2, replacing(1, np.inf), "non-finite-value", "reward = inf"),
        (2, replacing(4, []), "malformed-result", "step's info is the list [], not a dict"),
        (2, replacing(3, None), "done-flag-not-bool", "truncated is None"),
        (2, replacing(0, np.array([np.nan])), "non-finite-value", "obs[0] = nan"),
    ],
)
def test_each_form_of_result_gets_one_finding(at, change, rule, message):
    (finding,) = findings_after(3, Scripted(at, change))
    assert finding.rule == rule
    assert finding.message.startswith(message)


def test_a_space_that_is_replaced_within_an_episode_counts_at_once():
    env = envprobe.wrap(Scripted(0, None))
    env.reset()
    env.step(0)
    env.unwrapped.observation_space = gym.spaces.Box(1, 2, (1,))
    env.step(0)
    (finding,) = env.report().findings
    assert (finding.rule, finding.step) == ("observation-outside-space", 2)


def test_an_unreadable_step_is_a_blind_spot_and_no_bad_reward():
    at = CALLS_PER_PROCESS + 2
    env = Scripted(at, lambda result: "later")
    assert findings_after(at, env) == []
    assert [spot.object for spot in env.report().blind_spots] == ["Scripted"]
