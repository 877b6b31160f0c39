"""SBX, RL Zoo and sb3_contrib work as SB3 does. The envs count their own calls."""

import dataclasses
import textwrap

import pytest

from envprobe import EnvprobeError
from envprobe.config.options import Options, make_job
from envprobe.launcher import tracing
from envprobe.launcher.launcher import Launcher
from envprobe.report import Report

pytest.importorskip("sb3_contrib")
pytest.importorskip("sbx")
pytest.importorskip("rl_zoo3")
pytestmark = pytest.mark.slow

IMPORTS = """\
import sb3_contrib, sbx
from fixed import Fixed, FixedContinuous
from stable_baselines3.common.env_util import make_vec_env
class Masked(Fixed):
    def action_masks(self):
        return [True, True]
"""
ZOO_TRAIN = """\
import gymnasium, rl_zoo3, sbx
from rl_zoo3.train import train
gymnasium.register("Fixed-v0", "fixed:Fixed", max_episode_steps=5)
rl_zoo3.ALGOS["dqn"] = sbx.DQN
if __name__ == "__main__":
    train()
"""
ZOO_YAML = """\
atari: &shared
  policy: MlpPolicy
  n_timesteps: 1000
  n_steps: 99
  n_envs: 2
Fixed-v0:
  <<: *shared
  n_steps: 10
  gamma: 0.9
  normalize: true
"""
ZOO_PYTHON = """\
hyperparams = {
    "Other-v0": {"train_freq": 9},
    "Fixed-v0": dict(
        policy="MlpPolicy", n_timesteps=99, buffer_size=99,
        train_freq=6,
    ),
}
"""


class SharedLauncher:
    """Lends one launcher to all runs and reruns, so that the libraries are imported once."""

    def __init__(self, launcher):
        self._launcher = launcher

    def __enter__(self):
        return self._launcher

    def __exit__(self, *error):
        return None


@pytest.fixture(scope="module")
def launcher_and_tally(tmp_path_factory):
    tally = tmp_path_factory.mktemp("tally")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CALL_TALLY", str(tally))
        launcher = Launcher(["rl_zoo3.train", "sbx", "torch._dynamo"])
    with launcher:
        yield SharedLauncher(launcher), tally


@pytest.fixture
def trace(launcher_and_tally, project):
    """Traces a script. Without reruns, its counts must be those that the envs made themselves."""
    launcher, tally = launcher_and_tally

    def run(source, settings=None, confirm=False, **options):
        for path in tally.iterdir():
            path.unlink()
        path = project.folder / project.write("train.py", source)
        job = make_job(Options(str(path), settings=settings or {}, **options))
        report = Report(tracing.trace_and_rerun(job, confirm, None, lambda preloads: launcher))
        assert report.status == "complete", report.traceback
        assert {finding.severity for finding in report.findings} <= {"note"}
        if not confirm:
            calls = b"".join(path.read_bytes() for path in tally.iterdir())
            resets, steps, last_steps = map(calls.count, (b"r", b"s", b"d"))
            assert dataclasses.astuple(report.totals) == (resets, steps + last_steps, last_steps)
        return report

    return run


@pytest.fixture
def zoo(trace, project):
    """Traces the Zoo's train command, with a file of hyperparameters."""

    def run(algorithm, file, text, *arguments, **options):
        path = project.folder / project.write(file, textwrap.dedent(text))
        words = ["--algo", algorithm, "--env", "Fixed-v0", "-conf", str(path), *arguments]
        return trace(ZOO_TRAIN, script_args=[*words, "-f", str(project.folder / "logs")], **options)

    return run


def drivers(report):
    return [(each.key, each.line, each.verdict) for each in report.explanation.drivers]


@pytest.mark.parametrize(
    ("algorithm", "env", "key"),
    [
        ("sb3_contrib.MaskablePPO", "Masked", "n_steps"),
        ("sb3_contrib.RecurrentPPO", "Fixed", "n_steps"),
        ("sb3_contrib.TRPO", "Fixed", "n_steps"),
        ("sb3_contrib.QRDQN", "Fixed", "train_freq"),
        ("sb3_contrib.TQC", "FixedContinuous", "train_freq"),
        ("sb3_contrib.CrossQ", "FixedContinuous", "train_freq"),
        ("sb3_contrib.ARS", "Fixed", "n_delta"),
        ("sbx.DQN", "Fixed", "train_freq"),
    ],
)
def test_the_drivers_have_their_lines_and_reruns_confirm_them(trace, algorithm, env, key):
    policy = "MlpLstmPolicy" if "Recurrent" in algorithm else "MlpPolicy"
    source = f"""{IMPORTS}\
envs = make_vec_env({env}, n_envs=2)
{algorithm}("{policy}", envs, {key}=6).learn(999)
"""
    report = trace(source, confirm=True, iterations=1)
    assert drivers(report) == [(key, 8, "confirmed"), ("n_envs", 7, "confirmed")]


@pytest.mark.parametrize("algorithm", ["PPO", "SAC", "TQC", "TD3", "DDPG", "CrossQ"])
def test_overrides_reach_sbx(trace, algorithm):
    key = "n_steps" if algorithm == "PPO" else "train_freq"
    source = f"{IMPORTS}sbx.{algorithm}('MlpPolicy', make_vec_env(FixedContinuous)).learn(99)"
    report = trace(source, {key: 6, "batch_size": 4, "gamma": 0.5}, num_envs=2, iterations=2)
    assert [(row.steps, row.predicted_steps) for row in report.iterations] == [(12, 12)] * 2
    assert set(report.explanation.inert_keys) == {"batch_size", "gamma"}


def test_the_zoos_drivers_are_cited_in_its_yaml_file(zoo):
    report = zoo("a2c", "a2c.yml", ZOO_YAML, confirm=True, iterations=1)
    assert drivers(report) == [("n_steps", 8, "confirmed"), ("n_envs", 5, "confirmed")]
    assert all(each.file.endswith("a2c.yml") for each in report.explanation.drivers)
    # The file sets both, and this env's episodes have one length under any policy.
    assert report.explanation.inert_keys == ["policy", "gamma"]


def test_overrides_reach_the_zoos_training_envs_and_its_evaluation_follows(zoo):
    arguments = ["--eval-freq", "24", "--eval-episodes", "1", "--hyperparams", "n_steps:6"]
    report = zoo("a2c", "a2c.yml", ZOO_YAML, *arguments, num_envs=4, iterations=2)
    assert [(row.steps, row.evaluation.steps) for row in report.iterations] == [(24, 5)] * 2
    assert len(report.instances) == 4 + 1
    assert [each.source for each in report.explanation.drivers[:2]] == ["argument", "--num-envs"]
    assert report.explanation.drivers[2].key == "eval_freq"


def test_the_zoo_can_train_sbx_from_a_python_file(zoo):
    report = zoo("dqn", "dqn.py", ZOO_PYTHON, iterations=1)
    assert drivers(report) == [("train_freq", 5, "not_run")]


def test_the_zoos_workers_for_ars_are_no_vector_env_to_resize(zoo):
    hyperparameters = "Fixed-v0: {policy: LinearPolicy, n_timesteps: 99}"
    with pytest.raises(EnvprobeError, match="cannot be overridden"):
        zoo("ars", "ars.yml", hyperparameters, num_envs=2)
