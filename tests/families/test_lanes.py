"""Simulators with many lanes in one object, which inherit from no vector env."""

import json
import shutil

import pytest
from conftest import FIXTURES

LEGGED = """
import numpy as np
from counting import Clock


class Legged:
    '''In the manner of legged_gym: five values, with a privileged observation second.'''

    num_envs = 3

    def __init__(self):
        self.clocks = [Clock(2 + lane, truncates=lane == 0) for lane in range(3)]

    def reset_idx(self, env_ids):
        for lane in env_ids:
            self.clocks[lane].restart()

    def reset(self):
        self.reset_idx(range(3))
        return np.zeros((3, 1)), None

    def step(self, actions):
        for clock in self.clocks:
            clock.tick()
        dones = np.array([clock.is_over for clock in self.clocks])
        extras = {"time_outs": np.array([clock.truncated for clock in self.clocks])}
        self.after_step(dones)
        return np.zeros((3, 1)), None, np.ones(3), dones, extras

    def after_step(self, dones):
        self.reset_idx(dones.nonzero()[0])
"""


@pytest.fixture
def project(project):
    shutil.copytree(FIXTURES / "families", project.folder, dirs_exist_ok=True)
    project.write("legged.py", LEGGED)
    return project


def trace(project, source, *options):
    report = project.trace(project.write("train.py", source), *options)
    assert report["totals"] == project.tally()
    assert report["blind_spots"] == []
    assert {finding["severity"] for finding in report["findings"]} <= {"note"}
    return report


def test_legged_gyms_values_are_read_and_its_autoreset_is_said_to_be_assumed(project):
    source = """
        from legged import Legged

        env = Legged()
        env.reset()
        for _ in range(1200):
            env.step(None)
    """
    report = trace(project, source)
    assert [each["episodes"] for each in report["instances"]] == [600, 400, 300]
    assert report["iterations"][0]["ended_by"]["truncated"] == 600
    assert [note for note in report["notes"] if "same-step is assumed" in note]


def test_lanes_that_the_caller_resets_have_no_autoreset(project):
    source = """
        from legged import Legged

        class Manual(Legged):
            def after_step(self, dones):
                pass

        env = Manual()
        env.reset()
        for _ in range(1200):
            env.reset_idx(env.step(None)[3].nonzero()[0])
    """
    assert not [note for note in trace(project, source)["notes"] if "assumed" in note]


def test_a_lane_that_stays_done_ends_one_episode(project):
    source = """
        from legged import Legged

        class Manual(Legged):
            def after_step(self, dones):
                pass

        env = Manual()
        for _ in range(300):
            env.reset()
            while not env.step(None)[3].all():
                pass
    """
    report = project.trace(project.write("train.py", source))
    assert report["totals"] == project.tally() | {"episodes": 900}
    assert report["iterations"][0]["episode_lengths"] == {"min": 2, "mean": 3.0, "max": 4}
    assert report["findings"] == []
    assert [note for note in report["notes"] if "stayed done got 900 steps" in note]


@pytest.mark.parametrize("base", ["", "gym.Env"])
def test_an_env_that_is_stepped_in_a_thread_pool_counts_once(project, base):
    source = f"""
        from concurrent.futures import ThreadPoolExecutor
        import gymnasium as gym
        from sample_gymnasium_env import make

        class WithTimeout({base}):
            env, pool = make(5), ThreadPoolExecutor(1)

            def reset(self, *, seed=None, options=None):
                return self.pool.submit(self.env.reset).result(60)

            def step(self, action):
                return self.pool.submit(self.env.step, action).result(60)

        env = WithTimeout()
        for _ in range(200):
            env.reset()
            while not env.step(0)[2]:
                pass
    """
    assert len(trace(project, source)["instances"]) == 1


@pytest.mark.slow
@pytest.mark.parametrize(("wrapper", "lanes"), [("gymnasium", 1), ("gymnasium_vec", 3)])
def test_vmas_is_counted_behind_its_own_wrappers(project, wrapper, lanes):
    pytest.importorskip("vmas")
    pytest.importorskip("shimmy")
    source = f"""
        import vmas

        env = vmas.make_env(
            "navigation", {lanes}, max_steps=5, wrapper={wrapper!r}, terminated_truncated=True
        )
        env.reset()
        for _ in range(5):
            env.step(env.unwrapped.get_random_actions())
    """
    report = project.trace(project.write("train.py", source))
    assert report["totals"] == {"resets": lanes, "steps": 5 * lanes, "episodes": lanes}
    assert report["findings"] == report["blind_spots"] == []


@pytest.mark.parametrize("first_call", ["env.reset()", ""])
def test_adapters_around_it_add_no_call(project, first_call):
    source = f"""
        from legged import Legged

        class FourValues:
            def __init__(self, env):
                self.env, self.num_envs = env, env.num_envs

            def reset(self):
                return self.env.reset()[0]

            def step(self, actions):
                observations, _, *rest = self.env.step(actions)
                return observations, *rest

        env = FourValues(Legged())
        {first_call}
        for _ in range(1200):
            env.step(None)
    """
    assert len(trace(project, source)["instances"]) == 3


def test_gymnasiums_wrappers_around_it_add_no_call(project):
    source = """
        import gymnasium as gym
        from sample_lanes import Sample, action

        class Doubled(gym.Wrapper):
            def step(self, actions):
                observations, rewards, *rest = self.env.step(actions)
                return observations, 2 * rewards, *rest

        env = Doubled(gym.wrappers.OrderEnforcing(Sample()))
        env.reset()
        for _ in range(1200):
            env.step(action(env))
    """
    assert len(trace(project, source)["instances"]) == 3


def test_a_single_env_that_keeps_num_envs_has_no_lanes(project):
    source = """
        from sample_gymnasium_env import action, make

        env = make(5)
        env.unwrapped.num_envs = 8
        env.reset()
        for _ in range(40):
            if env.step(action(env))[2]:
                env.reset()
    """
    assert len(trace(project, source)["instances"]) == 1


def test_lanes_that_are_envs_count_themselves(project):
    source = """
        import numpy as np
        from sample_gymnasium_env import make

        class Several:
            num_envs, single_action_space = 3, make().action_space
            envs = [make(2 + lane) for lane in range(3)]

            def reset(self):
                return np.stack([env.reset()[0] for env in self.envs])

            def step(self, actions):
                observations, rewards, dones, _, _ = zip(*(env.step(0) for env in self.envs))
                for env, done in zip(self.envs, dones):
                    if done:
                        env.reset()
                return np.stack(observations), np.array(rewards), np.array(dones), {}

        env = Several()
        env.reset()
        for _ in range(120):
            env.step(None)
    """
    report = trace(project, source)
    assert [each["episodes"] for each in report["instances"]] == [60, 40, 30]
    assert not [note for note in report["notes"] if "inferred" in note]


def test_wrap_finds_the_lanes_by_the_first_step(project):
    source = """
        import envprobe
        from legged import Legged

        env = envprobe.wrap(Legged())
        env.reset()
        for _ in range(120):
            env.step(None)
        print(env.report().render("json"))
    """
    assert json.loads(project.python(source))["totals"] == project.tally()


@pytest.mark.parametrize(
    ("value", "rule"), [("np.nan", "non-finite-value"), ("7", "observation-outside-space")]
)
def test_a_bad_observation_in_one_lane_is_found(project, value, rule):
    source = f"""
        import numpy as np
        from sample_lanes import Sample, action

        class Faulty(Sample):
            def step(self, actions):
                observations, *rest = super().step(actions)
                observations[1] = {value}
                return observations, *rest

        env = Faulty()
        env.reset()
        for _ in range(20):
            env.step(action(env))
    """
    report = project.trace(project.write("train.py", source))
    assert [each["rule"] for each in report["findings"] if each["severity"] != "note"] == [rule]


@pytest.mark.parametrize("base", ["", "gym.Env"])
@pytest.mark.parametrize("batch", ["", "batch_space"])
def test_a_target_with_only_num_envs_and_spaces_is_played_by_its_lanes(project, base, batch):
    source = f"""
        import gymnasium as gym, numpy as np
        from counting import ACTIONS, OBSERVATIONS

        def batch_space(space):
            return gym.vector.utils.batch_space(space, 4)

        class Lanes({base}):
            num_envs = 4
            observation_space, action_space = {batch}(OBSERVATIONS), {batch}(ACTIONS)

            def reset(self):
                self.time = np.zeros(4)
                return np.zeros((4, 1), np.float32), {{}}

            def step(self, actions):
                assert actions.shape == (4,)
                self.time = (self.time + 1) % 3
                done = self.time == 0
                return np.zeros((4, 1), np.float32), np.ones(4), done, done & False, {{}}
    """
    report = project.trace(project.write("lanes.py", source), "--set=rollout_length=30")
    assert report["totals"] == {"resets": 44, "steps": 120, "episodes": 40}
    assert project.run("check", "lanes.py", "--format=json").json["findings"] == []


def test_a_single_target_that_keeps_num_envs_is_played_singly(project):
    source = """
        import sample_gymnasium_env

        def make():
            env = sample_gymnasium_env.make(5)
            env.unwrapped.num_envs = 8
            return env
    """
    report = project.trace(project.write("one.py", source) + ":make", "--set=rollout_length=30")
    assert report["totals"] == {"resets": 6, "steps": 25, "episodes": 5}


@pytest.mark.parametrize("command", ["trace", "check"])
def test_a_target_that_does_not_describe_its_actions_is_refused(project, command):
    assert "single_action_space" in project.refusal(command, "legged.py:Legged")


@pytest.mark.slow
def test_flags_on_a_device_are_fetched_in_blocks(project):
    """A subclass of Tensor stands for the GPU: it is not on the CPU, and notes each fetch."""
    pytest.importorskip("torch")
    source = """
        import torch
        from sample_lanes import Sample, action

        FETCHES = []

        class OnDevice(torch.Tensor):
            is_cpu = False

            @classmethod
            def __torch_function__(cls, function, types, args=(), kwargs=None):
                name = getattr(function, "__name__", "")
                assert name not in ("numpy", "item", "tolist", "__bool__", "__array__"), name
                result = super().__torch_function__(function, types, args, kwargs)
                if name == "cpu":
                    FETCHES.append(len(result))
                    return result.as_subclass(torch.Tensor)
                return result

        class Simulator(Sample):
            # Each step overwrites these, as Isaac Lab's does.
            buffers = [torch.zeros(3, dtype=kind) for kind in (torch.float32, bool, bool)]

            def step(self, actions):
                observations, *values, info = super().step(actions)
                for buffer, value in zip(self.buffers, values):
                    buffer[:] = torch.from_numpy(value)
                tensors = (torch.from_numpy(observations), *self.buffers)
                return *(each.as_subclass(OnDevice) for each in tensors), info

        env = Simulator()
        env.reset()
        for _ in range(600):
            env.step(action(env))
        assert FETCHES == [256, 512, 256, 512], FETCHES  # the rewards, and both flags together
    """
    report = trace(project, source)
    assert report["iterations"][0]["episode_lengths"] == {"min": 5, "mean": 5.0, "max": 5}


@pytest.mark.parametrize("method", ["reset_to", "restore"])
def test_a_reset_through_another_method_counts_once(project, method):
    source = f"""
        import numpy as np
        from legged import Legged

        class Restorable(Legged):
            def reset_to(self, state, env_ids):
                for lane in env_ids:
                    self.clocks[lane].restart()

            def restore(self, state, env_ids):
                self._reset_idx(env_ids)

            def _reset_idx(self, env_ids):
                self.reset_idx(env_ids)

        env = Restorable()
        env.reset()
        env.step(np.zeros(3))
        env.{method}(None, [0, 2])
        for _ in range(4):
            env.step(np.zeros(3))
    """
    assert trace(project, source)["iterations"][0]["episode_lengths"]["max"] == 4
