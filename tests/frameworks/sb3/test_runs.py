"""The command on real Stable-Baselines3."""

import dataclasses
import random

import pytest

from envprobe import EnvprobeError

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("seed", range(12))
def test_law_agrees_with_a_real_run(bench, seed):
    rng = random.Random(seed)
    algo = ["PPO", "A2C", "DQN", "SAC", "TD3", "DDPG"][seed % 6]
    settings = {"n_envs": rng.randint(1, 3), "env_config.length": rng.randint(1, 9)}
    if algo in ("PPO", "A2C"):
        settings["n_steps"] = rng.randint(2, 30)
    else:
        settings |= {"train_freq": rng.randint(1, 9), "buffer_size": 100, "learning_starts": 5}
        if seed > 8:
            settings |= {"train_freq": [2, "episode"], "n_envs": 1}
    target = "varied.py:VariedContinuous" if algo in ("SAC", "TD3", "DDPG") else "varied.py:Varied"
    report = bench.trace(target, settings, framework="sb3", algo=algo, iterations=3)
    assert report.status == "complete", report.traceback
    assert dataclasses.astuple(report.totals) == bench.tally()
    assert report.setup.resets == settings["n_envs"]
    assert all(row.predicted_steps == row.steps for row in report.iterations)
    assert report.explanation.drivers[0].key in settings.keys() & {"n_steps", "train_freq"}


def test_a_script_is_explained_proved_and_solved(project):
    source = """
        from fixed import Fixed
        from stable_baselines3 import PPO
        from stable_baselines3.common.callbacks import EvalCallback
        from stable_baselines3.common.env_util import make_vec_env

        envs = make_vec_env(Fixed, n_envs=2)
        model = PPO("MlpPolicy", envs, n_steps=16, batch_size=16, n_epochs=1)
        model.learn(100, callback=EvalCallback(Fixed(), eval_freq=10, n_eval_episodes=2))
    """
    script = project.write("train.py", source)
    report = project.trace(script, "--iterations", 2, "--confirm", "--want", "steps=10")
    assert [row["steps"] for row in report["iterations"]] == [32, 32]
    assert [row["evaluation"]["steps"] for row in report["iterations"]] == [10, 20]
    explanation = report["explanation"]
    assert [(d["key"], d["line"], d["verdict"]) for d in explanation["drivers"]] == [
        ("n_steps", 8, "confirmed"),
        ("n_envs", 7, "confirmed"),
        ("eval_freq", 9, "not_run"),
    ]
    assert set(explanation["inert_keys"]) == {"batch_size", "n_epochs"}
    assert any("4 x 32 = 128 steps" in remark for remark in explanation["remarks"])
    assert (report["suggestion"]["settings"], report["suggestion"]["verified"]) == (
        {"n_steps": 5},
        True,
    )


def test_an_env_shared_with_evaluation_counts_once(project):
    source = """
        from fixed import Fixed
        from stable_baselines3 import A2C
        from stable_baselines3.common.callbacks import EvalCallback

        env = Fixed({"length": 7})
        A2C("MlpPolicy", env, n_steps=16).learn(32, EvalCallback(env, eval_freq=10))
    """
    report = project.trace(project.write("train.py", source), "--iterations=2")
    assert report["totals"] == project.tally()
    assert len(report["instances"]) == 1


def test_subprocess_envs_are_reached(project):
    source = """
        from fixed import Fixed
        from stable_baselines3 import A2C
        from stable_baselines3.common.vec_env import SubprocVecEnv, VecNormalize

        if __name__ == "__main__":
            envs = SubprocVecEnv([lambda n=n: Fixed({"length": n}) for n in (2, 5)])
            A2C("MlpPolicy", VecNormalize(envs), n_steps=10).learn(10**6)
    """
    report = project.trace(project.write("train.py", source))
    assert report["totals"] == project.tally()
    assert [instance["episodes"] for instance in report["instances"]] == [5, 2]


def test_supersuit_lanes_are_the_instances(bench):
    report = bench.trace("families.py:as_vec_env", {"n_steps": 10}, framework="sb3", algo="a2c")
    assert [(i.resets, i.steps, i.episodes) for i in report.instances] == [(3, 10, 2)] * 4
    assert report.iterations[0].predicted_steps == 40


def test_predict_calls_no_env(bench):
    report = bench.trace(
        "fixed.py:Fixed", {}, framework="sb3", algo="ppo", num_envs=4, predict=True
    )
    assert report.iterations[0].predicted_steps == 8192
    assert bench.tally() == (0, 0, 0)


@pytest.mark.parametrize(
    ("target", "settings", "says"),
    [
        ("fixed.py:FixedContinuous", {}, "needs a Discrete action space"),
        ("fixed.py:Fixed", {"train_freq": [1, "episode"], "n_envs": 2}, "only with one env"),
        ("fixed.py:Fixed", {"train_frequency": 4}, "Did you mean train_freq"),
        ("families.py:Parallel", {}, "several agents"),
    ],
)
def test_what_cannot_work_is_refused_before_training(bench, target, settings, says):
    with pytest.raises(EnvprobeError, match=says):
        bench.trace(target, settings, framework="sb3", algo="dqn")
    assert bench.tally() == (0, 0, 0)


def test_the_private_names_that_the_hooks_use_still_exist(project):
    source = """
        import inspect
        from stable_baselines3 import DQN, PPO
        for algorithm in (DQN, PPO):
            print([name for name in inspect.signature(algorithm).parameters if name[0] == "_"])
            assert "model._setup_model()" in inspect.getsource(algorithm.load)
            assert "total_timesteps" in inspect.signature(algorithm._setup_learn).parameters
    """
    assert project.python(source).splitlines() == ["['_init_setup_model']"] * 2
