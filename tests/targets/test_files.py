"""A script sees what it sees under `python`. An env file also has the working folder."""

import sys

import pytest

pytestmark = pytest.mark.slow

PLAY = """
class Env:
    def reset(self):
        return 0
    def step(self, action):
        return 0, 1.0, True, {}

if __name__ == "__main__":
    env = Env()
    env.reset(), env.step(0)
"""
LOOK_AROUND = """
import sys
main = {name: value for name, value in globals().items() if name.startswith("__")}
main["__loader__"] = type(__loader__), vars(__loader__)
import atexit, signal, warnings
atexit.register(print, "second"), atexit.register(print, "first")
print(sorted(main.items()), sys.argv, sys.orig_argv[1:], sys.path, sys.flags, warnings.filters)
# SIGURG has the handler that closes the envs.
print([signal.getsignal(each) for each in signal.Signals if each < 32 and each.name != "SIGURG"])
"""
STANDARD_NAMES = ("json", "random", "queue", "token", "typing", "numbers", "dataclasses", "copy")
SHORT = ("--set=rollout_length=6", "--no-confirm")


def assert_same_as_python(project, script):
    alone = project.run(script, "--n", 3, command=[sys.executable])
    traced = project.show_output(script, "--format=json", "--", "--n", 3)
    assert (alone.code, traced.code) == (0, 0), alone.err + traced.err
    assert traced.err == alone.out
    assert traced.json["totals"]["steps"] == 1
    return alone.out


@pytest.mark.parametrize(
    ("script", "variables"),
    [("./src/train.py", {}), ("link.py", {}), ("src/train.py", {"PYTHONSAFEPATH": "1"})],
)
def test_a_script_starts_as_under_python(project, script, variables):
    project.write("src/__init__.py", "")
    project.write("src/train.py", LOOK_AROUND + PLAY)
    (project.folder / "link.py").symlink_to("src/train.py")
    project.environment |= variables
    assert_same_as_python(project, script)


def test_a_users_module_may_be_named_like_a_standard_one(project):
    for name in STANDARD_NAMES:
        project.write(f"src/{name}.py", "OWNER = 'user'")
    imports = f"for name in {STANDARD_NAMES}: print(getattr(__import__(name), 'OWNER', None))\n"
    script = project.write("src/train.py", f"{imports}{PLAY}{imports}")
    assert assert_same_as_python(project, script).count("user") >= 2 * 7


def test_so_it_may_in_a_worker_and_in_another_program(project):
    for name in ("src/json", "tools/token"):
        project.write(f"{name}.py", "OWNER = 'user'")
    project.write("tools/other.py", "import token; print(token.OWNER)")
    source = f"""{PLAY}
import json, multiprocessing, subprocess, sys
if __name__ == "__main__":
    worker = multiprocessing.get_context("spawn").Process(target=int)
    worker.start(), worker.join()
    subprocess.run([sys.executable, "tools/other.py"])
print(json.OWNER, flush=True)
"""
    assert assert_same_as_python(project, project.write("src/train.py", source)) == "user\n" * 3


@pytest.mark.parametrize("target", ["envs/signal.py", "envs/signal.py:Light"])
def test_envprobes_own_trainer_gets_the_standard_modules(project, target):
    project.write("envs/numbers.py", "LENGTH = 2")
    project.write("envs/random.py", "")
    source = """
        import numbers

        class Light:
            def __init__(self):
                self.observation_space = self.action_space = sys.modules["gymnasium"].spaces.Discrete(2)
            def reset(self):
                return 0
            def step(self, action):
                return 0, numbers.LENGTH, True, {}

        import sys
    """  # noqa: E501
    project.write("envs/signal.py", source)
    assert project.trace(target, *SHORT)["totals"]["steps"] == 3


@pytest.mark.parametrize("ending", ["", "print('loaded')", "if __name__ == '__main__': pass"])
def test_an_env_file_imports_from_the_working_folder_and_its_package(project, ending):
    project.write("envs/__init__.py", "")
    project.write("envs/size.py", "LENGTH = 2")
    source = f"""
        from fixed import Fixed
        from .size import LENGTH

        class Sized(Fixed):
            def __init__(self):
                super().__init__({{"length": LENGTH}})
        {ending}
    """
    report = project.trace(project.write("envs/sized.py", source), *SHORT)
    assert report["iterations"][0]["episode_lengths"]["max"] == 2


def test_a_script_does_not_import_from_the_working_folder(project):
    script = project.write("src/train.py", "import fixed\nfixed.Fixed().reset()")
    assert "No module named 'fixed'" in project.trace(script, code=3)["failure"]
