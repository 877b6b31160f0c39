import json

import pytest

from envprobe.cli.exit_codes import ExitCode, worst

TEN_STEPS = ("fixed.py:Fixed", "--set=rollout_length=10", "--no-confirm")


def test_the_worst_code_of_several_targets_wins():
    best_first = [ExitCode(code) for code in (0, 1, 3, 2, 130)]
    for count, code in enumerate(best_first, 1):
        assert worst(best_first[:count]) == worst(reversed(best_first[:count])) == code


def test_diff_passes_on_equal_traces(envprobe):
    assert envprobe("diff", "dqn.envprobe", "dqn.envprobe", "--exit-code").code == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "code"),
    [
        (["--expect", "episodes == 1"], 0),
        (["--expect", "episodes == 2"], 1),
        (["--predict", "--want", "steps=20"], 0),
        (["--num-envs=2", "--predict", "--want", "steps=7,resets=500"], 1),
        (["--max-steps=3"], 3),
    ],
)
def test_trace(envprobe, options, code):
    result = envprobe("trace", *TEN_STEPS, "--format=json", *options)
    assert result.code == code, result.out + result.err
    assert json.loads(result.out)["schema_version"] == 1


@pytest.mark.slow
def test_a_script_gets_all_that_follows_the_first_double_dash(envprobe, tmp_path):
    (tmp_path / "train.py").write_text("import sys\nraise OSError(sys.argv[1:])")
    result = envprobe("trace", "train.py", "--format=json", "--", "--seed", "--", "x")
    assert result.code == 3
    assert "OSError: ['--seed', '--', 'x']" in json.loads(result.out)["traceback"]


@pytest.mark.slow
def test_check_goes_on_after_a_target_that_cannot_start(envprobe):
    result = envprobe("check", "missing.py", "fixed.py:Fixed", "--format=json")
    assert result.code == 2
    assert [each["passed"] for each in json.loads(result.out)] == [False, True]
    assert "There is no file missing.py" in result.err
