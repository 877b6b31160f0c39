"""--audit as a user runs it."""

import shutil
from pathlib import Path

import pytest

import envprobe

SCRIPTS = Path(__file__).parents[2] / "fixtures" / "audit"


@pytest.fixture
def project(project):
    shutil.copytree(SCRIPTS, project.folder, dirs_exist_ok=True)
    return project


def verdicts(report):
    return {each["rule"]: each["verdict"] for each in report["audit"]}


def test_without_the_flag_there_is_no_audit(project):
    assert project.trace("table.py")["audit"] is None


@pytest.mark.parametrize("command", ["trace", "check"])
def test_an_env_with_no_learner_is_refused(project, command):
    assert "--algo" in project.refusal(command, "fixed.py:Fixed", "--audit")


def test_an_env_file_that_only_plays_a_demo_is_refused(project):
    demo = """
        import gymnasium as gym

        class Corridor(gym.Env):
            observation_space = action_space = gym.spaces.Discrete(2)
            def reset(self, seed=None, options=None): return 0, {}
            def step(self, action): return 0, 1.0, False, False, {}

        if __name__ == "__main__":
            env = Corridor()
            env.reset()
            for _ in range(5):
                env.step(0)
    """
    assert "has none" in project.refusal("trace", project.write("demo.py", demo), "--audit")


def test_a_prediction_cannot_be_audited(project):
    assert "Drop one" in project.refusal("trace", "table.py", "--audit", "--predict")


@pytest.mark.slow
def test_the_report_shows_the_proof_and_the_line_and_keeps_them_when_saved(project):
    result = project.run("trace", "table.py", "--audit", "--save=a.envprobe", "--", "merged_flags")
    lines = result.out.splitlines()
    assert result.code == 0 and len(lines) <= 24 and max(map(len, lines)) <= 80
    assert "Audit: 1 rule failed, 5 passed and 1 not checked." in lines
    saved = envprobe.load(project.folder / "a.envprobe")
    (finding,) = [each for each in saved.findings if each.severity == "warning"]
    cited = (project.folder / finding.file).read_text().splitlines()[finding.line - 1]
    assert cited.strip() == "done = terminated or truncated"
    assert "step 7" in finding.message and "Rudin" in finding.effect
    assert len(saved.audit) == 7


@pytest.mark.slow
def test_check_fails_on_an_error_and_on_the_warning_only_if_strict(project):
    def code(fault, *options):
        return project.run("check", "table.py", "--audit", *options, "--", fault).code

    assert (code("reset_as_next"), code("merged_flags"), code("merged_flags", "--strict")) == (
        1,
        0,
        1,
    )


@pytest.mark.slow
def test_reruns_leave_the_users_files_alone(project):
    logs = "open('log.txt', 'a').write('ran'); import uuid; open(f'{uuid.uuid4()}.tmp', 'w')\n"
    project.write("log.txt", "before")
    project.write("logs.py", logs + (SCRIPTS / "table.py").read_text())
    assert "passed" in verdicts(project.trace("logs.py", "--audit")).values()
    assert (project.folder / "log.txt").read_text() == "before"
    assert not list(project.folder.glob("*.tmp"))
    assert len(list(project.folder.glob(".envprobe/*/run/*.tmp"))) == 1  # the traced run's


@pytest.mark.slow
def test_a_shell_script_is_audited(project):
    program = project.write_program("go.sh", "#!/bin/sh\npython table.py merged_flags\n")
    assert verdicts(project.trace(program, "--audit"))["truncation-not-bootstrapped"] == "failed"


def test_a_learner_that_cannot_be_seen_into_passes_nothing(project):
    linear = """
        import gymnasium as gym, numpy as np
        env, weights = gym.make("CartPole-v1"), np.zeros(4)
        state, _ = env.reset()
        for _ in range(50):
            following, reward, terminated, _, _ = env.step(0)
            weights += 0.1 * (reward + weights @ following - weights @ state) * state
            state = env.reset()[0] if terminated else following
    """
    result = project.run("check", project.write("linear.py", linear), "--audit")
    assert result.code == 0
    assert "Not checked:" in result.out.splitlines()[0]
    assert "Audit: 7 rules not checked." in result.out


@pytest.mark.slow
def test_the_setting_of_sb3_that_is_at_fault_is_named(project):
    pytest.importorskip("stable_baselines3")
    source = """
        from stable_baselines3 import DQN
        DQN(
            "MlpPolicy", "CartPole-v1", learning_starts=1000,
            replay_buffer_kwargs={"handle_timeout_termination": False},
        ).learn(10**6)
    """
    report = project.trace(project.write("dqn.py", source), "--audit")
    (finding,) = [each for each in report["findings"] if each["severity"] != "note"]
    assert (finding["rule"], finding["line"]) == ("truncation-not-bootstrapped", 3)
    assert "handle_timeout_termination=False" in finding["message"]
    assert any("learning_starts=384" in note for note in report["notes"])


@pytest.mark.slow
@pytest.mark.extended
def test_sb3s_envs_in_workers_are_reached(project):
    pytest.importorskip("stable_baselines3")
    source = """
        from stable_baselines3 import PPO
        from stable_baselines3.common.env_util import make_vec_env
        from stable_baselines3.common.vec_env import SubprocVecEnv

        if __name__ == "__main__":
            envs = make_vec_env("CartPole-v1", 2, vec_env_cls=SubprocVecEnv)
            PPO("MlpPolicy", envs, n_steps=256).learn(10**6)
    """
    report = project.trace(project.write("workers.py", source), "--audit")
    assert set(verdicts(report).values()) == {"passed"}, report["audit"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "trainer",
    [
        "rllib dqn",
        *(
            pytest.param(each, marks=pytest.mark.extended)
            for each in ("rllib ppo", "sb3 ppo", "sb3 a2c", "sb3 dqn")
        ),
    ],
)
def test_the_trainers_defaults_pass(project, trainer):
    framework, algorithm = trainer.split()
    pytest.importorskip({"sb3": "stable_baselines3", "rllib": "ray"}[framework])
    report = project.trace(
        "CartPole-v1", "--audit", "--no-confirm", "--framework", framework, "--algo", algorithm
    )
    found = verdicts(report)
    assert found.pop("policy-input-stale") != "failed"  # DQN's first actions are random
    assert set(found.values()) == {"passed"}, report["audit"]


@pytest.mark.slow
@pytest.mark.extended
def test_tune_is_not_checked_and_gets_a_remedy(project):
    pytest.importorskip("ray")
    source = """
        from ray import tune
        from ray.rllib.algorithms.ppo import PPOConfig
        config = PPOConfig().environment("CartPole-v1").env_runners(num_env_runners=0)
        config.training(train_batch_size_per_learner=128, num_epochs=1)
        tune.Tuner("PPO", param_space=config).fit()
    """
    report = project.trace(project.write("tuned.py", source), "--audit", "--no-confirm")
    assert set(verdicts(report).values()) == {"not_checked"}
    assert "build_algo()" in report["audit"][0]["reason"]
