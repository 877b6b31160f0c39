"""Env files as people write them, and what each mistake is told."""

import dataclasses
import sys

import gymnasium
import pytest

from envprobe import EnvprobeError
from envprobe.targets.construct import EnvConfig, construct

SHORT = ("--set", "rollout_length=20", "--no-confirm")
SIZED = """
    import gymnasium as gym
    from fixed import Fixed

    class Sized(Fixed):
        def __init__(self, length=2):
            super().__init__({"length": length})
"""


def longest(report):
    return report["iterations"][0]["episode_lengths"]["max"]


def class_with(signature):
    namespace = {}
    exec(f"class Env:\n def __init__(self, {signature}): self.got = dict(locals())", namespace)
    return namespace["Env"]


@pytest.mark.parametrize(
    ("signature", "config", "got"),
    [
        ("", {}, {}),
        ("config", {}, {"config": {}}),
        (
            "env_config=None, render_mode=None",
            {"a": 1},
            {"env_config": {"a": 1}, "render_mode": None},
        ),
        (
            "config=None, render_mode=None",
            {"render_mode": "x"},
            {"config": None, "render_mode": "x"},
        ),
        ("anything", {"a": 1}, {"anything": {"a": 1}}),
        ("size", {"size": 3}, {"size": 3}),
        ("size=1, walls=2", {"walls": 3}, {"size": 1, "walls": 3}),
        ("render_mode=None", {}, {"render_mode": None}),
        ("config={'a': 1}", {}, {"config": {"a": 1}}),
        ("**kwargs", {"a": 1}, {"kwargs": {"a": 1}}),
    ],
)
def test_a_constructor_gets_the_config_as_it_wants_it(signature, config, got):
    made = construct(class_with(signature), EnvConfig(config))
    assert made.got == {"self": made, **got}


@pytest.mark.parametrize(
    ("signature", "config"),
    [("", {"a": 1}), ("size: int", {}), ("episode_length", {}), ("a, b", {})],
)
def test_a_config_that_does_not_fit_is_refused(signature, config):
    with pytest.raises(EnvprobeError, match="--env-config"):
        construct(class_with(signature), EnvConfig(config))


def test_a_config_dataclass_is_filled():
    @dataclasses.dataclass
    class Settings:
        length: int = 5

    class Env:
        def __init__(self, settings: Settings):
            self.settings = settings

    assert construct(Env, EnvConfig({"length": 2})).settings == Settings(2)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ending", "target", "length"),
    [
        ("", "my env.py", 2),
        (
            "gym.register('Mine-v0', Sized, max_episode_steps=3, kwargs={'length': 9})",
            "my env.py",
            3,
        ),
        ("env = Sized(4)", "my env.py:env", 4),
        ("def build(): return Sized(6)", "my env.py:build", 6),
    ],
)
def test_the_env_is_found(project, ending, target, length):
    project.write("my env.py", f"{SIZED}\n    {ending}")
    report = project.trace(target, *SHORT, "--num-envs=2")
    assert [each["episode_lengths"]["max"] for each in report["instances"]] == [length] * 2


@pytest.mark.slow
def test_a_file_in_a_package_and_its_import_path(project):
    project.write("sim/__init__.py", "")
    project.write("sim/size.py", "LENGTH = 7")
    project.write(
        "sim/world.py",
        SIZED.replace("=2", "=LENGTH").replace(
            "import gymnasium as gym", "from .size import LENGTH"
        ),
    )
    for target in ("sim/world.py", "sim/world.py:Sized", "sim.world:Sized"):
        assert longest(project.trace(target, *SHORT)) == 7
    assert not list(project.folder.rglob("__pycache__"))


@pytest.mark.slow
def test_a_demo_under_the_main_guard_is_not_run_for_a_trainer(project):
    script = project.write("world.py", SIZED + "\n    if __name__ == '__main__': input()")
    assert longest(project.trace(script, "--framework", "native", *SHORT)) == 2


@pytest.mark.slow
def test_a_loops_env_is_taken_for_another_trainer(project):
    script = project.write("loop.py", SIZED + "\n    env = Sized(4); env.reset(); env.step(0)")
    report = project.trace(script, "--framework", "native", *SHORT)
    assert (longest(report), report["setup"]["resets"], len(report["instances"])) == (4, 1, 1)


@pytest.mark.slow
@pytest.mark.skipif(gymnasium.__version__.startswith("0."), reason="make_vec is experimental there")
@pytest.mark.parametrize("mode", ["sync", "async"])
def test_one_env_of_a_loops_vector_env_is_taken(project, mode):
    source = f"""
        import gymnasium as gym
        gym.register("Short-v0", "fixed:Fixed", max_episode_steps=4)
        envs = gym.make_vec("Short-v0", 2, "{mode}")
        envs.reset(), envs.step([0, 0])
    """
    report = project.trace(project.write("loop.py", source), "--framework=native", *SHORT)
    assert (longest(report), len(report["instances"])) == (4, 1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["fixd.py"], "no file fixd.py. Did you mean fixed.py?"),
        (["fixed.py"], "several envs: Fixed, FixedContinuous. Name one, as fixed.py:Fixed"),
        (["fixed.py:Fixd"], "Did you mean Fixed?"),
        (["fixed.py:os"], "is a module"),
        (["no.such:Env"], "no module no.such"),
        (["CartPol-v1"], "CartPole"),
        (["CartPole-v1", "--env-config", '{"size": 1}'], "does not take the env config"),
        (["CartPole-v1", "--env-config", "[1]"], "not a JSON object"),
        (["CartPole-v1", "--algo", "dqnn"], "Did you mean dqn?"),
        (["CartPole-v1", "--algo", "bc"], "samples no env"),
        (["CartPole-v1", "--algo", "td3", "--framework", "RLlib"], "no algorithm td3 in rllib"),
        (["CartPole-v1", "--set", "num_env=2"], "Did you mean num_envs?"),
        (["CartPole-v1", "--set", "num_envs=0"], "1 or more"),
        (["CartPole-v1", "--set", "num_envs"], "KEY=VALUE"),
        (["CartPole-v1", "--iterations", "0"], "--iterations"),
        (["CartPole-v1", "--want", "reset=1"], "Did you mean resets?"),
        (["CartPole-v1", "--save", "no/where.envprobe"], "folder does not exist"),
        ([], "No target"),
    ],
)
def test_a_mistake_gets_one_message(project, arguments, says):
    assert says in project.refusal("trace", *arguments)


@pytest.mark.slow
def test_a_missing_extra_is_named(project):
    hide_ray = "import sys; sys.modules['ray'] = None; from envprobe.cli.app import main; main()"
    result = project.run(
        "trace", "CartPole-v1", "--algo", "impala", command=[sys.executable, "-c", hide_ray]
    )
    assert result.code == 2
    assert 'pip install ".[rllib]"' in result.err


@pytest.mark.slow
def test_a_run_that_recorded_nothing_is_no_success(project):
    result = project.run("trace", project.write("train.py", "print('hello')"))
    assert result.code == 3
    assert "train.py called no env" in result.err


@pytest.mark.slow
def test_help_and_report_import_no_framework(project):
    project.trace("CartPole-v1", *SHORT, "--save", "t.envprobe")
    timed = [sys.executable, "-X", "importtime", "-m", "envprobe"]
    for arguments in (["--help"], ["report", "t.envprobe"]):
        result = project.run(*arguments, command=timed)
        imported = {line.split("|")[-1].strip() for line in result.err.splitlines()}
        assert result.code == 0
        assert "typer" in imported
        assert not imported & {"ray", "torch", "stable_baselines3", "gymnasium"}
