"""The command on real Tianshou scripts, whose envs count their own calls."""

import dataclasses
import inspect
from pathlib import Path

import pytest

from envprobe import EnvprobeError

tianshou = pytest.importorskip("tianshou")
pytestmark = pytest.mark.slow

STEPS, EPISODES = "collection_step_num_env_steps", "collection_step_num_episodes"
OFF_POLICY = """
    algorithm = DQN(
        **q_parts(),
        gamma=0.9,
    )
    envs = DummyVectorEnv([Fixed] * 3)
    collector = with_buffer(algorithm, envs)
    collector.reset()
    collector.collect(n_step=6)
    params = OffPolicyTrainerParams(
        training_collector=collector,
        test_collector=Collector(algorithm, DummyVectorEnv([Fixed] * 2)),
        max_epochs=2,
        epoch_num_steps=10,
        test_step_num_episodes=3,
        batch_size=4,
        update_step_num_gradient_steps_per_sample=0.2,
    )
    params.collection_step_num_env_steps = 13
    algorithm.run_training(params)
    Collector(algorithm, Fixed()).collect(n_episode=2, reset_before_collect=True)
"""
OWN_LOOP = """
    from tianshou.utils.torch_utils import policy_within_training_step
    algorithm = dqn()
    collector = with_buffer(algorithm, DummyVectorEnv([Fixed] * 2))
    tester = Collector(algorithm, DummyVectorEnv([Fixed]))
    collector.reset()
    collector.collect(n_step=10, random=True)
    for _ in range(3):
        tester.collect(n_episode=1, reset_before_collect=True)
        collector.collect(n_step=20)
        with policy_within_training_step(algorithm.policy):
            algorithm.update(buffer=collector.buffer, sample_size=4)
"""
HIGH_LEVEL = """
    import gymnasium as gym
    from tianshou.highlevel.config import OffPolicyTrainingConfig
    from tianshou.highlevel.env import EnvFactory, VectorEnvType
    from tianshou.highlevel.experiment import DQNExperimentBuilder, ExperimentConfig
    from tianshou.highlevel.params.algorithm_params import DQNParams

    class Factory(EnvFactory):
        def _create_env(self, mode):
            return Fixed()

    training = OffPolicyTrainingConfig(
        max_epochs=1,
        epoch_num_steps=100,
        num_training_envs=4,
        collection_step_num_env_steps=18,
        update_step_num_gradient_steps_per_sample=0.1,
        start_timesteps=8,
    )
    config = ExperimentConfig(persistence_enabled=False, watch=False)
    builder = DQNExperimentBuilder(Factory(VectorEnvType.DUMMY), config, training)
    builder.with_dqn_params(DQNParams(gamma=0.9)).build().run()
"""


def line_of(path, text):
    return next(n for n, line in enumerate(Path(path).read_text().splitlines(), 1) if text in line)


def counts(report):
    return [(row.resets, row.steps, row.episodes) for row in report.iterations]


def drivers(report):
    return [(driver.key, driver.line) for driver in report.explanation.drivers]


def causes(report):
    return {(each.cause, each.line): each.resets for each in report.reset_causes}


def test_a_script_is_explained_proved_and_solved(project, script):
    path = script(OFF_POLICY)
    report = project.trace(path, "--iterations=2", "--confirm", "--want=episodes=1")
    assert report["framework"] == {"name": "tianshou", "algorithm": "DQN"}
    assert [(row["resets"], row["steps"]) for row in report["iterations"]] == [(3, 15), (3, 15)]
    assert [row["evaluation"]["resets"] for row in report["iterations"]] == [7, 7]
    explanation = report["explanation"]
    assert [(d["key"], d["line"], d["verdict"]) for d in explanation["drivers"]] == [
        (STEPS, line_of(path, STEPS), "confirmed"),
        ("num_training_envs", line_of(path, "[Fixed] * 3"), "not_run"),
        ("epoch_num_steps", line_of(path, "epoch_num_steps"), "confirmed"),
        ("test_step_num_episodes", line_of(path, "test_step_num_episodes"), "confirmed"),
    ]
    assert set(explanation["inert_keys"]) == {
        *("gamma", "batch_size", "update_step_num_gradient_steps_per_sample")
    }
    assert report["suggestion"]["line"] == f"OffPolicyTrainerParams({EPISODES}=1, {STEPS}=None)"
    assert report["suggestion"]["verified"]


def test_every_reset_of_a_whole_run_has_its_cause(bench, script):
    path = script(OFF_POLICY)
    report = bench.trace(path, {}, iterations=5)
    assert dataclasses.astuple(report.totals) == bench.tally()
    assert counts(report) == [(3, 15, 3), (3, 15, 3)]
    assert causes(report) == {
        ("user", line_of(path, "collector.reset()")): 3,
        ("first_use", None): 2,  # of the test envs
        ("trainer", None): 3,  # as training starts, which cuts off the warm-up's episodes
        ("episode_ended", None): 6,
        ("evaluation", None): 3 * 7 + 4,
    }


def test_overrides_take_effect_and_diff_blames_them(bench, project, script):
    path = script(OFF_POLICY + "    assert algorithm.gamma == 0.5\n")
    bench.trace(path, {}, iterations=1).save(project.folder / "old.envprobe")
    report = bench.trace(path, {STEPS: 28, "gamma": 0.5}, iterations=5)
    assert counts(report) == [(6, 30, 6)] * 2
    assert report.traceback is None
    report.save(project.folder / "new.envprobe")
    difference = " ".join(project.run("diff", "old.envprobe", "new.envprobe").out.split())
    assert "with only this changed, the law gives 30 steps" in difference
    assert counts(bench.trace(path, {EPISODES: 2}, iterations=1)) == [(5, 10, 2)]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"num_training_envs": 2}, "the script makes its envs itself"),
        ({"batchsize": 2}, "has no key batchsize that can be set. Did you mean batch_size"),
        ({STEPS: 0}, "a whole number, 1 or more"),
        ({STEPS: 4, EPISODES: 1}, "needs exactly one of"),
        ({"gamma": "high"}, "must be a number"),
    ],
)
def test_an_override_that_cannot_work_is_refused(bench, script, settings, message):
    with pytest.raises(EnvprobeError, match=message):
        bench.trace(script(OFF_POLICY), settings)


def test_an_override_reaches_the_scripts_own_argument(bench, script):
    parsing = """
    import argparse
    parser = argparse.ArgumentParser()
    parser.add_argument("--num_training_envs", type=int, default=3)
    count = parser.parse_args().num_training_envs
    """
    path = script(parsing + OFF_POLICY.replace("* 3", "* count"))
    report = bench.trace(path, {"num_training_envs": 2}, iterations=1)
    assert counts(report) == [(2, 14, 2)]


def test_predict_stops_before_the_first_test(bench, script):
    report = bench.trace(script(OFF_POLICY), {STEPS: 100}, predict=True)
    assert (report.status, report.iterations[0].predicted_steps) == ("predicted", 102)
    assert bench.tally()[1] == 6  # the warm-up
    report = bench.trace(script(OFF_POLICY), {EPISODES: 4}, predict=True)
    assert report.iterations[0].predicted_steps == 20


def test_a_training_fn_that_resizes_the_collect_starts_another_turn(bench, script):
    resize = f"""
    def grow(epoch, steps):
        params.{STEPS} = 15 * epoch
    params.training_fn = grow
    algorithm.run_training("""
    report = bench.trace(
        script(OFF_POLICY.replace("\n    algorithm.run_training(", resize)), {}, iterations=2
    )
    assert [(row.steps, row.predicted_steps) for row in report.iterations] == [(15, 15), (30, 30)]


def test_an_on_policy_buffer_that_is_too_small_gets_a_remark(bench, script):
    source = f"""
        algorithm = reinforce()
        collector = with_buffer(algorithm, DummyVectorEnv([Fixed] * 2), size=20)
        algorithm.run_training(OnPolicyTrainerParams(training_collector=collector, {STEPS}=30))
    """
    (remark,) = bench.trace(script(source), {}, iterations=1).explanation.remarks
    assert "holds 20 steps, so at least 10 of the 30" in remark


def test_a_loop_of_collects_has_its_warm_up_and_its_tests_apart(bench, script):
    path = script(OWN_LOOP)
    report = bench.trace(path, {}, iterations=3)
    assert dataclasses.astuple(report.totals) == bench.tally()
    assert counts(report) == [(4, 20, 4)] * 3
    assert drivers(report) == [("n_step", line_of(path, "n_step=20"))]
    assert causes(report)["evaluation", None] == 3 * 3
    assert counts(bench.trace(path, {"n_episode": 3}, iterations=1)) == [(5, 15, 3)]


def test_a_script_that_only_collects_random_steps_has_iterations(bench, script):
    source = "Collector(dqn(), Fixed()).collect(n_step=7, random=True, reset_before_collect=True)"
    report = bench.trace(script(source), {}, iterations=1)
    assert (report.status, counts(report)) == ("complete", [(2, 7, 1)])
    assert [key for key, _ in drivers(report)] == ["n_step", "reset_before_collect"]


def test_a_reset_between_collects_of_episodes_leaves_the_law_intact(bench, script):
    source = """
        collector = with_buffer(dqn(), DummyVectorEnv([Fixed] * 2))
        algorithm = DQN(policy=collector.policy, optim=q_parts()["optim"])
        algorithm.run_training(OffPolicyTrainerParams(
            training_collector=collector, training_fn=lambda epoch, steps: collector.reset_env(),
            collection_step_num_episodes=3, collection_step_num_env_steps=None,
        ))
    """
    path = script(source)
    report = bench.trace(path, {}, iterations=3, no_learn=True)
    assert [(row.steps, row.predicted_steps) for row in report.iterations] == [(15, 15)] * 3
    assert causes(report)["user", line_of(path, "reset_env")] == 6


def test_an_experiment_is_explained_by_the_lines_of_its_configs(bench, script):
    pytest.importorskip("rliable")  # which Tianshou's high-level API imports
    path = script(HIGH_LEVEL)
    report = bench.trace(path, {}, iterations=2)
    assert dataclasses.astuple(report.totals) == bench.tally()
    assert counts(report) == [(4, 20, 4)] * 2
    assert drivers(report) == [(key, line_of(path, key)) for key in (STEPS, "num_training_envs")]
    inert = {"gamma", "update_step_num_gradient_steps_per_sample"}
    assert set(report.explanation.inert_keys) == inert
    report = bench.trace(path, {"start_timesteps": 0, "seed": 1}, num_envs=3, iterations=1)
    assert (counts(report), report.evaluation.steps) == ([(3, 18, 3)], 5)


def test_an_offline_trainer_only_tests(bench, script):
    source = """
        from tianshou.algorithm.imitation.imitation_base import (
            ImitationPolicy, OfflineImitationLearning
        )
        from tianshou.trainer import OfflineTrainerParams
        from tiny import ACTIONS, Net
        expert = with_buffer(dqn(), DummyVectorEnv([Fixed]))
        expert.collect(n_step=10, reset_before_collect=True)
        policy = ImitationPolicy(actor=Net(state_shape=1, action_shape=2), action_space=ACTIONS)
        algorithm = OfflineImitationLearning(policy=policy, optim=q_parts()["optim"])
        tester = Collector(algorithm, DummyVectorEnv([Fixed]))
        algorithm.run_training(
            OfflineTrainerParams(buffer=expert.buffer, test_collector=tester, epoch_num_steps=2)
        )
    """
    report = bench.trace(script(source), {}, iterations=2)
    assert (report.status, counts(report)) == ("complete", [(0, 0, 0)] * 2)
    assert report.iterations[1].evaluation.steps == 5
    assert report.explanation.law == "agrees"


def test_asynchronous_envs_are_counted_and_have_no_law(bench, script):
    source = f"""
        from tianshou.data import AsyncCollector, VectorReplayBuffer
        algorithm = dqn()
        envs = SubprocVectorEnv([Fixed] * 3, wait_num=2)
        collector = AsyncCollector(algorithm, envs, VectorReplayBuffer(99, 3))
        algorithm.run_training(OffPolicyTrainerParams(
            training_collector=collector, {STEPS}=20, max_epochs=1, epoch_num_steps=1
        ))
        envs.close()
    """
    report = bench.trace(script(source), {}, iterations=2, no_learn=True)
    assert dataclasses.astuple(report.totals) == bench.tally()
    assert (len(report.iterations), report.explanation.law) == (1, "none")


@pytest.mark.parametrize("envs", ["Fixed()", "SubprocVectorEnv([Fixed] * 2)"])
def test_another_trainer_can_take_the_scripts_env(bench, script, envs):
    source = f"Collector(dqn(), {envs}).collect(n_step=4, reset_before_collect=True)"
    report = bench.trace(script(source), {"rollout_length": 10}, framework="native")
    assert (report.framework.name, report.iterations[0].steps) == ("native", 9)


def test_the_private_methods_that_are_hooked_still_do_the_work():
    trainer = tianshou.trainer.Trainer
    assert "self._training_step()" in inspect.getsource(trainer.execute_epoch)
    for method in (trainer.reset, trainer.execute_epoch):
        assert "self._test_step(" in inspect.getsource(method)


def test_the_collected_means_are_reported_and_the_first_test_is_no_setup(project, script):
    report = project.trace(script(OFF_POLICY))
    reported = report["iterations"][0]["reported"]
    assert (reported["episode_return_mean"], reported["episode_length_mean"]) == (7, 7)
    # Tianshou adds the warm-up's two steps to the episode of five that follows the reset.
    (finding,) = (each for each in report["findings"] if each["rule"] == "logged-episodes-differ")
    assert "not cleared at a reset in mid-episode" in finding["message"]
    assert (report["setup"]["steps"], report["evaluation"]["episodes"]) == (6, 3)
