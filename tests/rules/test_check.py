"""`envprobe check` as CI uses it: verdicts, exit codes, limits and [tool.envprobe]."""

import re
import xml.etree.ElementTree as ElementTree
from pathlib import Path

import pytest
import yaml
from conftest import FIXTURES

import envprobe
from envprobe.config import project as projects

ROOT = FIXTURES.parent
CHANGED = """
    import time
    from fixed import Fixed as Base

    class Changed(Base):
        def step(self, action):
            {}
            return super().step(action)
"""


def faulty(project, name):
    return project.write("my_env.py", (FIXTURES / "faulty" / f"{name}.py").read_text())


def check(project, *arguments, code=0):
    result = project.run("check", "--format", "json", *arguments)
    assert result.code == code, result.err + result.out
    return result.json


def rules_of(report):
    return [finding["rule"] for finding in report["findings"]]


@pytest.mark.slow
def test_an_error_fails_and_a_saved_check_shows_the_same(project):
    report = check(project, faulty(project, "non_finite_value"), "--save", "a.envprobe", code=1)
    (finding,) = report["findings"]
    assert (finding["rule"], finding["fails"], report["passed"]) == (
        "non-finite-value",
        True,
        False,
    )
    assert (finding["file"], finding["instance"], finding["episode"]) == ("my_env.py", 0, 1)
    assert (
        "def step" in (project.folder / "my_env.py").read_text().splitlines()[finding["line"] - 1]
    )
    assert "obs[1] = nan" in finding["message"]
    assert project.run("report", "a.envprobe", "--format", "json").json == report


@pytest.mark.parametrize(
    ("options", "code", "shown"),
    [
        ([], 0, True),
        (["--strict"], 1, True),
        (["--strict", "--exit-zero"], 0, True),
        (["--strict", "--ignore", "old-gym-api,seed-ignored"], 0, False),
        (["--strict", "--select", "old-gym-api"], 0, False),
    ],
)
@pytest.mark.slow
def test_what_a_warning_does(project, options, code, shown):
    report = check(project, faulty(project, "seed_ignored"), *options, code=code)
    assert rules_of(report) == ["seed-ignored"] * shown
    assert report["passed"] is (code == 0)


@pytest.mark.slow
def test_an_env_that_ignores_its_seed_gets_the_same_report_each_time(project):
    first, second = (check(project, faulty(project, "seed_ignored")) for _ in range(2))
    assert first == second


@pytest.mark.slow
def test_the_probes_calls_are_not_counted(project):
    # The probes leave no file, except in Ray's temporary directory.
    tally_directory = project.home / "ray"
    tally_directory.mkdir()
    project.environment |= {"TMPDIR": str(project.home), "CALL_TALLY": str(tally_directory)}
    report = check(project, "fixed.py:Fixed", "--set", "rollout_length=12", "--expect", "steps==10")
    assert report["totals"] == {"resets": 3, "steps": 10, "episodes": 2}
    assert sum(path.stat().st_size for path in tally_directory.iterdir()) > 1000
    assert report["notes"] == ["Actions were random: no policy was given."]


@pytest.mark.slow
def test_a_failed_expectation_fails_even_with_exit_zero(project):
    report = check(project, "fixed.py:Fixed", "--exit-zero", "--expect", "resets == 1", code=1)
    assert report["findings"][0]["message"] == "Expected resets == 1, but iteration 1 has 166."


@pytest.mark.slow
def test_the_frame_stack_is_blamed_before_the_hidden_step(project):
    first, second, *_ = check(project, "stacked.py", code=1)["findings"]
    assert (first["rule"], first["severity"]) == ("observation-buffer-reused", "error")
    assert "supersuit" in first["message"]
    assert (second["rule"], second["severity"]) == ("step-inside-reset", "warning")


@pytest.mark.slow
def test_a_crash_in_the_env_is_a_finding(project):
    project.write("my_env.py", CHANGED.format("1 / (3 - self.elapsed)"))
    (finding,) = check(project, "my_env.py", code=1)["findings"]
    assert (finding["rule"], finding["line"], finding["step"]) == ("env-crashes", 7, 4)
    assert check(project, "my_env.py", "--exit-zero")["status"] == "crashed"


@pytest.mark.slow
def test_a_crash_outside_the_env_is_not(project):
    project.write("my_env.py", "raise RuntimeError('no licence')")
    report = check(project, "my_env.py", "--exit-zero", code=3)
    assert (report["findings"], report["passed"]) == ([], False)


@pytest.mark.slow
def test_a_missing_space_is_a_finding(project):
    project.write(
        "my_env.py",
        """
        from fixed import Fixed as Base

        class Spaceless(Base):
            def __init__(self):
                super().__init__()
                self.action_space = 2
        """,
    )
    assert rules_of(check(project, "my_env.py", code=1)) == ["invalid-space"]


@pytest.mark.slow
def test_a_hang_ends_at_the_limit_with_its_line(project):
    project.write("my_env.py", CHANGED.format("time.sleep(9999)"))
    report = check(project, "my_env.py", "--timeout", "8", code=1)
    assert [(f["rule"], f["file"], f["line"]) for f in report["findings"]] == [
        ("env-hangs", "my_env.py", 7)
    ]


@pytest.mark.slow
def test_a_slow_env_is_told_what_was_skipped(project):
    project.write("my_env.py", CHANGED.format("time.sleep(0.1)"))
    report = check(project, "my_env.py", "--timeout", "15", "--strict")
    reasons = {each["rule"]: each["reason"] for each in report["not_checked"]}
    assert "--timeout" in reasons["episode-never-ends"]
    assert 0 < report["totals"]["steps"] < 100


@pytest.mark.slow
def test_an_env_that_allows_one_copy_is_told_what_was_skipped(project):
    project.write(
        "my_env.py",
        """
        from fixed import Fixed as Base

        class Only(Base):
            taken = False

            def __init__(self):
                super().__init__()
                if Only.taken:
                    raise OSError("port in use")
                Only.taken = True
        """,
    )
    report = check(project, "my_env.py", "--strict", "--ignore", "identical-copies")
    reasons = {each["rule"]: each["reason"] for each in report["not_checked"]}
    assert reasons["seed-ignored"].endswith("the constructor raised OSError: port in use")
    assert "identical-copies" not in reasons
    verdict = project.run("check", "my_env.py").out.splitlines()[0]
    assert verdict.startswith("my_env.py: Passed. Not checked: env-crashes, ")


@pytest.mark.slow
def test_an_action_mask_is_obeyed(project):
    report = check(project, f"{Path(__file__).parent}/variants/correct.py:OkTour", "--strict")
    assert report["iterations"][0]["episode_lengths"]["max"] == 8


@pytest.mark.slow
def test_a_scripts_env_is_probed_and_its_own_loop_traced(project):
    faulty(project, "state_survives_reset")
    project.write(
        "train.py",
        """
        from my_env import Puck

        env = Puck()
        env.reset(seed=0)
        for _ in range(7):
            env.step([0.0])
        """,
    )
    report = check(project, "train.py")
    assert (report["totals"]["steps"], rules_of(report)) == (7, ["state-survives-reset"])


@pytest.mark.slow
def test_a_bare_check_runs_every_target_whatever_the_others_do(project):
    faulty(project, "old_gym_api")
    project.write("broken.py", "raise RuntimeError")
    project.write("sub/empty.txt", "")
    project.write(
        "pyproject.toml",
        """
        [tool.envprobe]
        targets = [
            "broken.py",
            "absent.py",
            {target = "my_env.py"},
            {target = "fixed.py:Fixed", env_config = {length = 1}, expect = ["resets == 500"]},
        ]
        """,
    )
    project.folder /= "sub"
    result = project.run("check", "--format", "junit")
    suites = list(ElementTree.fromstring(result.out))
    assert [(s.get("errors"), s.get("failures")) for s in suites] == [
        ("1", "0"),
        ("1", "0"),
        ("0", "1"),
        ("0", "0"),
    ]
    assert result.code == 2
    assert "There is no file ../absent.py" in result.err


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ("", "No target"),
        ("[tool.envprobe]\nstrikt = true", "Did you mean strict?"),
        ("[tool.envprobe]\ntargets = 'a.py'", "list the targets as"),
        ("[tool.envprobe]\ntargets = [{algo = 'ppo'}]", "names no target"),
        ("[tool.envprobe]\ntargets = [{target = 'a.py', seed = '1'}]", "must be a whole number"),
        ("[tool.envprobe]\nignore = ['seed-ignore']", "Did you mean seed-ignored?"),
        ("[tool.envprobe]\nexpect = [1]", "must be a list of texts"),
        ("[tool.envprobe]\nexpect = ['resets = 1']", "not a comparison"),
        ("[tool.envprobe", "line 1"),
    ],
)
def test_a_bad_table_gets_one_message(tmp_path, monkeypatch, table, words):
    (tmp_path / "pyproject.toml").write_text(table)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(envprobe.EnvprobeError, match=re.escape(words)):
        projects.entries_for([], projects.Entry())


def test_the_command_line_adds_to_the_table(tmp_path, monkeypatch):
    (tmp_path / "pyproject.toml").write_text(
        "[tool.envprobe]\nignore = ['seed-ignored']\nseed = 3\n[[tool.envprobe.targets]]\n"
        "target = 'a.py'\nalgo = 'ppo'\nset = {lr = 0.5, gamma = 0.9}\n"
    )
    monkeypatch.chdir(tmp_path)
    asked = projects.Entry(gate=projects.make_gate({"ignore": "OLD_GYM_API"}))
    asked.options.settings, asked.options.seed = ["lr=0.25"], 0
    listed, other = projects.entries_for(["./a.py", "b.py"], asked)
    assert (listed.options.algo, other.options.algo, other.options.seed) == ("ppo", None, 0)
    assert listed.options.settings == {"lr": 0.25, "gamma": 0.9}
    assert other.gate.ignore == ["seed-ignored", "old-gym-api"]


@pytest.mark.slow
def test_the_pre_commit_hook_passes_on_this_project(project):
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    program, *arguments = hook["entry"].split()
    project.folder = ROOT
    reports = project.run(*arguments, "--format", "json").json
    assert (program, hook["pass_filenames"]) == ("envprobe", False)
    assert [report["passed"] for report in reports] == [True] * 5


@pytest.mark.slow
def test_check_from_python():
    report = envprobe.check(FIXTURES / "faulty" / "both_done_flags.py", strict=True)
    assert (report.passed, report.findings[0].rule) == (False, "both-done-flags")
    with pytest.raises(envprobe.EnvprobeError, match="no rule"):
        envprobe.check("CartPole-v1", ignore="nonsense")


@pytest.mark.slow
@pytest.mark.parametrize("line", ["", "def helper(model): model.fit()"])
def test_an_env_that_ignores_its_seed_repeats_even_in_a_file_that_seems_to_train(project, line):
    source = f"""
        import gymnasium as gym, numpy as np
        {line}
        class Unseeded(gym.Env):
            observation_space = action_space = gym.spaces.Discrete(2)
            def reset(self, *, seed=None, options=None):
                return 0, {{}}
            def step(self, action):
                return 0, np.random.rand(), bool(np.random.rand() < 0.2), False, {{}}
    """
    arguments = (project.write("my_env.py", source), "--exit-zero", "--iterations", 5)
    first, second = (check(project, *arguments)["iterations"] for _ in range(2))
    assert [row["resets"] for row in first] == [row["resets"] for row in second]
