"""skrl's Runner on a YAML file, under each backend, and on a simulator in Isaac Lab's manner."""

import dataclasses
import shutil
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

CONFIG = """\
agent:
  class: PPO
  rollouts: 12
  learning_epochs: 1
  mini_batches: 1
  experiment: {write_interval: 0, checkpoint_interval: 0}
memory: {class: RandomMemory, memory_size: -1}
trainer: {class: SequentialTrainer, timesteps: 60, headless: true}
models:
  separate: true
  policy:
    class: GaussianMixin
    network: [{name: net, input: OBSERVATIONS, layers: [2], activations: elu}]
    output: ACTIONS
  value:
    class: DeterministicMixin
    network: [{name: net, input: OBSERVATIONS, layers: [2], activations: elu}]
    output: ONE
"""
SCRIPT = """
    import argparse, os
    import gymnasium as gym
    from fixed import FixedContinuous
    from tiny_simulators import Lab, Simulator
    from skrl.envs.wrappers.{backend} import wrap_env
    from skrl.utils.runner.{backend} import Runner

    parser = argparse.ArgumentParser()
    parser.add_argument("--num_envs", type=int, default=2)
    num_envs = parser.parse_args().num_envs
    {making}
    cfg = Runner.load_cfg_from_yaml(os.path.join(os.path.dirname(__file__), "ppo.yaml"))
    runner = Runner(env, cfg)
    runner.run("train")
"""
SINGLE = "env = wrap_env(FixedContinuous(), 'gymnasium')"
VECTOR = "env = wrap_env(gym.vector.SyncVectorEnv([FixedContinuous] * num_envs))"


def write_script(project, backend, making):
    project.write("ppo.yaml", CONFIG)
    shutil.copy(Path(__file__).with_name("tiny_simulators.py"), project.folder)
    source = SCRIPT.format(backend=backend, making=making)
    return str(project.folder / project.write("train.py", source))


@pytest.mark.parametrize(("backend", "needs"), [("torch", "torch"), ("jax", "optax")])
def test_a_runner_is_explained_by_its_yaml_file(bench, project, backend, needs):
    pytest.importorskip(needs)
    report = bench.trace(write_script(project, backend, VECTOR), {}, num_envs=3, iterations=2)
    assert report.status == "complete", report.traceback
    assert (report.framework.name, report.framework.algorithm) == ("skrl", "PPO")
    assert [(row.steps, row.predicted_steps) for row in report.iterations] == [(30, 30)] * 2
    assert dataclasses.astuple(report.totals) == bench.tally()
    rollouts, num_envs = report.explanation.drivers
    assert (Path(rollouts.file).name, rollouts.line) == ("ppo.yaml", 3)
    assert (num_envs.value, num_envs.source) == (3, "--num-envs")
    assert "discount_factor" not in report.explanation.inert_keys  # which nobody set


def test_a_jax_agent_takes_overrides_and_evaluates_apart(bench, project):
    pytest.importorskip("optax")
    path = Path(write_script(project, "jax", SINGLE))
    path.write_text(path.read_text() + 'runner.run("eval")\n')
    report = bench.trace(str(path), {"rollouts": 4, "timesteps": 8}, iterations=3)
    assert report.status == "complete", report.traceback
    assert [(row.steps, row.predicted_steps) for row in report.iterations] == [(4, 4)] * 2
    assert dataclasses.astuple(report.totals) == bench.tally()
    causes = {each.cause: each.resets for each in report.reset_causes}
    assert causes == {"first_use": 1, "episode_ended": 1, "evaluation": 2}


@pytest.mark.parametrize(
    ("making", "num_envs"),
    [
        ("env = wrap_env(Lab(num_envs), 'isaaclab')", 3),
        ("env = wrap_env(Simulator(num_envs), 'mani-skill')", 3),
    ],
)
def test_a_tensor_simulator_has_a_law(bench, project, making, num_envs):
    path = write_script(project, "torch", making)
    report = bench.trace(path, {}, num_envs=num_envs, iterations=2)
    assert report.status == "complete", report.traceback
    assert dataclasses.astuple(report.totals) == bench.tally()
    assert (report.setup.resets, len(report.instances)) == (num_envs, num_envs)
    assert [(row.steps, row.predicted_steps) for row in report.iterations] == [
        (12 * num_envs, 12 * num_envs)
    ] * 2
    assert not [remark for remark in report.explanation.remarks if "something else" in remark]
    assert {each.cause for each in report.reset_causes} == {"first_use", "episode_ended"}
    assert not [each.rule for each in report.findings if each.severity != "note"]
