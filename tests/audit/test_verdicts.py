"""Each fault is named alone, and its nearest correct relatives raise no alarm."""

import contextlib
from pathlib import Path

import pytest

from envprobe.config.options import Options, make_job
from envprobe.launcher import auditing
from envprobe.launcher.launcher import Launcher
from envprobe.model.trace import Run
from envprobe.rules.catalog import AUDIT_RULES

pytestmark = pytest.mark.slow
SCRIPTS = Path(__file__).parents[2] / "fixtures" / "audit"
STALE, OVERWRITTEN, MISALIGNED, TRUNCATION, TERMINATION, LOST, SPANS = (
    rule.name for rule in AUDIT_RULES
)


@pytest.fixture(scope="module")
def launcher():
    """One for all scripts, so that torch is imported once."""
    pytest.importorskip("torch")
    with Launcher(["gymnasium", "torch._dynamo"]) as made:
        yield made


def audit(launcher, command):
    script, *arguments = command.split()
    job = make_job(Options(str(SCRIPTS / f"{script}.py"), arguments, audit=True))
    run, libraries = Run(), [] if script == "table" else ["torch"]
    auditing.audit(job, run, libraries, lambda _: contextlib.nullcontext(launcher))
    return run


def rules_with(verdict, run):
    return {each.rule: each.reason for each in run.audit if each.verdict == verdict}


@pytest.mark.parametrize(
    ("command", "unchecked"),
    [
        ("replay", []),
        ("replay curiosity", []),
        ("replay running_mean", []),
        ("replay own_reward", [MISALIGNED]),
        ("replay merged_flags clock", []),
        ("replay long_limit counts_steps", [TRUNCATION]),
        ("rollouts", []),
        ("rollouts workers", []),
        ("rollouts merged_flags from_last_state", []),
        ("table", [STALE]),
        ("table no_mask", [STALE]),
        ("table dict", [STALE]),
    ],
)
def test_a_correct_learner_passes(launcher, command, unchecked):
    run = audit(launcher, command)
    assert rules_with("failed", run) == {}
    assert list(rules_with("not_checked", run)) == unchecked, run.audit


@pytest.mark.parametrize(
    ("command", "failed"),
    [
        ("replay merged_flags", [TRUNCATION]),
        ("replay merged_flags own_reward", [TRUNCATION]),
        ("replay merged_flags curiosity", [TRUNCATION]),
        ("replay no_mask", [TERMINATION]),
        ("replay no_mask own_reward", [TERMINATION]),
        ("replay reset_as_next", [LOST]),
        ("replay reset_as_next no_mask", [TERMINATION, LOST]),
        ("replay stored_too_late", [OVERWRITTEN]),
        ("replay late_reward", [MISALIGNED]),
        ("replay reset_ignored", [STALE]),
        ("rollouts no_autoreset_mask", [SPANS]),
        ("rollouts no_autoreset_mask merged_flags", [TRUNCATION, SPANS]),
        ("rollouts early_reward", [MISALIGNED]),
        ("rollouts late_flags no_autoreset_mask", [MISALIGNED]),
        ("table merged_flags", [TRUNCATION]),
        ("table merged_flags dict", [TRUNCATION]),
        ("table merged_flags long_limit", [TRUNCATION]),
        ("table no_mask optimistic", [TERMINATION]),
        ("table reset_as_next", [LOST]),
    ],
)
def test_a_fault_is_named_alone(launcher, command, failed):
    run = audit(launcher, command)
    assert list(rules_with("failed", run)) == failed, run.audit
    assert [each.rule for each in run.evidence] == failed


def test_a_root_cause_leaves_the_later_rules_unchecked(launcher):
    reasons = rules_with("not_checked", audit(launcher, "replay reset_ignored"))
    assert list(reasons.values()) == [f"{STALE} has to be fixed first."] * 6


def test_reruns_that_differ_pass_nothing(launcher):
    reasons = rules_with("not_checked", audit(launcher, "replay system_random"))
    assert len(reasons) == 7
    assert "Two reruns" in reasons[TERMINATION]


def test_a_truncation_is_brought_about_and_the_report_says_so(launcher):
    run = audit(launcher, "replay merged_flags long_limit")
    assert list(rules_with("failed", run)) == [TRUNCATION]
    assert "lowered the time limit from 500" in run.notes[0]


def test_an_env_of_another_family_ends_the_rerun_with_that_reason(launcher, tmp_path):
    (tmp_path / "plain.py").write_text(
        "import torch\n"
        "class Game:\n"
        "    def reset(self): return 0.0, {}\n"
        "    def step(self, action): return 0.0, 1.0, False, False, {}\n"
        "game, value = Game(), torch.nn.Linear(1, 1)\n"
        "optimizer = torch.optim.SGD(value.parameters())\n"
        "game.reset()\n"
        "while True:\n"
        "    value(torch.tensor([game.step(0)[0]])).backward()\n"
        "    optimizer.step()\n"
    )
    reasons = rules_with("not_checked", audit(launcher, str(tmp_path / "plain")))
    assert len(reasons) == 7
    assert "needs a single-agent Gymnasium env" in reasons[TERMINATION]
