"""The command on real rsl-rl scripts, whose envs count their own calls."""

import dataclasses
import json
import os
import random
import re
import shutil
import sys
import textwrap
from importlib.util import find_spec
from pathlib import Path

import pytest

from envprobe import EnvprobeError
from envprobe.frameworks.rsl_rl.settings import POPPED_KEYS

pytest.importorskip("rsl_rl")
pytestmark = pytest.mark.slow

FIRST, LAST = map(int, os.environ.get("LAW_SEEDS", "0-11").split("-"))
IMPORTS = """\
import torch
from rsl_rl.runners import DistillationRunner, OffPolicyRunner, OnPolicyRunner
from tiny_lanes import Lanes, config, play
"""
PLAIN = """
    runner = OnPolicyRunner(Lanes([3, 4]), config(num_steps_per_env=12))
    runner.learn(3)
"""
WITH_ARGUMENTS = """
    import argparse
    parser = argparse.ArgumentParser()
    parser.add_argument("-B", "--num_envs", type=int, default=4)
    args = parser.parse_args()
    cfg = config()
    cfg["num_steps_per_env"] = 12
    cfg["max_iterations"] = 5
    OnPolicyRunner(Lanes([3] * args.num_envs), cfg).learn(cfg["max_iterations"])
"""
RANDOM_CASE = """
    import json, sys
    case = json.loads(sys.argv[1])
    torch.manual_seed(0)
    env = Lanes(case["limits"], case["fall_chance"])
    if case["resets_first"]:
        env.reset()
    kind = {"PPO": OnPolicyRunner, "SAC": OffPolicyRunner, "Distillation": DistillationRunner}
    cfg = config(case["algorithm"], num_steps_per_env=case["steps"])
    runner = kind[case["algorithm"]](env, cfg)
    runner.alg.teacher_loaded = True
    for iterations in case["calls"]:
        runner.learn(iterations, init_at_random_ep_len=case["random_start"])
"""


@pytest.fixture
def script(project):
    """Writes a script that starts with IMPORTS, and returns its path."""
    shutil.copy(Path(__file__).with_name("tiny_lanes.py"), project.folder)

    def write(source):
        return str(project.folder / project.write("train.py", IMPORTS + textwrap.dedent(source)))

    return write


def line_of(path, text):
    return next(n for n, line in enumerate(Path(path).read_text().splitlines(), 1) if text in line)


def drivers(report):
    return [(each.key, each.value, each.line) for each in report.explanation.drivers]


def random_case(seed):
    rng = random.Random(seed)
    return {
        "algorithm": ["PPO", "SAC", "Distillation"][seed % 3],
        "limits": [rng.randint(1, 9) for _ in range(rng.randint(1, 5))],
        "fall_chance": rng.choice([0, 0.2]),
        "resets_first": rng.random() < 0.5,
        "random_start": rng.random() < 0.3,
        "steps": rng.randint(8, 14),
        "calls": rng.choice([[9], [4], [1, 1, 2]]),
    }


@pytest.mark.parametrize("seed", range(FIRST, LAST + 1))
def test_law_agrees_with_a_real_run(bench, script, seed):
    case = random_case(seed)
    arguments, envs = [json.dumps(case)], len(case["limits"])
    report = bench.trace(
        script(RANDOM_CASE), {}, script_args=arguments, iterations=4, no_learn=seed % 4 == 0
    )
    assert report.status == "complete", (case, report.traceback)
    assert report.framework.algorithm == case["algorithm"]
    assert dataclasses.astuple(report.totals) == bench.tally()
    assert report.setup.resets == envs * case["resets_first"]
    rows = [(row.steps, row.predicted_steps) for row in report.iterations]
    assert rows == [(envs * case["steps"],) * 2] * 4, case
    remarks = " ".join(report.explanation.remarks)
    assert "something else" not in remarks
    assert ("init_at_random_ep_len" in remarks) == case["random_start"]
    keys = [key for key, *_ in drivers(report)]
    assert keys == (["num_steps_per_env", "num_envs"] if envs > 1 else ["num_steps_per_env"])
    assert {cause.cause for cause in report.reset_causes} <= {"episode_ended", "user"}
    assert not [each.rule for each in report.findings if each.severity != "note"]


def test_a_script_is_explained_proved_and_solved(project, script):
    path = script(WITH_ARGUMENTS)
    report = project.trace(path, "--iterations=2", "--confirm", "--want=steps=2")
    assert report["framework"] == {"name": "rsl_rl", "algorithm": "PPO"}
    assert [row["steps"] for row in report["iterations"]] == [48, 48]
    explanation = report["explanation"]
    assert [(d["key"], d["line"], d["verdict"]) for d in explanation["drivers"]] == [
        ("num_steps_per_env", line_of(path, "num_steps_per_env"), "confirmed"),
        ("num_envs", line_of(path, "add_argument"), "confirmed"),
    ]
    inert = set(explanation["inert_keys"])
    assert {"save_interval", "algorithm.num_learning_epochs"} <= inert
    assert not inert & {"max_iterations", "num_learning_iterations", "actor.distribution_cfg"}
    assert report["suggestion"]["line"] == (
        "--num_envs 1; train_cfg.update(num_steps_per_env=2); "
        'train_cfg["algorithm"].update(num_mini_batches=2)'
    )
    assert report["suggestion"]["verified"]


def test_overrides_take_effect_and_diff_blames_them(bench, project, script):
    path = script(WITH_ARGUMENTS + '    assert cfg["algorithm"]["gamma"] == 0.5\n')
    bench.trace(path, {}).save(project.folder / "old.envprobe")
    settings = {"num_steps_per_env": 6, "algorithm.gamma": 0.5, "num_learning_iterations": 2}
    report = bench.trace(path, settings, num_envs=3, iterations=9)
    assert report.status == "complete", report.traceback
    assert [row.steps for row in report.iterations] == [18, 18]
    report.save(project.folder / "new.envprobe")
    difference = project.run("diff", "old.envprobe", "new.envprobe").out
    assert "with only this changed, the law gives 24 steps" in " ".join(difference.split())


@pytest.mark.parametrize(
    ("settings", "says"),
    [
        ({"num_step_per_env": 4}, "no key num_step_per_env. Did you mean num_steps_per_env"),
        ({"gamma": 0.9}, "Did you mean algorithm.gamma"),
        ({"algorithm.gama": 0.9}, "Did you mean algorithm.gamma"),
        ({"algorithm": 3}, "must be a table"),
        ({"num_steps_per_env": 0}, "a whole number, 1 or more"),
        ({"init_at_random_ep_len": 3}, "true or false"),
        ({"num_envs": 3}, "no num_envs argument"),
        ({"env_config.length": 2}, "rsl-rl does not read it"),
    ],
)
def test_an_override_that_cannot_work_is_refused(bench, script, settings, says):
    with pytest.raises(EnvprobeError, match=says):
        bench.trace(script(PLAIN), settings)


@pytest.mark.parametrize(
    ("file", "text", "reading"),
    [
        ("a.yaml", "# 6\nnum_steps_per_env: 6\n", "import yaml; own = yaml.safe_load(open(PATH))"),
        (
            "task.py",
            "class Cfg:\n    num_steps_per_env = 6\nclass Other:\n    num_steps_per_env = 7\n",
            "from task import Cfg; own = {k: v for k, v in vars(Cfg).items() if k[0] != '_'}",
        ),
    ],
    ids=["yaml", "class"],
)
def test_drivers_are_cited_in_other_files(bench, project, script, file, text, reading):
    path = project.folder / project.write(file, text)
    reading = reading.replace("PATH", repr(str(path)))
    source = f"{reading}\nOnPolicyRunner(Lanes([3, 3]), config(**own)).learn(1)"
    steps, envs = bench.trace(script(source), {}).explanation.drivers
    assert (Path(steps.file).name, steps.line) == (file, 2)
    lanes = project.folder / "tiny_lanes.py"
    assert (Path(envs.file).name, envs.line) == (lanes.name, line_of(lanes, "self.num_envs ="))


def test_evaluation_is_counted_apart_wherever_it_happens(bench, script):
    source = """
        env, other_env = Lanes([3, 4]), Lanes([5])
        runner = OnPolicyRunner(env, config(num_steps_per_env=12))

        def callback(runner, iteration, *_):
            if iteration == 1:
                other_env.step(torch.zeros(1, 1))  # no evaluation, and no part of the rollout
            play(runner.get_inference_policy(), other_env, 5 + iteration)

        runner.iteration_callbacks.append(callback)
        play(runner.get_inference_policy(), other_env, 2)
        runner.learn(3)
    """
    report = bench.trace(script(source), {}, iterations=2)
    assert [(row.steps, row.evaluation.steps) for row in report.iterations] == [(24, 5), (24, 6)]
    assert report.explanation.law == "agrees"
    assert {each.cause: each.resets for each in report.reset_causes}["evaluation"] == 5
    assert dataclasses.astuple(report.totals) == bench.tally()


def test_each_runner_is_explained_in_its_turn_and_a_teacher_is_left_alone(bench, script):
    source = """
        teacher = OnPolicyRunner(Lanes([9]), config(num_steps_per_env=99))
        teacher.get_inference_policy()
        assert teacher.alg.gamma == 0.99
        env = Lanes([3, 3])
        env.reset()
        first = OnPolicyRunner(env, config(num_steps_per_env=6))
        second = OnPolicyRunner(env, config(num_steps_per_env=9))

        def stop(*_):
            raise TimeoutError

        first.iteration_callbacks.append(stop)
        try:
            first.learn(5)
        except TimeoutError:
            second.learn(2)
        assert first.alg.gamma == second.alg.gamma == 0.5
    """
    path = script(source)
    report = bench.trace(path, {"algorithm.gamma": 0.5}, iterations=9)
    assert report.status == "complete", report.traceback
    assert report.setup.resets == 2
    assert [(row.steps, row.predicted_steps) for row in report.iterations] == [
        (steps, steps) for steps in (12, 18, 18)
    ]
    assert [each for each in drivers(report) if each[0] == "num_steps_per_env"] == [
        ("num_steps_per_env", 6, line_of(path, "first =")),
        ("num_steps_per_env", 9, line_of(path, "second =")),
    ]


def test_a_runner_with_its_own_loop_is_counted_and_blamed_on_no_key(bench, script):
    source = """
        class Brief(OnPolicyRunner):
            def learn(self, iterations):
                obs = self.env.get_observations()
                for _ in range(iterations):
                    for _ in range(5):
                        obs, *_ = self.env.step(self.alg.act(obs).detach())
                    self.alg.update()

        runner = Brief(Lanes([3, 4]), config(num_steps_per_env=12))
        runner.alg.update = own_update = lambda: None
        runner.learn(2)
        assert runner.alg.update is own_update and "act" not in vars(runner.alg)
    """
    report = bench.trace(script(source), {}, iterations=3)
    assert report.status == "complete", report.traceback
    assert [row.steps for row in report.iterations] == [10, 10]
    assert (report.explanation.law, drivers(report)) == ("disagrees", [])


def test_a_runner_with_its_own_constructor_has_a_law_and_takes_no_override(bench, script):
    source = """
        from types import MappingProxyType

        class Frozen(OnPolicyRunner):
            def __init__(self, env, cfg):
                self.env, self.cfg, self.device = env, MappingProxyType(cfg), "cpu"
                self.alg = PPO.construct_algorithm(env.get_observations(), env, cfg, "cpu")
                self.logger = Logger(None, cfg, None, env.num_envs, False, 1, 0, "cpu")
                self.is_distributed, self.current_learning_iteration = False, None
                self.iteration_callbacks = []

        from rsl_rl.algorithms import PPO
        from rsl_rl.utils.logger import Logger
        Frozen(Lanes([3, 4]), config(num_steps_per_env=12, multi_gpu=None)).learn(2)
    """
    path = script(source)
    report = bench.trace(path, {})
    assert drivers(report)[0] == ("num_steps_per_env", 12, line_of(path, "multi_gpu")), report
    with pytest.raises(EnvprobeError, match="Frozen passes no dict"):
        bench.trace(path, {"algorithm.gamma": 0.5})


def test_predict_makes_no_step(bench, script):
    report = bench.trace(script(PLAIN), {"num_steps_per_env": 25}, predict=True)
    assert (report.status, report.iterations[0].predicted_steps) == ("predicted", 50)
    assert bench.tally() == (0, 0, 0)


@pytest.mark.parametrize("no_learn", [True, False])
def test_no_learn_skips_the_updates(bench, script, no_learn):
    ending = f"    assert (not runner.alg.optimizer.state) is {no_learn}\n"
    report = bench.trace(script(PLAIN + ending), {}, iterations=9, no_learn=no_learn)
    assert (report.status, len(report.iterations)) == ("complete", 3), report.traceback


def test_training_gives_the_same_bits_as_without_envprobe(project, script):
    ending = "    print([each.tolist() for each in runner.alg.actor.parameters()])\n"
    path = script("    torch.manual_seed(0)" + PLAIN + ending)
    weights = project.run(path, command=[sys.executable]).out.splitlines()[-1]
    assert weights.startswith("[[")
    assert weights in project.show_output(path, "--iterations=9").err


def test_the_keys_that_no_signature_shows_are_those_of_rsl_rls_source():

    folder = Path(find_spec("rsl_rl").origin).with_name("algorithms")
    source = "".join(path.read_text() for path in folder.glob("*.py"))
    assert sorted(re.findall(r'alg_cfg\.pop\("(\w+)"', source)) == sorted(POPPED_KEYS)


def test_evaluating_on_the_training_env_between_two_learns_raises_no_alarm(bench, script):
    source = """
        env = Lanes([3, 4])
        runner = OnPolicyRunner(env, config(num_steps_per_env=12))
        for _ in range(2):
            runner.learn(1)
            play(runner.get_inference_policy(), env, 7)
    """
    report = bench.trace(script(source), {}, iterations=2)
    assert "env-instance-shared" not in [finding.rule for finding in report.findings]


def test_the_logged_means_are_those_of_the_recorded_episodes(project, script):
    path = script('OnPolicyRunner(Lanes([3, 4]), config(num_steps_per_env=12), "logs").learn(3)')
    report = project.trace(path, "--iterations=2")
    first = report["iterations"][0]
    assert first["reported"] == pytest.approx(
        {
            "episode_return_mean": first["episode_returns"]["mean"],
            "episode_length_mean": first["episode_lengths"]["mean"],
        },
        rel=1e-5,
    )
    assert "logged-mean-is-a-window" in [each["rule"] for each in report["findings"]]
