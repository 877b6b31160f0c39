"""RLlib off the common path: checkpoints, several algorithms, subclasses, offline data."""

import textwrap
from pathlib import Path

import pytest

from envprobe import EnvprobeError
from envprobe.frameworks.rllib import law
from envprobe.frameworks.rllib.facts import RllibFacts
from envprobe.model.trace import Setting, Trainer

pytestmark = pytest.mark.slow

MIN_SAMPLE = "min_sample_timesteps_per_iteration"
BATCH = "train_batch_size_per_learner"
LEARNING_STARTS = "num_steps_sampled_before_learning_starts"
PRELUDE = """\
import os, tempfile
from fixed import Fixed, FixedContinuous
from ray.rllib.algorithms.algorithm import Algorithm
from ray.rllib.algorithms.dqn import DQNConfig
from ray.rllib.algorithms.ppo import PPO, PPOConfig

def small(config):
    config.environment(Fixed).env_runners(num_env_runners=0)
    return config.rl_module(model_config={"fcnet_hiddens": [4]})

def ppo(batch=20, config=None):
    config = small(config or PPOConfig())
    return config.training(train_batch_size_per_learner=batch, minibatch_size=10, num_epochs=1)

def dqn(steps=15):
    return small(DQNConfig()).reporting(min_sample_timesteps_per_iteration=steps)
"""


@pytest.fixture
def script(project):
    """Writes a script that starts with PRELUDE, and returns its path."""

    def write(source):
        return str(project.folder / project.write("train.py", PRELUDE + textwrap.dedent(source)))

    return write


@pytest.fixture
def trace(bench):
    """Without learning, a local algorithm starts no Ray, which saves seconds."""

    def run(path, settings=(), no_learn=True, **options):
        report = bench.trace(path, dict(settings), no_learn=no_learn, **options)
        assert report.status == "complete", (report.failure, report.traceback, report.output_tail)
        return report

    return run


def line_of(path, text):
    return next(n for n, line in enumerate(Path(path).read_text().splitlines(), 1) if text in line)


def steps(report):
    return [row.steps for row in report.iterations]


def drivers(report):
    return {driver.key: driver for driver in report.explanation.drivers}


def test_a_checkpoint_brings_its_settings_and_its_place_in_the_evaluation_interval(trace, script):
    path = script("""
        first = ppo().evaluation(evaluation_interval=2, evaluation_duration=3).build_algo()
        first.set_state({"training_iteration": 7})
        resumed = Algorithm.from_checkpoint(first.save_to_path(tempfile.mkdtemp()))
        while True:
            resumed.train()
    """)
    report = trace(path, {"num_envs_per_env_runner": 1}, iterations=2)
    assert [row.evaluation.steps for row in report.iterations] == [15, 0]
    assert {key: each.source for key, each in drivers(report).items()} == {
        BATCH: "checkpoint",
        "evaluation_duration": "checkpoint",
        "evaluation_interval": "checkpoint",
    }
    assert report.explanation.unknown_keys == []
    assert steps(trace(path, {BATCH: 30})) == [30]
    with pytest.raises(EnvprobeError, match="brings back the optimizer"):
        trace(path, {"lr": 0.5})


def test_a_restored_count_of_steps_starts_learning_at_once(trace, script):
    path = script("""
        config = dqn(steps=0).training(
            train_batch_size_per_learner=4, num_steps_sampled_before_learning_starts=12
        )
        first = config.reporting(min_train_timesteps_per_iteration=8).build_algo()
        first.train()
        second = config.build_algo()
        second.restore_from_path(first.save_to_path(tempfile.mkdtemp()))
        second.train()
    """)
    report = trace(path, iterations=2, no_learn=False)
    assert steps(report) == [row.predicted_steps for row in report.iterations] == [13, 2]
    assert [row.reported["steps"] for row in report.iterations] == [13, 2]


def test_a_loop_that_only_consults_an_algorithm_is_the_trainer(trace, script):
    path = script("""
        import torch
        teacher = ppo().build_algo()
        net = torch.nn.Linear(1, 1).train()
        optimizer = torch.optim.SGD(net.parameters(), lr=0.1)
        env = Fixed()
        observation, _ = env.reset()
        while True:
            for _ in range(4):
                teacher.get_module().forward_inference({"obs": torch.tensor(observation)[None]})
                observation, *_ = env.step(0)
            optimizer.step()
    """)
    report = trace(path)
    assert (report.framework.name, steps(report)) == ("loop", [4])


def test_skipped_learning_leaves_nothing_in_a_checkpoint(trace, script):
    path = script(f"""
        algo = dqn().build_algo()
        algo.train()
        resumed = Algorithm.from_checkpoint(algo.save_to_path(tempfile.mkdtemp()))
        assert resumed.config.{LEARNING_STARTS} == 1000
        resumed.train()
    """)
    assert steps(trace(path, iterations=2)) == [15, 15]


def test_a_teacher_is_not_the_trainer_and_need_not_take_the_overrides(trace, script):
    path = script(f"""
        config = small(DQNConfig()).reporting({MIN_SAMPLE}=15)  # the student's
        student = config.build_algo()
        teacher = ppo().reporting({MIN_SAMPLE}=15, min_train_timesteps_per_iteration=1).build_algo()
        student.train()
    """)
    report = trace(path, {"rollout_fragment_length": 13})  # too long for PPO's batch
    assert (report.framework.algorithm, steps(report)) == ("DQN", [26])
    assert drivers(report)[MIN_SAMPLE].line == line_of(path, "the student's")
    assert any("for PPO: it kept its own" in note for note in report.notes)


def test_an_opponent_inside_the_env_is_left_alone(trace, script):
    path = script("""
        class Duel(Fixed):
            def __init__(self, config=None):
                super().__init__(config)
                self.opponent = dqn().environment("CartPole-v1").build_algo()
                assert self.opponent.config.num_envs_per_env_runner == 1

        ppo().environment(Duel).build_algo().train()
    """)
    report = trace(path, {"num_envs_per_env_runner": 2})
    assert (report.framework.algorithm, steps(report)) == ("PPO", [20])
    assert report.explanation.law == "agrees"


def test_two_algorithms_in_turn_each_follow_their_own_law(trace, script):
    path = script("""
        algorithms = [ppo(batch=22).build_algo(), dqn(steps=13).build_algo()]
        while True:
            for each in algorithms:
                each.train()
    """)
    report = trace(path, iterations=4)
    assert steps(report) == [row.predicted_steps for row in report.iterations] == [22, 13, 22, 13]
    assert report.explanation.law == "agrees"
    assert not [remark for remark in report.explanation.remarks if "something else" in remark]


def test_threads_take_turns(trace, script):
    path = script("""
        from concurrent.futures import ThreadPoolExecutor

        algorithms = [ppo(batch=200).build_algo(), dqn(steps=150).build_algo()]
        list(ThreadPoolExecutor().map(lambda each: each.train(), algorithms))
    """)
    assert sorted(steps(trace(path, iterations=2))) == [150, 200]


def test_training_inside_an_iteration_is_said_to_be_counted_with_it(trace, script):
    path = script("""
        inner = dqn(steps=10).build_algo()
        ppo().callbacks(on_train_result=lambda **_: inner.train()).build_algo().train()
    """)
    report = trace(path)
    assert (steps(report), report.explanation.law) == ([30], "disagrees")
    assert any(note.startswith("DQN was trained while another") for note in report.notes)


def test_a_subclass_that_changes_its_config_is_followed_and_cannot_be_overridden(trace, script):
    path = script(f"""
        class Stubborn(PPO):
            def setup(self, config):
                self.config = self.config.copy(copy_frozen=False).training({BATCH}=30)
                super().setup(self.config)

        Stubborn(ppo()).train()
    """)
    report = trace(path)
    assert (steps(report), drivers(report)[BATCH].value) == ([30], 30)
    assert drivers(report)[BATCH].line == line_of(path, "copy_frozen")
    with pytest.raises(EnvprobeError, match=f"--set: {BATCH} would have no effect"):
        trace(path, {BATCH: 10})


def test_a_config_subclass_has_its_lines_and_its_own_keys_are_not_inert(trace, script):
    path = script(f"""
        class MyConfig(DQNConfig):
            def __init__(self):
                super().__init__()
                self.{MIN_SAMPLE} = 10
                self.bonus = 0

        small(MyConfig()).training(gamma=0.5).build_algo().train()
    """)
    report = trace(path, {"bonus": 2})
    driver = drivers(report)[MIN_SAMPLE]
    assert (driver.origin, driver.line) == ("user", line_of(path, f"self.{MIN_SAMPLE}"))
    assert "gamma" in report.explanation.inert_keys
    assert "bonus" not in report.explanation.inert_keys + report.explanation.unknown_keys


def test_a_subclass_that_evaluates_on_its_own_env_is_counted_apart(trace, script):
    path = script("""
        class Examined(PPO):
            def evaluate(self, parallel_train_future=None):
                env = Fixed()
                env.reset()
                for _ in range(5):
                    env.step(0)
                return {}

        Examined(ppo().evaluation(evaluation_interval=1)).train()
    """)
    report = trace(path)
    assert (steps(report), report.iterations[0].evaluation.steps) == ([20], 5)
    assert list(drivers(report)) == [BATCH]


def test_evaluation_between_iterations_is_in_none_of_them(bench, trace, script):
    path = script("""
        algo = ppo().evaluation(evaluation_duration=2).build_algo()
        while True:
            algo.train()
            algo.evaluate()
    """)
    report = trace(path, iterations=2)
    assert (steps(report), report.between_iterations.steps) == ([20, 20], 10)
    assert bench.tally()[1] == report.totals.steps == 50


def test_training_goes_on_beside_a_parallel_evaluation_function(trace, script):
    path = script("""
        import threading

        evaluating, sampled = threading.Event(), threading.Event()

        def examine(algorithm, runners):
            env = Fixed()
            env.reset()
            env.step(0)
            evaluating.set()
            sampled.wait()
            return {}, 1, 1

        config = ppo().callbacks(
            on_episode_step=lambda **_: evaluating.wait(), on_sample_end=lambda **_: sampled.set()
        )
        config.evaluation(
            evaluation_interval=1,
            evaluation_parallel_to_training=True,
            custom_evaluation_function=examine,
        )
        config.experimental(_validate_config=False).build_algo().train()
    """)
    report = trace(path)
    assert (steps(report), report.iterations[0].evaluation.steps) == ([20], 1)


def test_an_offline_algorithm_is_said_to_sample_nothing(trace, script):
    path = script("""
        import json
        from ray.rllib.algorithms.cql import CQLConfig

        data = os.path.join(tempfile.mkdtemp(), "data.json")
        batch = dict(type="SampleBatch", rewards=[1.0] * 4, eps_id=[0] * 4, t=[0, 1, 2, 3])
        batch |= dict.fromkeys(["obs", "new_obs", "actions"], [[0.0]] * 4)
        batch |= dict(terminateds=[False, False, False, True], truncateds=[False] * 4)
        with open(data, "w") as file:
            json.dump(batch, file)
        config = CQLConfig().environment(FixedContinuous).api_stack(
            enable_rl_module_and_learner=False, enable_env_runner_and_connector_v2=False
        )
        config.offline_data(input_=[data], actions_in_input_normalized=True)
        config.reporting(min_time_s_per_iteration=0.01, min_train_timesteps_per_iteration=0)
        config.build_algo().train()
    """)
    report = trace(path)
    assert (steps(report), report.explanation.law, drivers(report)) == ([0], "agrees", {})
    assert "CQL learns from recorded data" in report.answer
    assert "it counts the recorded steps that it reads" in report.explanation.remarks[-1]


@pytest.mark.extended
def test_trials_follow_a_build_and_each_other(trace, script):
    path = script(f"""
        from ray import tune
        from ray.tune.search import BasicVariantGenerator

        ppo().build_algo().stop()
        config = ppo().training({BATCH}=tune.grid_search([10, 30]))
        tune.run(
            "PPO", config=config, stop={{"training_iteration": 1}},
            search_alg=BasicVariantGenerator(), verbose=0,
        )
    """)
    report = trace(path, iterations=2)
    assert steps(report) == [row.predicted_steps for row in report.iterations] == [10, 30]


def test_a_gpu_is_missed_only_where_rllib_asks_for_one(trace, script):
    if pytest.importorskip("torch").cuda.is_available():
        pytest.skip("this machine has a GPU")
    path = script("ppo().env_runners(num_gpus_per_env_runner=0.5).build_algo().train()")
    assert steps(trace(path)) == [20]
    for runners in ("num_env_runners", "evaluation_num_env_runners"):
        with pytest.raises(EnvprobeError, match="--set num_gpus_per_env_runner=0"):
            trace(path, {runners: 1})


@pytest.mark.parametrize(
    "settings",
    [
        {"multiagent": {"count_steps_by": "agent_steps"}},
        {"multiagent.count_steps_by": "agent_steps"},
    ],
)
def test_a_multiagent_table_is_read_as_rllib_reads_it(trace, settings):
    sizes = {"num_env_runners": 0, BATCH: 40, "minibatch_size": 20}
    report = trace("pair.py:Pair", {**sizes, **settings, "multiagent.typo": 1}, algo="ppo")
    assert (steps(report), report.explanation.unknown_keys) == ([20], ["multiagent.typo"])


def test_either_key_selects_the_old_stack(trace):
    settings = {"num_env_runners": 0, "train_batch_size": 20, "minibatch_size": 10}
    settings["enable_env_runner_and_connector_v2"] = False
    assert steps(trace("fixed.py:Fixed", settings, algo="ppo")) == [21]


def test_an_override_keeps_the_rest_of_a_model_config_object(trace, script):
    path = script("""
        from ray.rllib.core.rl_module.default_model_config import DefaultModelConfig

        algo = ppo().rl_module(model_config=DefaultModelConfig(fcnet_hiddens=[3])).build_algo()
        model = algo.config.model_config
        assert (model["fcnet_hiddens"], model["fcnet_activation"]) == ([3], "relu")
        algo.train()
    """)
    assert steps(trace(path, {"model_config.fcnet_activation": "relu"})) == [20]


@pytest.mark.parametrize(
    ("settings", "says"),
    [
        ({"num_rollout_workers": 0}, "Use num_env_runners"),
        ({"evaluation.evaluation_interval": 1}, "It names a method of the config"),
        ({"total_train_batch_size": 5}, "RLlib works it out from other keys"),
        ({"minibatch_size": 50}, "RLlib refuses this config"),
    ],
)
def test_an_override_that_cannot_take_effect_is_refused(bench, trace, script, settings, says):
    with pytest.raises(EnvprobeError, match=says):
        trace(script("ppo().build_algo().train()"), settings)
    assert bench.tally() == (0, 0, 0)


def test_asynchronous_runners_are_those_that_go_on_during_evaluation():
    def going_on(base, runners, parallel=False):
        values = {
            "num_env_runners": runners,
            "num_envs_per_env_runner": 1,
            "batch_mode": "truncate_episodes",
            "count_steps_by": "env_steps",
            "evaluation_parallel_to_training": parallel,
        }
        trainer = Trainer("rllib", base, {key: Setting(value) for key, value in values.items()})
        return law.of(trainer, RllibFacts(base)).runners_that_sample_during_evaluation()

    assert going_on("APPO", 2) == going_on("PPO", 2, parallel=True) == [1, 2]
    assert going_on("APPO", 0) == going_on("PPO", 2) == []
