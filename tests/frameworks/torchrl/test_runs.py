"""The command on real TorchRL scripts, whose envs count their own calls."""

import dataclasses
import json
import os
import random
import textwrap
from pathlib import Path

import pytest

from envprobe import EnvprobeError

pytest.importorskip("torchrl")
pytestmark = pytest.mark.slow

FIRST, LAST = map(int, os.environ.get("LAW_SEEDS", "0-23").split("-"))
IMPORTS = """\
import multiprocessing
from fixed import Fixed
from torchrl.collectors import *
from torchrl.data import LazyTensorStorage, ReplayBuffer
from torchrl.envs import *
multiprocessing.set_start_method("fork", force=True)  # a spawned worker imports torch anew
def make(length=5): return GymWrapper(Fixed({"length": length}))
"""
RANDOM_CASE = """
    import json, sys, varied
    case = json.loads(sys.argv[1])
    def one(): return GymWrapper(varied.Varied({"length": case["longest"]}))
    def env(): return globals()[case["batch"]](case["envs"], one) if case["batch"] else one()
    options = case["options"]
    if case["buffer"]:
        options["replay_buffer"] = ReplayBuffer(storage=LazyTensorStorage(1000))
    if case["workers"]:
        collector = MultiSyncCollector([env] * case["workers"], **options)
    else:
        collector = Collector(env, **options)
    for batch in collector:
        pass
"""


@pytest.fixture
def script(project):
    """Writes a script that starts with IMPORTS, and returns its path."""

    def write(source):
        return str(project.folder / project.write("train.py", IMPORTS + textwrap.dedent(source)))

    return write


def line_of(path, text):
    return next(n for n, line in enumerate(Path(path).read_text().splitlines(), 1) if text in line)


def counts(report):
    return [(row.resets, row.steps, row.episodes) for row in report.iterations]


def drivers(report):
    return [driver.key for driver in report.explanation.drivers]


def random_case(seed):
    rng = random.Random(seed)
    options = {"frames_per_batch": rng.randint(1, 20), "init_random_frames": rng.choice([0, 7])}
    workers = rng.randint(1, 3) if seed % 3 == 2 else 0
    buffer = not workers and rng.random() < 0.25
    if rng.random() < 0.3:
        options["reset_at_each_iter"] = True
    elif rng.random() < 0.4:
        options["trajs_per_batch"] = rng.randint(1, 4)
        options["traj_format"] = None if buffer else "cat"
    elif buffer:
        options["extend_buffer"] = False
        options["total_frames"] = 1000
    if workers > 1 and rng.random() < 0.3:
        options["frames_per_batch"] = [options["frames_per_batch"]] * workers
    return {
        "options": options,
        "workers": workers,
        "buffer": buffer,
        "batch": rng.choice([None, "SerialEnv", "SerialEnv", "ParallelEnv"]),
        "envs": rng.randint(1, 3),
        "longest": rng.randint(1, 7),
    }


@pytest.mark.parametrize("seed", range(FIRST, LAST + 1))
def test_law_agrees_with_a_real_run(bench, script, seed):
    case = random_case(seed)
    report = bench.trace(script(RANDOM_CASE), {}, script_args=[json.dumps(case)], iterations=4)
    assert report.status == "complete", (case, report.traceback)
    assert dataclasses.astuple(report.totals) == bench.tally(), case
    envs = (case["envs"] if case["batch"] else 1) * (case["workers"] or 1)
    assert report.setup.resets == len(report.instances) == envs, case
    assert [row.predicted_steps for row in report.iterations] == [
        row.steps for row in report.iterations
    ], case
    assert len(report.iterations) == 4
    assert not [remark for remark in report.explanation.remarks if "something else" in remark]
    assert drivers(report)[0] in case["options"]
    causes = {cause.cause for cause in report.reset_causes}
    if "reset_at_each_iter" not in case["options"]:
        assert causes <= {"first_use", "episode_ended"}
    assert {finding.severity for finding in report.findings} <= {"note"}


SERIAL = """
    env = TransformedEnv(
        SerialEnv(3, make),
        StepCounter(max_steps=4),
    )
    collector = Collector(
        env,
        frames_per_batch=25,
        total_frames=1000,
        init_random_frames=50,
        storing_device="cpu",
    )
    for batch in collector:
        pass
"""
SINGLE = """
    collector = Collector(make, frames_per_batch=10, total_frames=30)
    for batch in collector:
        pass
"""
WORKERS = """
    collector = Collector(make, num_collectors=2, sync=True, frames_per_batch=13)
    for batch in collector:
        pass
"""


def test_a_script_is_explained_proved_and_solved(project, script):
    path = script(SERIAL)
    report = project.trace(path, "--iterations=2", "--confirm", "--want=steps=12")
    assert report["framework"] == {"name": "torchrl", "algorithm": "Collector"}
    assert [row["steps"] for row in report["iterations"]] == [27, 27]
    assert report["iterations"][0]["ended_by"]["truncated"] == 6
    explanation = report["explanation"]
    assert [(d["key"], d["line"], d["verdict"]) for d in explanation["drivers"]] == [
        ("frames_per_batch", line_of(path, "frames_per_batch"), "confirmed"),
        ("num_envs", line_of(path, "SerialEnv"), "confirmed"),
        ("max_steps", line_of(path, "StepCounter"), "confirmed"),
    ]
    assert explanation["inert_keys"] == ["storing_device"]
    assert (
        "frames_per_batch=25 is rounded up to 27, to share it among 3 envs."
        in (explanation["remarks"])
    )
    assert report["suggestion"]["line"] == "Collector(..., frames_per_batch=12)"
    assert report["suggestion"]["verified"]


def test_diff_names_the_key_that_changed_the_counts(project, bench, script):
    path = script(SINGLE)
    bench.trace(path, {}).save(project.folder / "old.envtrace")
    bench.trace(path, {"max_frames_per_traj": 2}).save(project.folder / "new.envtrace")
    diff = project.run("diff", "old.envtrace", "new.envtrace", "--format=json").json
    changes = {each["count"]: each for each in diff["counts"] if each["iteration"] == 1}
    assert (changes["resets"]["old"], changes["resets"]["new"]) == (2, 5)
    assert changes["resets"]["keys"] == ["max_frames_per_traj"]


@pytest.mark.parametrize(
    ("source", "settings", "expected", "keys"),
    [
        (SINGLE, {"reset_at_each_iter": "true"}, (3, 10, 2), ["reset_at_each_iter"]),
        (SINGLE, {"max_frames_per_traj": 3}, (3, 10, 3), ["max_frames_per_traj"]),
        (SINGLE, {"max_frames_per_traj": 9}, (2, 10, 2), []),
        (SERIAL, {"num_envs": 2, "max_steps": 2}, (12, 26, 12), ["num_envs", "max_steps"]),
        (WORKERS, {"num_workers": 3}, (3, 15, 3), ["num_workers"]),
        (WORKERS, {"frames_per_batch": [5, 10]}, (3, 15, 3), ["num_workers"]),
    ],
)
def test_an_override_reaches_the_run_and_its_drivers(
    bench, script, source, settings, expected, keys
):
    report = bench.trace(script(source), settings)
    assert counts(report) == [expected]
    assert drivers(report) == ["frames_per_batch", *keys]
    assert report.totals.steps == bench.tally()[1]


@pytest.mark.parametrize(
    ("source", "settings", "options", "message"),
    [
        (SINGLE, {"frames_per_btach": 5}, {}, "has no key frames_per_btach. Did you mean"),
        (SINGLE, {"frames_per_batch": 0}, {}, "must be a whole number, 1 or more"),
        (SINGLE, {"reset_at_each_iter": 2}, {}, "must be true or false"),
        (SINGLE, {}, {"num_envs": 2}, "not the script's first SerialEnv or ParallelEnv"),
        (SINGLE, {"max_steps": 2}, {}, "no StepCounter"),
        (SINGLE, {}, {"no_learn": True}, "cannot skip the updates"),
        (
            "MultiSyncCollector([make, lambda: make(2)], frames_per_batch=4)",
            {"num_workers": 3},
            {},
            "different arguments",
        ),
    ],
)
def test_an_override_that_cannot_work_is_refused(bench, script, source, settings, options, message):
    with pytest.raises(EnvprobeError, match=message):
        bench.trace(script(source), settings, **options)


def test_setup_evaluation_and_other_calls_are_kept_apart(bench, script):
    path = script("""
        env, test_env = make(), make(3)
        check_env_specs(env)
        env.rollout(2)
        collector = Collector(env, frames_per_batch=10, total_frames=20)
        for number, batch in enumerate(collector):
            test_env.rollout(100)
            if number == 0:
                collector.reset()
        test_env.rollout(2)
    """)
    report = bench.trace(path, {}, iterations=3)
    assert (report.setup.resets, report.setup.steps) == (3, 5)
    assert counts(report) == [(2, 10, 2)] * 2
    assert [dataclasses.astuple(row.evaluation)[:3] for row in report.iterations] == [(1, 3, 1)] * 2
    assert dataclasses.astuple(report.totals) == bench.tally() == (11, 33, 6)
    causes = {(each.cause, each.line): each.resets for each in report.reset_causes}
    assert causes == {
        ("pre_check", None): 1,
        ("user", line_of(path, "env.rollout(2)")): 1,
        ("user", line_of(path, "collector.reset")): 1,
        ("trainer", None): 1,
        ("episode_ended", None): 4,
        ("evaluation", None): 3,
    }
    assert report.explanation.law == "agrees"


@pytest.mark.parametrize(
    ("made", "call"),
    [
        ("Collector(make, frames_per_batch=5, exploration_type='deterministic')", "next()"),
        ("MultiSyncCollector([make], frames_per_batch=5, exploration_type='mode')", "next()"),
        ("Evaluator(make, policy, num_trajectories=1, max_steps=5)", "evaluate()"),
        (
            "Evaluator(make, policy, num_trajectories=1, max_steps=5)",
            "trigger_eval(); other.wait()",
        ),
    ],
)
def test_a_collector_that_evaluates_makes_no_iterations(bench, script, made, call):
    path = script(f"""
        policy = RandomPolicy(make().action_spec)
        collector = Collector(make, frames_per_batch=10)
        other = {made}
        for batch in collector:
            other.{call}
    """)
    report = bench.trace(path, {"frames_per_batch": 15}, iterations=2)
    assert counts(report) == [(3, 15, 3)] * 2, report.traceback
    assert dataclasses.astuple(report.totals) == bench.tally()
    assert report.totals.steps == 40
    assert report.explanation.law == "agrees"


def test_two_collectors_take_turns_each_under_its_own_law(bench, script):
    path = script("""
        small = Collector(make, frames_per_batch=5, total_frames=10)
        large = Collector(make, frames_per_batch=15)
        for batch in small:
            large.rollout()
        large.next()
    """)
    report = bench.trace(path, {}, iterations=9)
    assert [row.steps for row in report.iterations] == [5, 15, 5, 15, 15]
    assert [row.predicted_steps for row in report.iterations] == [5, 15, 5, 15, 15]


def test_an_error_in_the_last_update_is_the_runs_failure(bench, script):
    path = script("""
        for batch in Collector(make, frames_per_batch=5):
            raise ValueError("no update")
    """)
    report = bench.trace(path, {})
    assert report.status == "crashed"
    assert "no update" in report.traceback


@pytest.mark.parametrize(
    ("made", "remark"),
    [
        ("MultiAsyncCollector([make] * 2, frames_per_batch=10)", "go on collecting"),
        ("MultiSyncCollector([make] * 2, frames_per_batch=10, preemptive_threshold=0.5)", "slow"),
        ("Own(make, frames_per_batch=10)", "no law"),
    ],
)
def test_no_key_is_named_where_no_law_is_exact(bench, script, made, remark):
    path = script(f"""
        class Own(Collector):
            def rollout(self):
                return super().rollout()
        collector = {made}
        for number, batch in zip(range(3), collector):
            pass
        collector.shutdown()
    """)
    report = bench.trace(path, {}, iterations=4)
    assert len(report.iterations) == 3, report.traceback
    assert dataclasses.astuple(report.totals) == bench.tally()
    assert (report.explanation.law, drivers(report)) == ("none", [])
    assert any(remark in each for each in report.explanation.remarks)


def test_workers_that_run_freely_make_one_iteration(bench, script):
    path = script("""
        import time
        buffer = ReplayBuffer(storage=LazyTensorStorage(100))
        collector = MultiSyncCollector([make], frames_per_batch=5, replay_buffer=buffer)
        collector.start()
        while buffer.write_count < 20:
            time.sleep(0.01)
        make(3).rollout(10)
        collector.async_shutdown()
    """)
    report = bench.trace(path, {})
    [iteration] = report.iterations
    assert iteration.steps >= 20
    assert dataclasses.astuple(report.totals) == bench.tally()
    assert report.totals.steps - iteration.steps == 3


def test_predict_steps_no_env(bench, script):
    report = bench.trace(script(SERIAL), {}, predict=True)
    assert report.status == "predicted"
    assert report.iterations[0].predicted_steps == 27
    assert bench.tally() == (3, 0, 0)


def test_another_trainer_takes_one_env_of_the_scripts_batch(bench, script):
    report = bench.trace(script(SERIAL), {"rollout_length": 6}, framework="native", num_envs=1)
    assert counts(report) == [(1, 5, 1)]


def test_a_frame_skip_is_named(bench, script):
    path = script("Collector(GymWrapper(Fixed(), frame_skip=2), frames_per_batch=6).next()")
    [remark] = bench.trace(path, {}).explanation.remarks
    assert remark.startswith("frame_skip=2")


def test_want_shortens_the_list_of_makers(project, script):
    path = script("for _ in MultiSyncCollector([make] * 2, frames_per_batch=10): pass")
    line = project.trace(path, "--want=steps=15")["suggestion"]["line"]
    assert line == "MultiSyncCollector([make_env] * 1, ..., frames_per_batch=15)  # num_workers=1"
