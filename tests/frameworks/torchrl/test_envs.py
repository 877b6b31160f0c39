"""TorchRL's envs in all their forms, with inner envs that count their own calls."""

import dataclasses
import pkgutil
import shutil
import textwrap
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from envprobe import families
from envprobe.families.support import objects, tensor_specs
from envprobe.families.torchrl_env import TorchRlEnv

torch = pytest.importorskip("torch")
specs = pytest.importorskip("torchrl.data")
pytestmark = pytest.mark.slow

SAMPLES = Path(__file__).parents[3] / "fixtures" / "families"
IMPORTS = """\
import multiprocessing
import gymnasium as gym
import torch
from fixed import Fixed
from sample_torchrl_env import Sample
from tensordict import TensorDict
from torchrl.data import *
from torchrl.envs import *
multiprocessing.set_start_method("fork", force=True)  # a spawned worker imports torch anew
def make(length=5): return GymWrapper(Fixed({"length": length}))
"""
# Each env has episodes of 5 steps, unless a StepCounter cuts them at 4.
ENVS = {
    "make()": 1,
    "TransformedEnv(Sample(), StepCounter(4))": 1,
    "TransformedEnv(Sample(batch_size=[2, 2]), StepCounter(4))": 4,
    "SerialEnv(1, make)": 1,
    "SerialEnv(2, lambda: SerialEnv(2, make))": 4,
    "TransformedEnv(SerialEnv(2, make), StepCounter(4))": 2,
    "ParallelEnv(2, make)": 2,
    "ParallelEnv(2, Sample, use_buffers=False)": 2,
    "TransformedEnv(ParallelEnv(2, make), StepCounter(4))": 2,
}


@pytest.fixture
def trace(project, bench):
    """Traces a script that starts with IMPORTS."""
    shutil.copytree(SAMPLES, project.folder, dirs_exist_ok=True)

    def run(source):
        path = project.folder / project.write("train.py", IMPORTS + textwrap.dedent(source))
        report = bench.trace(str(path), {}, timeout=60)
        assert report.status == "complete", report.traceback
        return report

    return run


def totals(report):
    return dataclasses.astuple(report.totals)


def alarms(report):
    return {each.rule for each in report.findings if each.severity != "note"}


@pytest.mark.parametrize("env", ENVS)
def test_each_call_counts_once_with_the_flags_of_the_outermost_layer(trace, bench, env):
    report = trace(f"""
        env = {env}
        data = env.reset()
        for _ in range(20):
            _, data = env.step_and_maybe_reset(env.rand_action(data))
        env.rollout(20, break_when_any_done=False)
        env.close()
    """)
    lanes, ending = ENVS[env], "truncated" if "StepCounter" in env else "terminated"
    episodes = lanes * (10 if "StepCounter" in env else 8)
    assert totals(report) == (episodes + lanes, 40 * lanes, episodes)
    assert totals(report)[:2] == bench.tally()[:2]
    assert len(report.instances) == lanes
    assert getattr(report.iterations[0].ended_by, ending) == episodes
    assert {each.cause for each in report.reset_causes} == {"user", "episode_ended"}
    assert not report.blind_spots and not alarms(report)


@pytest.mark.parametrize("kind", ["SerialEnv", "ParallelEnv"])
def test_resets_and_steps_of_some_lanes_count_only_those(trace, bench, kind):
    report = trace(f"""
        env = {kind}(3, make, create_env_kwargs=[dict(length=n) for n in (2, 3, 6)])
        env = TransformedEnv(env, RewardSum())
        env.rollout(100, break_when_all_done=True)
        env.reset(TensorDict(_reset=torch.tensor([[True], [False], [True]]), batch_size=[3]))
        env.close()
    """)
    assert totals(report) == bench.tally() == (5, 11, 3)
    assert [each.resets for each in report.instances] == [2, 1, 2]
    assert not alarms(report)


def test_an_env_that_takes_any_batch_size_has_lanes_for_each(trace):
    report = trace("""
        env = TransformedEnv(PendulumEnv(), StepCounter(4))
        env.rollout(700, break_when_any_done=False)
        for _ in range(2):
            env.rollout(9, tensordict=env.reset(env.gen_params(batch_size=[3])), auto_reset=False)
    """)
    assert totals(report) == (175 + 6, 700 + 24, 175 + 6)
    assert len(report.instances) == 1 + 3
    assert not report.blind_spots and not alarms(report)


@pytest.mark.parametrize("kind", ["SyncVectorEnv", "AsyncVectorEnv"])
def test_a_vector_env_inside_is_counted_by_its_own_rules(trace, bench, kind):
    report = trace(f"""
        env = GymWrapper(gym.vector.{kind}([Fixed] * 2, autoreset_mode="Disabled"))
        env.rollout(12, break_when_any_done=False)
    """)
    assert totals(report) == bench.tally() == (6, 24, 4)
    assert len(report.instances) == 2


def test_the_agents_of_an_env_make_one_step(trace, bench):
    report = trace("""
        import sample_pettingzoo_parallel
        PettingZooWrapper(sample_pettingzoo_parallel.make()).rollout(100)
    """)
    assert (report.totals.steps, report.totals.episodes) == bench.tally()[1:] == (5, 1)
    assert not alarms(report)


def test_the_steps_of_a_world_model_are_not_counted(trace):
    report = trace("""
        from tensordict.nn import TensorDictModule
        class Dream(ModelBasedEnvBase):
            def _reset(self, tensordict, **kwargs):
                return self.observation_spec.zero()
        model = TensorDictModule(lambda x: (x + 1, x), ["x"], ["x", "reward"])
        dream = Dream(model)
        dream.observation_spec = dream.state_spec = Composite(x=Unbounded((1,)))
        dream.action_spec = Unbounded((1,))
        dream.rollout(3)
        make().rollout(100)
    """)
    assert totals(report) == (1, 5, 1)


def test_a_fault_is_found_at_the_users_own_method(trace):
    report = trace("""
        class Outside(Sample):
            def _step(self, tensordict):
                return super()._step(tensordict).set("time", torch.tensor([7.0]))
        TransformedEnv(Outside(), StepCounter()).rollout(3)
    """)
    [finding] = [each for each in report.findings if each.severity != "note"]
    assert finding.rule == "observation-outside-space"
    assert (finding.file.endswith("train.py"), finding.line) == (True, IMPORTS.count("\n") + 3)


def test_wrap_follows_an_env_under_new_layers_and_starts_no_worker(project):
    shutil.copytree(SAMPLES, project.folder, dirs_exist_ok=True)
    source = """
        import envprobe
        from torchrl.collectors import Collector
        for env in (make(), TransformedEnv(Sample(), RewardSum()), ParallelEnv(2, make)):
            envprobe.wrap(env)
            assert not multiprocessing.active_children()
            Collector(env, frames_per_batch=12, max_frames_per_traj=3).next()
            print(*vars(env.report().totals).values())
            env.close(raise_if_closed=False)
        pendulum = envprobe.wrap(PendulumEnv())
        pendulum.rollout(2, tensordict=pendulum.gen_params(batch_size=[3]))
        print(*vars(pendulum.report().totals).values())
    """
    printed = project.python(IMPORTS + textwrap.dedent(source))
    assert printed.splitlines() == ["5 12 4", "5 12 4", "6 12 4", "3 6 0"]


def action_specs():
    sizes = st.integers(2, 4)
    leaves = st.one_of(
        sizes.map(specs.Categorical),
        sizes.map(lambda n: specs.Categorical(n, (1,))),
        sizes.map(lambda n: specs.Categorical(n, (2, 3))),
        sizes.map(specs.OneHot),
        sizes.map(lambda n: specs.OneHot(n, (3, n))),
        sizes.map(specs.Binary),
        sizes.map(lambda n: specs.MultiCategorical([n, 2])),
        sizes.map(lambda n: specs.MultiOneHot([n, 2])),
        sizes.map(lambda n: specs.Bounded(-n, n, (2,))),
        sizes.map(lambda n: specs.Bounded(0, n, (), dtype=torch.int64)),
        sizes.map(lambda n: specs.Unbounded((n,), dtype=torch.float64)),
    )
    return st.recursive(
        leaves,
        lambda parts: st.dictionaries(st.sampled_from("ab"), parts, min_size=1),
        max_leaves=3,
    ).map(lambda spec: specs.Composite(spec) if isinstance(spec, dict) else spec)


@settings(max_examples=60)
@given(spec=action_specs(), seed=st.integers(0, 99))
def test_values_pass_between_a_spec_and_its_spaces(spec, seed):
    space = tensor_specs.action_space(spec)
    space.seed(seed)
    action = tensor_specs.action(spec, space.sample())
    assert spec.is_in(action)
    observed = specs.Composite(value=spec)
    observation = tensor_specs.observation(observed, observed.zero().set("value", action))
    assert tensor_specs.observation_space(observed).contains(observation)


def test_a_masked_action_spec_gives_its_mask():
    spec = specs.OneHot(3, mask=torch.tensor([True, False, True]))
    assert np.array_equal(tensor_specs.action_mask(spec), [True, False, True])


def test_the_private_names_are_where_they_were():
    from torchrl import envs

    for worker in TorchRlEnv.lane_workers:
        assert callable(pkgutil.resolve_name(worker))
    inner = envs.GymEnv("CartPole-v1")
    outer = envs.TransformedEnv(inner, envs.StepCounter())
    assert objects.layers_of(outer)[:3] == [outer, inner, inner._env]
    assert all(hasattr(envs.EnvBase, name) for name in TorchRlEnv.layout.own_methods.values())
    assert "_torchrl_native_autoreset" in envs.EnvBase._step_and_maybe_reset.__code__.co_consts
    assert "_workers" in envs.ParallelEnv._start_workers.__code__.co_names
    assert not families.of(outer).is_batched


@pytest.mark.parametrize("batch_class", ["SerialEnv", "ParallelEnv"])
def test_seeding_a_batch_adds_no_instances(trace, batch_class):
    report = trace(f"env = {batch_class}(2, make); env.set_seed(0); env.rollout(3); env.close()")
    assert len(report.instances) == 2
    assert (report.totals.resets, report.totals.steps) == (2, 6)


@pytest.mark.parametrize("batch_size", [[], [3]])
@pytest.mark.parametrize(("mask", "rules"), [("done", []), ("~done", ["non-finite-value"])])
def test_nan_is_a_marker_only_in_a_final_observation(trace, batch_size, mask, rules):
    source = f"""
        class Marked(Sample):
            def _step(self, data):
                result = super()._step(data)
                done = result["terminated"]
                return result.set("time", result["time"].masked_fill({mask}, torch.nan))

        Marked(batch_size={batch_size}).rollout(12, break_when_any_done=False)
    """
    assert [finding.rule for finding in trace(source).findings] == rules


def test_the_collectors_frame_count_is_reported(trace):
    source = """
        from torchrl.collectors import Collector
        list(Collector(SerialEnv(3, make), None, frames_per_batch=10, total_frames=12))
    """
    report = trace(source)
    assert report.iterations[0].reported == {"steps": 12}
    assert (report.iterations[0].steps, report.blind_spots) == (12, [])
