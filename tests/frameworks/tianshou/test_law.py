"""The law against real runs. LAW_SEEDS=100-300 tries more random configs."""

import dataclasses
import json
import os
import random

import pytest

pytest.importorskip("tianshou")
pytestmark = pytest.mark.slow

FIRST, LAST = map(int, os.environ.get("LAW_SEEDS", "0-15").split("-"))
ITERATIONS = 5
RANDOM_CASE = """
    import json, sys
    from tianshou.env import VectorEnvNormObs
    from tianshou.utils.torch_utils import policy_within_training_step
    from varied import Varied

    case = json.loads(sys.argv[1])
    vector = SubprocVectorEnv if case["in_subprocesses"] else DummyVectorEnv

    def make_envs(count, seed):
        envs = vector([lambda: Varied({"length": case["longest"]})] * count)
        envs.seed(seed)
        return VectorEnvNormObs(envs) if case["is_wrapped"] else envs

    algorithm = reinforce() if case["loop"] == "on_policy" else dqn()
    collector = with_buffer(algorithm, make_envs(case["envs"], seed=0))
    collector.reset()
    if case["warm_up"]:
        collector.collect(n_step=case["warm_up"], random=True)
    if case["loop"] == "collector":
        for _ in range(9):
            collector.collect(case["steps"], case["episodes"], reset_before_collect=case["resets"])
            with policy_within_training_step(algorithm.policy):
                algorithm.update(buffer=collector.buffer, sample_size=4)
    params = (OnPolicyTrainerParams if case["loop"] == "on_policy" else OffPolicyTrainerParams)(
        training_collector=collector,
        test_collector=Collector(algorithm, make_envs(case["test_envs"], seed=10)),
        collection_step_num_env_steps=case["steps"],
        collection_step_num_episodes=case["episodes"],
        epoch_num_steps=case["epoch"],
        test_step_num_episodes=case["test_episodes"],
        **QUIET,
    )
    algorithm.create_trainer(params).run(reset_collectors=case["resets"])
"""


def random_case(seed):
    rng = random.Random(seed)
    by_steps = seed % 2 == 0
    return {
        "loop": ["off_policy", "on_policy", "collector", "off_policy"][seed // 2 % 4],
        "steps": rng.randint(1, 14) if by_steps else None,
        "episodes": None if by_steps else rng.randint(1, 6),
        "envs": rng.randint(1, 4),
        "longest": rng.randint(1, 7),
        "warm_up": rng.choice([0, rng.randint(1, 15)]),
        "resets": rng.random() < 0.5,
        "epoch": rng.randint(1, 12),
        "test_envs": rng.randint(1, 3),
        "test_episodes": rng.randint(1, 5),
        "in_subprocesses": rng.random() < 0.3,
        "is_wrapped": rng.random() < 0.3,
    }


@pytest.mark.parametrize("seed", range(FIRST, LAST + 1))
def test_law_agrees_with_a_real_run(bench, script, seed):
    case = random_case(seed)
    arguments = [json.dumps(case)]
    report = bench.trace(
        script(RANDOM_CASE), {}, script_args=arguments, iterations=ITERATIONS, no_learn=seed > 3
    )
    assert report.status == "complete", (case, report.traceback)
    assert dataclasses.astuple(report.totals) == bench.tally()
    has_tests = case["loop"] != "collector"
    assert len(report.instances) == case["envs"] + has_tests * case["test_envs"]
    check = report._law_check
    assert len(check.finished) == ITERATIONS
    assert check.prediction.iterations == check.finished, case
    if has_tests:
        tests = [check.timeline.counts(n + 1, evaluation=True) for n in range(ITERATIONS)]
        assert check.prediction.evaluation == tests, case
    assert [row.reported["steps"] for row in report.iterations] == [
        row.steps for row in report.iterations
    ]
    assert report.blind_spots == []
    # Where every episode has one step, evaluation's are all the same.
    warnings = {each.rule for each in report.findings if each.severity != "note"}
    assert warnings <= {"evaluation-episodes-identical"}
