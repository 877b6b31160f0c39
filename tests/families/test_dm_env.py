"""What is particular to TimeSteps and specs."""

import enum
import shutil
from collections import namedtuple
from types import SimpleNamespace

import dm_env
import gymnasium
import numpy as np
import pytest
from conftest import FIXTURES
from dm_env import specs
from gymnasium import spaces

from envprobe import families
from envprobe.families.dm_env import DmEnv
from envprobe.families.support.results import Unreadable
from envprobe.model import flags

Extended = namedtuple("Extended", "step_type reward discount observation action")
FromOne = enum.IntEnum("FromOne", "FIRST MID LAST")


def read(env, result):
    family = families.claiming(env, result)
    assert isinstance(family, DmEnv)
    return family.read(env, result)


@pytest.mark.parametrize("env", [object(), gymnasium.Env()], ids=["plain", "gymnasium"])
@pytest.mark.parametrize(
    ("result", "ending"),
    [
        (dm_env.transition(1.0, {}), 0),
        (dm_env.transition(1.0, {}, discount=0.0), 0),
        (Extended(FromOne.MID, 1.0, 1.0, {}, 1), 0),
        (Extended(FromOne.LAST, 1.0, 0.0, {}, 1), flags.TERMINATED),
        (Extended(2, 1.0, 0.0, {}, 1), flags.TERMINATED),
        (Extended(np.array(2), 1.0, np.float32(0.99), {}, 1), flags.TRUNCATED),
        (dm_env.truncation([0.5, 0.5], {}, discount=[0.0, 0.0]), flags.TERMINATED),
        (dm_env.truncation({"a": 1.0}, {}, discount={"a": np.array([0, 1])}), flags.TRUNCATED),
        (SimpleNamespace(**dm_env.termination(1, {})._asdict()), flags.TERMINATED),
    ],
)
def test_the_four_fields_decide_whatever_the_class(env, result, ending):
    outcome = read(env, result)
    assert (outcome.ending, outcome.total_reward, outcome.restarts) == (ending, 1, False)


@pytest.mark.parametrize("step_type", [np.array([1, 2]), np.array([1]), [1, 2], "last", None])
def test_a_batch_or_an_unknown_step_type_is_not_read(step_type):
    with pytest.raises(Unreadable, match="no single step type"):
        read(object(), dm_env.TimeStep(step_type, 1.0, 1.0, {}))


@pytest.mark.parametrize(
    ("spec", "space"),
    [
        (specs.DiscreteArray(3), spaces.Discrete(3)),
        (specs.Array((), float), spaces.Box(-np.inf, np.inf, (), np.float64)),
        (specs.Array((2,), np.uint8), spaces.Box(0, 255, (2,), np.uint8)),
        (specs.Array((2,), bool), spaces.Box(0, 1, (2,), np.bool_)),
        (
            {"arm": [specs.BoundedArray((2,), np.float32, -1, [1, 2])]},
            spaces.Dict(arm=spaces.Tuple([spaces.Box(-1, np.array([1, 2], np.float32))])),
        ),
        ({"name": specs.StringArray(())}, None),
    ],
)
def test_a_spec_gives_its_space(spec, space):
    assert DmEnv().space(SimpleNamespace(action_spec=lambda: spec), "action_space") == space


@pytest.fixture
def project(project):
    shutil.copytree(FIXTURES / "families", project.folder, dirs_exist_ok=True)
    return project


@pytest.mark.slow
@pytest.mark.parametrize("restart", ["return self.reset()", "return self.start()"])
def test_a_step_after_the_last_is_a_reset(project, restart):
    source = f"""
        import dm_env
        from sample_dm_env import Sample

        class Mine(Sample):
            def start(self):
                self.clock.restart()
                return dm_env.restart({{"time": self.clock.observation}})

            def step(self, action):
                if self.clock.is_over:
                    {restart}
                return super().step(action)

        env = Mine()
        env.reset()
        for _ in range(1199):
            env.step(0)
    """
    report = project.trace(project.write("train.py", source))
    assert report["totals"] == project.tally() == {"resets": 200, "steps": 1000, "episodes": 200}
    assert report["reset_causes"][0]["cause"] == "episode_ended"
    assert report["findings"] == []


@pytest.mark.slow
def test_the_rules_hold_an_observation_to_its_spec(project):
    source = """
        from sample_dm_env import Sample

        class Wide(Sample):
            def step(self, action):
                result = super().step(action)
                return result._replace(observation={"time": result.observation["time"] * 2})
    """
    result = project.run("check", project.write("wide.py", source), "--format=json")
    assert [each["rule"] for each in result.json["findings"]] == ["observation-outside-space"]


@pytest.mark.slow
def test_an_algorithm_trains_it(project):
    report = project.trace("sample_dm_env.py", "--framework=sb3", "--algo=a2c", "--no-confirm")
    assert report["totals"] == project.tally() == {"resets": 2, "steps": 5, "episodes": 1}


@pytest.mark.slow
def test_a_class_with_spaces_in_place_of_specs_is_played_and_judged(project):
    source = """
        from counting import ACTIONS, OBSERVATIONS
        import sample_dm_env

        class Spaced:
            observation_space, action_space = OBSERVATIONS, ACTIONS
            def __init__(self):
                self.clock = sample_dm_env.Clock(5, truncates=True)
            def reset(self):
                return self.flattened(sample_dm_env.Sample.reset(self))
            def step(self, action):
                return self.flattened(sample_dm_env.Sample.step(self, action))
            def flattened(self, result):
                return result._replace(observation=result.observation["time"])
    """
    report = project.trace(project.write("spaced.py", source), "--no-confirm")
    assert report["totals"] == project.tally()
    assert report["iterations"][0]["ended_by"]["truncated"] == 166
    assert report["findings"] == []


@pytest.mark.parametrize(
    ("method", "result", "found"),
    [
        ("reset", dm_env.restart(0), None),
        ("reset", dm_env.TimeStep(np.zeros(2, int), None, None, 0), None),
        ("reset", {"time": 0}, "a dict"),
        ("reset", None, "None"),
        ("reset", dm_env.transition(0.0, 0), "a MID TimeStep"),
        ("step", dm_env.restart(0), None),
        ("step", (0, 1.0), "a tuple of (int, float)"),
    ],
)
def test_only_a_subclass_is_held_to_the_contract(method, result, found):
    class Mine(dm_env.Environment):
        reset = step = observation_spec = action_spec = None

    breach = DmEnv().breach_of_contract(Mine(), method, result)
    assert (breach and breach.found) == found
    assert DmEnv().breach_of_contract(object(), method, result) is None


@pytest.mark.slow
def test_check_fails_a_reset_that_returns_a_bare_observation(project):
    source = """
        from sample_dm_env import Sample

        class Bare(Sample):
            def reset(self):
                return super().reset().observation
    """
    report = project.run("check", project.write("bare.py", source), "--format=json").json
    (finding,) = report["findings"]
    assert (finding["rule"], finding["line"], report["passed"]) == ("malformed-result", 5, False)
    assert finding["message"].startswith("reset returned a dict, but its base class promises a")
    assert finding["fix"] == "Return what the base class promises."
