"""The public names and signatures, as they were released."""

import inspect
import subprocess
import sys
import threading
from pathlib import Path

import gymnasium
import pytest

import envprobe
from envprobe.model.summary import Summary

FIXTURES = Path(__file__).parent.parent / "fixtures"
TRAINER_OPTIONS = (
    "algo=None, framework=None, config=None, set=(), env_config=None, num_envs=None, "
    "env_idx=None, seed=None, iterations=None, max_steps=None, timeout=None, confirm=None"
)
SIGNATURES = {
    "trace": f"(target=None, *, {TRAINER_OPTIONS}, want=None, no_learn=False, predict=False, "
    "expect=(), ray_address=None, show_output=False, script_args=(), audit=False, "
    "allow_external=False)",
    "check": f"(target=None, *, expect=(), strict=False, select=(), ignore=(), {TRAINER_OPTIONS}, "
    "no_learn=False, ray_address=None, show_output=False, script_args=(), audit=False, "
    "allow_external=False)",
    "load": "(path)",
    "wrap": "(env)",
    "mark_iteration": "()",
    "vector_env": "(factory, num_envs=2)",
}
REPORT_METHODS = {"to_dict": "(self)", "render": "(self, format='text')", "save": "(self, path)"}


def without_annotations(function):
    parameters = inspect.signature(function).parameters.values()
    return str(inspect.Signature([each.replace(annotation=each.empty) for each in parameters]))


def test_the_public_names():
    assert set(envprobe.__all__) == {*SIGNATURES, "Report", "EnvprobeError"}
    assert set(dir(envprobe)) == {*envprobe.__all__, "__version__"}
    assert all(getattr(envprobe, name).__doc__ for name in envprobe.__all__)
    assert not hasattr(envprobe, "run_trace")


def test_the_signatures():
    assert {name: without_annotations(getattr(envprobe, name)) for name in SIGNATURES} == SIGNATURES
    methods = {name: without_annotations(getattr(envprobe.Report, name)) for name in REPORT_METHODS}
    assert methods == REPORT_METHODS


def test_importing_the_package_imports_none_of_its_modules():
    source = "import sys, envprobe; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", source], text=True).split()
    assert [name for name in imported if name.startswith(("envprobe.", "numpy"))] == []


def test_a_report_has_the_json_fields_and_survives_saving(tmp_path):
    report = envprobe.load(FIXTURES / "traces" / "format-1.envprobe")
    assert report.iterations[0].resets == report.to_dict()["iterations"][0]["resets"] == 1000
    assert set(report.to_dict()) <= set(dir(report))
    report.save(tmp_path / "copy.envprobe")
    assert envprobe.load(tmp_path / "copy.envprobe").to_dict() == report.to_dict()


@pytest.mark.parametrize("function", [envprobe.trace, envprobe.check], ids=["trace", "check"])
@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ({"target": object()}, "target must be a path or a name"),
        ({"config": {"a": 1}}, "config must be a path or a name"),
        ({"env_config": {"a": object()}}, "env_config must be plain data"),
        ({"set": {"a": object()}}, "a must be plain data"),
        ({"set": "seed"}, "'seed' is not KEY=VALUE"),
        ({"num_envs": 2.0}, "give a whole number"),
        ({"expect": [1]}, "must be a list of texts"),
    ],
)
def test_bad_arguments_raise_envprobe_error(function, arguments, says):
    with pytest.raises(envprobe.EnvprobeError, match=says):
        function(**{"target": "CartPole-v1", **arguments})


@pytest.mark.slow
@pytest.mark.parametrize("function", [envprobe.trace, envprobe.check], ids=["trace", "check"])
def test_the_keywords_reach_the_run(function):
    report = function(
        f"{FIXTURES / 'envs' / 'fixed.py'}:Fixed",
        set={"rollout_length": 12, "autoreset_mode": "same_step"},
        env_config={"length": 3},
        num_envs=2,
        iterations=2,
        confirm=False,
        expect="steps == 24",
    )
    assert [(each.steps, each.episodes) for each in report.iterations] == [(24, 8), (24, 8)]
    assert report.passed is True


def test_a_report_declares_the_type_of_each_field():
    assert envprobe.Report.__annotations__ == Summary.__annotations__


CELL = """import numpy as np
from fixed import Fixed

class Dial(Fixed):
    def reset(self, *, seed=None, options=None):
        super().reset()
        return np.float32([np.random.rand()]), {}
"""
IN_A_NOTEBOOK = f"""
    import envprobe
    from IPython.core.interactiveshell import InteractiveShell

    shell = InteractiveShell.instance()
    shell.run_cell({CELL!r}, store_history=True).raise_error()
    env = shell.ev("Dial()")
    for target in (shell.ev("Dial"), env, shell.ev("lambda: Dial()")):
        report = envprobe.check(target, strict=True)
        print(repr(report).splitlines()[0], report.findings[0].file, report.findings[0].line)
    print(hasattr(env, "elapsed"))
"""


@pytest.mark.slow
def test_check_takes_a_class_an_object_or_a_factory_from_a_notebook(project):
    lines = project.python(IN_A_NOTEBOOK).splitlines()
    assert lines == [*["Failed: seed-ignored. Cell In[1] 5"] * 3, "False"]


class Plain:
    def reset(self):
        self.time = 0
        return 0

    def step(self, action):
        self.time += 1
        return 0, 1.0, self.time == 4, {}


@pytest.mark.slow
def test_trace_takes_a_class_of_a_module_that_cannot_be_imported():
    class WithSpace(Plain):
        observation_space = action_space = gymnasium.spaces.Discrete(2)

    report = envprobe.trace(WithSpace, set={"rollout_length": 10}, confirm=False)
    assert (report.target, report.iterations[0].episode_lengths.max) == ("WithSpace", 4)


def test_an_env_that_cannot_be_sent_gets_a_remedy():
    env = Plain()
    env.lock = threading.Lock()
    with pytest.raises(envprobe.EnvprobeError, match="Give a function that makes the env"):
        envprobe.check(env)
