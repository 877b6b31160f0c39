"""Whatever happens to a run, what was recorded is reported and nothing is left running."""

import json
import random
import signal
import sys
import textwrap
import time

import psutil
import pytest

pytestmark = pytest.mark.slow

PLAY = """
    import itertools, os, signal, time
    from fixed import Fixed

    env = Fixed({"length": 10})
    env.reset()
    def play(steps):
        for _ in steps:
            if env.step(0)[2]:
                env.reset()
"""
FOREVER = PLAY + "    play(itertools.count())"
NO_LIMIT = ("--max-steps", 10**9)


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def descendants(process):
    return psutil.Process(process.pid).children(recursive=True)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(
    ("ending", "says"),
    [
        ("os.kill(os.getpid(), signal.SIGKILL)", "killed by SIGKILL"),
        ("os._exit(7)", "exited with code 7"),
        ("import ctypes; ctypes.string_at(0)", "killed by SIGSEGV"),
        ("print('last words'); {}['key']", "KeyError: 'key'"),
    ],
)
def test_a_death_loses_no_event(project, ending, says):
    script = project.write("train.py", f"{PLAY}    play(range(20057)); {ending}")
    report = project.trace(script, code=3)
    assert report["status"] == "crashed"
    assert says in report["failure"]
    assert report["totals"] == {"resets": 2006, "steps": 20057, "episodes": 2005}
    if "KeyError" in says:
        assert report["traceback"].splitlines()[1] == '  File "train.py", line 11, in <module>'
        assert report["output_tail"] == "last words"


@pytest.mark.parametrize("seed", range(4))
def test_sigkill_at_a_random_moment_loses_only_the_call_in_progress(project, seed):
    process = project.start("trace", project.write("train.py", FOREVER), "--format=json", *NO_LIMIT)
    steps = random.Random(seed).randrange(1, 30_000)
    wait_until(lambda: project.tally()["steps"] > steps)
    descendants(process)[-1].kill()
    recorded, made = json.loads(process.communicate()[0])["totals"], project.tally()
    assert made["steps"] + made["resets"] - recorded["steps"] - recorded["resets"] in (0, 1)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_gives_a_partial_report(project, number):
    process = project.start("trace", project.write("train.py", FOREVER), "--format=json", *NO_LIMIT)
    wait_until(lambda: project.tally()["steps"] > 100)
    children = descendants(process)
    process.send_signal(number)
    report = json.loads(process.communicate()[0])
    assert (process.returncode, report["status"]) == (130, "interrupted")
    assert project.tally()["steps"] - report["totals"]["steps"] in (0, 1)
    assert all(map(is_gone, children))


def test_killing_envprobe_leaves_no_orphan_and_no_file(project):
    daemon = "import subprocess; subprocess.run('setsid -f sleep 600', shell=True)"
    scratch = project.folder / "scratch"
    scratch.mkdir()
    project.environment["TMPDIR"] = str(scratch)
    script = project.write("train.py", f"{PLAY}    {daemon}; play(itertools.count())")
    process = project.start("trace", script, *NO_LIMIT)
    wait_until(lambda: project.tally()["steps"] > 100)
    children = descendants(process)
    assert "sleep" in [child.name() for child in children]
    process.kill()
    process.communicate()
    wait_until(lambda: all(map(is_gone, children)))
    assert not list(scratch.iterdir())


def test_a_hang_is_shown_where_it_is(project):
    source = """
        import time
        from fixed import Fixed

        class Stuck(Fixed):
            def step(self, action):
                if self.elapsed == 3:
                    time.sleep(600)
                return super().step(action)
    """
    script = project.write("stuck.py", source)
    report = project.trace(script, "--timeout", 6, "--set", "vectorize=async", code=3)
    assert (report["status"], report["totals"]["steps"]) == ("timeout", 3)
    assert 'File "stuck.py", line 8, in step' in report["traceback"]


def test_a_timeout_runs_none_of_the_scripts_signal_handlers(project):
    source = f"""{PLAY}
    for number in signal.SIGUSR1, signal.SIGUSR2, signal.SIGTERM, signal.SIGINT:
        signal.signal(number, lambda *_: open("checkpoint", "w").close())
    play(range(5)), time.sleep(600)
    """
    report = project.trace(project.write("train.py", source), "--timeout=4", code=3)
    assert 'File "train.py", line 14' in report["traceback"]
    assert not (project.folder / "checkpoint").exists()


@pytest.mark.parametrize(
    "vector",
    [
        "from gymnasium.vector import AsyncVectorEnv as Vector",
        "from stable_baselines3.common.vec_env import SubprocVecEnv as Vector",
    ],
)
def test_the_death_of_a_vector_envs_worker_is_named(project, vector):
    source = f"""
        import ctypes
        from fixed import Fixed
        {vector}

        class Mortal(Fixed):
            def step(self, action):
                return ctypes.string_at(0)

        if __name__ == "__main__":
            envs = Vector([Fixed, Mortal])
            envs.reset(), envs.step([0, 0])
    """
    report = project.trace(project.write("train.py", source), code=3)
    assert report["failure"].endswith("Env's env 1 was killed by SIGSEGV.")
    assert report["totals"] == project.tally()


def test_a_runner_that_cannot_start_says_why(project):
    source = """
        import ray
        from fixed import Fixed

        class Needy(Fixed):
            def __init__(self, config=None):
                super().__init__(config)
                if ray.is_initialized() and ray.get_runtime_context().get_actor_id():
                    import a_simulator
    """
    script = project.write("needy.py", source)
    report = project.trace(script, "--algo=ppo", "--set=num_env_runners=1", code=3)
    assert "ModuleNotFoundError: No module named 'a_simulator'" in report["failure"]


def test_the_step_limit_is_exact_in_one_process(project):
    report = project.trace(project.write("train.py", FOREVER), "--max-steps", 12345, code=3)
    assert (report["status"], report["totals"]["steps"]) == ("step_limit", 12345)


# The file size limit fails writes as a full disk does, and needs no privileges.
FILL_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))"


def test_a_buffer_that_cannot_grow_loses_no_event(project):
    source = f"{PLAY}    {FILL_DISK}; play(range(50_000)); print('.' * 10**6)"
    report = project.trace(project.write("train.py", source))
    assert (report["totals"]["steps"], report["dropped_events"]) == (50_000, 0)


def test_a_full_disk_drops_events_and_not_the_training(project):
    # The forked worker has no room for a buffer of its own.
    worker = "play(range(1000)); os.wait() if os.fork() else play(range(49_000))"
    report = project.trace(project.write("train.py", f"{PLAY}    {FILL_DISK}; {worker}"))
    totals, made = report["totals"], project.tally()
    assert made["steps"] == 50_000
    assert 0 < report["dropped_events"] == 55_001 - totals["steps"] - totals["resets"]
    assert any("could not be written" in note for note in report["notes"])


def test_2000_instances_need_few_files(project):
    def limit_files():
        import resource  # here, so that Windows can import this file

        resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))

    result = project.run(
        *("trace", "fixed.py:Fixed", "--num-envs=2000", "--set=rollout_length=6"),
        *("--no-confirm", "--format=json"),
        preexec_fn=limit_files,
    )
    assert len(result.json["instances"]) == 2000
    assert result.json["totals"] == project.tally()


def test_two_traces_at_once_keep_apart(project):
    processes = [
        project.start("trace", "CartPole-v1", f"--num-envs={n}", "--format=json") for n in (1, 3)
    ]
    reports = [json.loads(process.communicate()[0]) for process in processes]
    assert [len(report["instances"]) for report in reports] == [1, 3]
    assert {report["explanation"]["law"] for report in reports} == {"agrees"}


def test_a_killed_runner_and_its_replacement_are_both_recorded(project):
    source = """
        import os, signal
        from fixed import Fixed

        class Mortal(Fixed):
            def step(self, action):
                if self.elapsed == 3 and not os.path.exists(marker := os.environ["HOME"] + "/died"):
                    open(marker, "w").close()
                    os.kill(os.getpid(), signal.SIGKILL)
                return super().step(action)
    """
    script = project.write("mortal.py", source)
    report = project.trace(
        *(script, "--algo=dqn", "--no-learn", "--no-confirm", "--set=num_env_runners=1"),
        *("--set=min_sample_timesteps_per_iteration=20", "--set=rollout_fragment_length=10"),
    )
    assert report["totals"] == project.tally()
    assert [(each["runner"], each["steps"]) for each in report["instances"]] == [(1, 3), (1, 20)]
    assert "RLlib reports 20 steps, and the envs made 23" in str(report["explanation"]["remarks"])


@pytest.mark.extended
def test_runners_killed_at_random_moments_lose_only_the_call_in_progress(project):
    process = project.start(
        *("trace", "fixed.py:Fixed", "--algo=dqn", "--no-learn", "--no-confirm", "--format=json"),
        *("--set=num_env_runners=1", "--set=rollout_fragment_length=100"),
        "--set=min_sample_timesteps_per_iteration=3000",
    )
    moments, killed = random.Random(0), []
    for _ in range(3):
        steps = project.tally()["steps"] + moments.randrange(10, 300)
        wait_until(lambda steps=steps: project.tally()["steps"] > steps)
        callers = project.callers()
        (runner,) = (p for p in descendants(process) if p.pid in callers and p not in killed)
        runner.kill()
        killed.append(runner)
        wait_until(lambda runner=runner: is_gone(runner))
    report, made = json.loads(process.communicate()[0]), project.tally()
    recorded = report["totals"]
    assert (report["status"], len(report["instances"])) == ("complete", 4)
    assert 0 <= made["steps"] + made["resets"] - recorded["steps"] - recorded["resets"] <= 3


TRAIN_AND_SAVE = """
    import os, sys
    import gymnasium as gym
    from ray.rllib.algorithms.ppo import PPOConfig
    from stable_baselines3 import PPO

    class Mine(gym.Wrapper):
        def __init__(self, config=None):
            super().__init__(gym.make("CartPole-v1"))
        def step(self, action):
            return self.env.step(action)

    model = PPO("MlpPolicy", Mine(), n_steps=128, n_epochs=2, seed=0).learn(256)
    model.save("model")
    print("weights", model.policy.parameters_to_vector().tobytes().hex())
    config = PPOConfig().environment(Mine).env_runners(num_env_runners=0).debugging(seed=0)
    algo = config.training(train_batch_size=128, minibatch_size=64, num_epochs=2).build_algo()
    algo.train()
    state = algo.get_module().get_state()
    print("weights", b"".join(state[name].tobytes() for name in sorted(state)).hex())
    algo.save_to_path(os.path.abspath("checkpoint"))
"""
LOAD_WITHOUT_ENVPROBE = """
    import glob, pickle, sys
    sys.modules["envprobe"] = None
    from stable_baselines3 import PPO
    PPO.load("model")
    files = glob.glob("checkpoint/**/*.pkl", recursive=True)
    print(len([pickle.load(open(path, "rb")) for path in files]) > 3)
"""


def test_tracing_changes_no_weight_and_no_checkpoint(project, private_ray):
    alone = project.run(
        project.write("train.py", private_ray + textwrap.dedent(TRAIN_AND_SAVE)),
        command=[sys.executable],
    )
    traced = project.show_output(project.write("train.py", TRAIN_AND_SAVE), "--iterations=9")
    weights = [
        [line for line in text.splitlines() if line.startswith("weights")]
        for text in (alone.out, traced.err)
    ]
    assert len(weights[0]) == 2, alone.err
    assert weights[0] == weights[1]
    assert project.python(LOAD_WITHOUT_ENVPROBE) == "True\n"
