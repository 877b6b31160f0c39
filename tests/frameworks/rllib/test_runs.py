"""The command on real RLlib: env files, scripts, Tune, remote runners, and the proofs."""

import subprocess
from pathlib import Path

import psutil
import pytest

from envprobe import EnvprobeError

pytestmark = pytest.mark.slow

ONE_STEP_DQN = (Path(__file__).parents[3] / "fixtures/scripts/one_step_dqn.py").read_text()
MIN_SAMPLE = "min_sample_timesteps_per_iteration"
SMALL_PPO = {"num_env_runners": 0, "train_batch_size_per_learner": 40, "minibatch_size": 20}


def counts(row):
    return row["resets"], row["steps"], row["episodes"]


def drivers(report):
    return {driver["key"]: driver for driver in report["explanation"]["drivers"]}


def line_of(source, text):
    return next(n for n, line in enumerate(source.splitlines(), 1) if text in line)


def test_the_thousand_resets_are_explained_proved_and_fixed(project):
    script = project.write("train.py", ONE_STEP_DQN)
    report = project.trace(script, "--no-learn", "--confirm", "--want", "resets=1")
    assert counts(report["iterations"][0]) == (1000, 1000, 1000)
    assert report["iterations"][0]["ended_by"]["both"] == 1000
    assert report["answer"].startswith("1000 resets per iteration: DQN samples at least 1000 steps")
    deciding, horizon = report["explanation"]["drivers"]
    assert (deciding["key"], deciding["value"], deciding["origin"]) == (MIN_SAMPLE, 1000, "default")
    assert (horizon["key"], horizon["file"]) == ("env_config.horizon", "train.py")
    assert horizon["line"] == line_of(ONE_STEP_DQN, "env_config=")
    assert deciding["verdict"] == horizon["verdict"] == "confirmed"
    assert set(report["explanation"]["inert_keys"]) == {
        "batch_mode",
        "minibatch_size",
        "num_env_runners",
        "num_steps_sampled_before_learning_starts",
        "rollout_fragment_length",
        "target_network_update_freq",
        "train_batch_size",
        "train_batch_size_per_learner",
    }
    assert report["explanation"]["unknown_keys"] == ["soft_horizon", "no_done_at_end"]
    suggestion = report["suggestion"]
    assert suggestion["line"] == f"config.reporting({MIN_SAMPLE}=1)"
    assert suggestion["verified"]
    assert counts(suggestion["measured"]) == (1, 1, 1)
    assert "from iteration 1 to 50" in suggestion["side_effects"][0]


def test_a_tune_trial_is_traced_privately_and_stopped(project):
    source = """
        import sys
        from fixed import Fixed
        from ray import tune

        space = {
            "env": Fixed,
            "num_env_runners": 1,
            "train_batch_size_per_learner": 40,
            "minibatch_size": 20,
            "num_epochs": 1,
            "lr": tune.grid_search([0.1, 0.01]),
        }
        stop = {"training_iteration": int(sys.argv[1])}
        tune.Tuner("PPO", param_space=space, run_config=tune.RunConfig(stop=stop)).fit()
    """
    script = project.write("train.py", source)
    before = set(project.folder.iterdir())
    process = project.start(
        "trace", script, "--iterations", 2, "--set", "num_env_runners=3", "--", 500
    )
    seen, addresses = set(), set()
    while process.poll() is None:
        try:
            for child in psutil.Process(process.pid).children(recursive=True):
                seen.add(child)
                for connection in child.net_connections():
                    addresses |= {end.ip for end in (connection.laddr, connection.raddr) if end}
            process.wait(0.3)
        except (psutil.Error, subprocess.TimeoutExpired):
            pass
    out, err = process.communicate()
    assert process.returncode == 0, err
    assert project.tally() == {"resets": 18, "steps": 80, "episodes": 15}
    assert "total 18 80 15" in " ".join(out.split())
    assert f"train.py:{line_of(source, 'per_learner')}" in out
    assert "one at a time" in out
    assert addresses
    assert addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert not [child for child in seen if child.is_running() and child.status() != "zombie"]
    assert not list(project.home.iterdir())
    assert set(project.folder.iterdir()) - before <= {project.folder / ".envprobe"}
    moved = [path for path in project.folder.glob(".envprobe/*/**/*") if path.is_file()]
    assert all(path.name.isdigit() for path in moved), moved  # only the envs' own counts


def test_a_crash_in_a_trial_is_not_a_success(project):
    source = """
        from fixed import Fixed
        from ray import tune

        class Brittle(Fixed):
            def step(self, action):
                if self.elapsed == 3:
                    raise OverflowError("the tank burst")
                return super().step(action)

        tune.run("DQN", config={"env": Brittle})
    """
    report = project.trace(project.write("train.py", source), code=3)
    assert report["status"] == "crashed"
    assert "the tank burst" in report["failure"]
    assert counts(report["totals"]) == (1, 3, 0)


def test_four_runners_number_their_copies_and_evaluate_apart(project):
    settings = {
        **SMALL_PPO,
        "num_env_runners": 4,
        "num_epochs": 1,
        "evaluation_interval": 1,
        "evaluation_num_env_runners": 1,
        "evaluation_duration": 3,
        "evaluation_parallel_to_training": True,
    }
    sets = [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]
    report = project.trace("uneven.py:by_index", "--algo", "PPO", *sets)
    assert report["iterations"][0]["steps"] == 40
    assert counts(report["iterations"][0]["evaluation"]) == (3, 6, 3)
    assert [(i["runner"], i["episode_lengths"]["max"]) for i in report["instances"][:4]] == [
        (1, 2),
        (2, 3),
        (3, 4),
        (4, 5),
    ]
    assert drivers(report)["train_batch_size_per_learner"]["verdict"] == "confirmed"


def test_another_algorithm_takes_the_scripts_env(project):
    script = project.write("train.py", ONE_STEP_DQN)
    report = project.trace(script, "--framework", "sb3", "--algo", "a2c", "--no-confirm")
    assert report["framework"] == {"name": "sb3", "algorithm": "A2C"}
    assert counts(report["iterations"][0]) == (5, 5, 5)
    assert any("took the script's env" in note for note in report["notes"])


def test_a_subclass_with_its_own_sampling_is_not_blamed_on_a_key(project):
    source = """
        from fixed import Fixed
        from ray.rllib.algorithms.ppo import PPO, PPOConfig

        class Twice(PPO):
            def training_step(self):
                super().training_step()
                super().training_step()

        Fixed().reset()
        config = PPOConfig(Twice).environment(Fixed).env_runners(num_env_runners=0)
        config.training(train_batch_size=20, minibatch_size=10).build_algo().train()
    """
    report = project.trace(project.write("train.py", source), "--no-learn")
    assert (report["iterations"][0]["steps"], report["iterations"][0]["predicted_steps"]) == (
        40,
        20,
    )
    assert report["explanation"]["law"] == "disagrees"
    assert report["explanation"]["drivers"] == report["explanation"]["inert_keys"] == []
    own = {"cause": "user", "resets": 1, "file": "train.py", "line": line_of(source, "().reset")}
    assert own in report["reset_causes"]


def test_an_impossible_count_gets_the_nearest(project):
    report = project.trace(
        "fixed.py:Fixed", "--algo=dqn", f"--set={MIN_SAMPLE}=20", "--want=steps=0", code=1
    )
    assert not report["suggestion"]["verified"]
    assert report["suggestion"]["measured"]["steps"] == 1
    assert "samples at least once" in report["suggestion"]["message"]


def test_a_python_config_gives_the_algorithm_and_the_lines(project):
    source = f"""
        from ray.rllib.algorithms.dqn import DQNConfig
        config = DQNConfig().environment("CartPole-v1").reporting(
            {MIN_SAMPLE}=15,
        )
    """
    report = project.trace("--config", project.write("c.py", source), "--no-confirm")
    assert report["iterations"][0]["steps"] == 15
    assert (drivers(report)[MIN_SAMPLE]["file"], drivers(report)[MIN_SAMPLE]["line"]) == ("c.py", 4)


def test_a_file_with_a_config_is_its_own_and_other_configs_do_not_count(project):
    source = f"""
        from fixed import Fixed
        from ray.rllib.algorithms.dqn import DQNConfig

        DQNConfig().reporting({MIN_SAMPLE}=10).env_runners(num_envs_per_env_runner=4)
        config = DQNConfig().environment(Fixed).env_runners(rollout_fragment_length=300)
    """
    report = project.trace(project.write("c.py", source), "--predict")
    assert report["iterations"][0]["predicted_steps"] == 1200
    assert [(key, d["origin"], d["line"]) for key, d in drivers(report).items()] == [
        (MIN_SAMPLE, "default", None),
        ("rollout_fragment_length", "user", 6),
    ]
    assert report["explanation"]["inert_keys"] == []


def test_discrete_observations_are_flattened(bench):
    report = bench.trace("FrozenLake-v1", {**SMALL_PPO, "num_epochs": 1}, algo="ppo")
    assert report.iterations[0].steps == 40


def test_async_copies_know_their_index(bench):
    settings = {**SMALL_PPO, "num_envs_per_env_runner": 3, "gym_env_vectorize_mode": "ASYNC"}
    report = bench.trace("uneven.py:by_index", settings, algo="ppo", no_learn=True)
    assert [instance.episode_lengths.max for instance in report.instances] == [2, 3, 4]
    assert len({instance.process for instance in report.instances}) == 3


def test_a_batched_entry_point_is_counted_by_lane(bench):
    settings = {**SMALL_PPO, "gym_env_vectorize_mode": "vector_entry_point"}
    report = bench.trace("CartPole-v1", settings, algo="ppo", num_envs=2, no_learn=True)
    assert len(report.instances) == 2
    assert report.iterations[0].steps == report.iterations[0].reported["steps"]
    assert report.explanation.law == "agrees"


@pytest.mark.extended
def test_an_env_named_in_an_unguarded_script_is_trained_as_asked(project):
    script = project.write("train.py", ONE_STEP_DQN)
    report = project.trace(
        *(f"{script}:OneShot", "--algo=dqn", "--env-config", '{"horizon": 4}', "--no-confirm"),
        *(f"--set={MIN_SAMPLE}=12", "--set=num_env_runners=1"),
    )
    assert counts(report["totals"]) == (3, 12, 3)
    assert report["explanation"]["unknown_keys"] == []


def test_one_copy_alone_keeps_its_index(bench):
    report = bench.trace("uneven.py:by_index", SMALL_PPO, algo="ppo", num_envs=8, env_idx=6)
    assert [instance.episode_lengths.max for instance in report.instances] == [8]


@pytest.mark.parametrize("name", ["Plain", "OldGym", "Parallel", "Turns", "stacked_parallel"])
def test_any_family_trains(bench, name):
    report = bench.trace(f"families.py:{name}", SMALL_PPO, algo="ppo", no_learn=True)
    assert report.status == "complete", report.traceback
    row = report.iterations[0]
    assert (row.resets, row.steps, row.episodes, len(report.instances)) == (8, 40, 8, 1)
    assert "observation-outside-space" not in [finding.rule for finding in report.findings]


def test_the_clock_is_named(bench):
    report = bench.trace("fixed.py:FixedContinuous", {MIN_SAMPLE: 1}, algo="sac")
    assert report.iterations[0].predicted_steps is None
    assert report.explanation.law == "clock"
    assert "min_time_s_per_iteration" in [driver.key for driver in report.explanation.drivers]


def test_predict_calls_no_env_and_needs_no_gpu(bench):
    settings = {
        "num_env_runners": 64,
        "num_learners": 4,
        "num_gpus_per_learner": 1,
        "train_batch_size_per_learner": 12800,
    }
    report = bench.trace("fixed.py:Fixed", settings, algo="ppo", num_envs=8, predict=True)
    assert report.status == "predicted"
    assert (report.iterations[0].predicted_steps, report.iterations[0].steps) == (51200, None)
    assert bench.tally() == (0, 0, 0)


def test_predict_samples_lengths_where_they_decide(bench):
    settings = {**SMALL_PPO, "batch_mode": "complete_episodes", "env_config.length": 7}
    report = bench.trace("fixed.py:Fixed", settings, algo="ppo", predict=True)
    assert report.iterations[0].predicted_steps == 42
    assert report.totals.steps is None


def test_unknown_keys_get_advice(bench):
    settings = {MIN_SAMPLE: 1, "rolout_fragment_length": 4, "timesteps_per_iteration": 9}
    report = bench.trace("fixed.py:Fixed", settings, algo="dqn")
    assert set(report.explanation.unknown_keys) == settings.keys() - {MIN_SAMPLE}
    text = " ".join(report.render().split())
    assert "did you mean rollout_fragment_length" in text.lower()
    assert f"use {MIN_SAMPLE}" in text.lower()


@pytest.mark.parametrize(
    ("target", "settings", "options", "says"),
    [
        ("FixedContinuous", {}, {}, "needs a Discrete action space"),
        ("Fixed", {"min_train_timesteps_per_iteration": 9}, {"no_learn": True}, "waits until"),
        ("Fixed", {"batch_mode": "whole"}, {}, "truncate_episodes or complete_episodes"),
        ("Fixed", {"num_env_runners": "many"}, {}, "a whole number"),
        ("Fixed", {"n_step": 3, "rollout_fragment_length": 1}, {}, "RLlib refuses this config"),
    ],
)
def test_what_cannot_work_is_refused_before_training(bench, target, settings, options, says):
    with pytest.raises(EnvprobeError, match=says):
        bench.trace(f"fixed.py:{target}", settings, algo="dqn", **options)
    assert bench.tally() == (0, 0, 0)
