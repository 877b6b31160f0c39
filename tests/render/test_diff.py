import copy
import functools
import json

import pytest
from render.made_up import FIXTURES, HOSTILE, columns, episodes, finding, trace_of, validate

import envprobe
from envprobe.model.trace import Setting, Trace
from envprobe.render import diff as view
from envprobe.report import Report, diff_of


@functools.cache
def native(length=5, **settings):
    settings = {"rollout_length": 60, **settings}
    target = f"{FIXTURES / 'envs' / 'fixed.py'}:Fixed"
    return envprobe.trace(target, set=settings, env_config={"length": length}, confirm=False)


@pytest.fixture(scope="module")
def dqn():
    return envprobe.load(FIXTURES / "traces" / "format-1.envprobe")


def altered(report, lengths=None, versions=(), **settings):
    """The same run with other settings, and other episodes if those are given."""
    run = copy.deepcopy(report._trace.run)
    run.versions.update(versions)
    for key, value in settings.items():
        run.trainer.settings.setdefault(key, Setting(None, None, "script")).value = value
    events = trace_of(run, columns(episodes(*lengths))).events if lengths else report._trace.events
    return Report(Trace(run, events))


def diff(old, new):
    found = diff_of(old, new)
    validate(json.loads(view.render("json", found)), "Diff")
    return found


def causes(found):
    inside = [each for each in found.counts if each.part == "iteration"]
    return {each.count: (each.keys, each.by_lengths) for each in inside}


def test_a_run_does_not_differ_from_itself(dqn):
    found = diff(dqn, dqn)
    assert not found.differs
    assert view.render("text", found) == "No count or finding changed.\n"


@pytest.mark.slow
def test_of_several_changed_settings_only_those_in_the_law_are_blamed():
    found = diff(native(), native(rollout_length=120, num_envs=2, seed=3))
    assert [each.key for each in found.settings if not each.effect] == ["seed"]
    assert causes(found)["steps"] == (["num_envs", "rollout_length"], False)
    # What the law says of one change alone is what a run with only that change measures.
    alone = native(num_envs=2).iterations[0].steps
    assert f"only this changed, the law gives {alone} steps" in found.settings[0].effect


@pytest.mark.slow
def test_episode_lengths_are_named_and_the_envs_key_is_not_blamed():
    found = diff(native(), native(length=2))
    assert causes(found)["resets"] == ([], True)
    assert "the episode lengths (5 to 2)" in found.answer
    assert "cannot tell whether env_config.length" in found.remarks[0]


@pytest.mark.slow
def test_a_setting_and_the_lengths_can_both_account_for_a_count():
    found = diff(native(), native(length=2, rollout_length=120))
    assert causes(found)["resets"] == (["rollout_length"], True)


def test_a_key_that_the_law_reads_is_not_blamed_where_it_changes_nothing(dqn):
    changes = {"min_sample_timesteps_per_iteration": 10, "train_batch_size_per_learner": 7}
    found = diff(dqn, altered(dqn, [1] * 10, **changes))
    assert causes(found)["steps"] == (["min_sample_timesteps_per_iteration"], False)
    assert found.answer.startswith(
        "In iteration 1, resets went from 1000 to 10 and steps from 1000 to 10. "
        "min_sample_timesteps_per_iteration (1000 to 10) accounts for it."
    )
    effects = {each.key: each.effect for each in found.settings}
    assert effects["min_sample_timesteps_per_iteration"].startswith("the default differs")


def test_no_key_is_blamed_where_the_law_fails(dqn):
    found = diff(dqn, altered(dqn, [1] * 11, min_sample_timesteps_per_iteration=10))
    assert causes(found)["steps"] == ([], False)
    assert "no setting is blamed" in " ".join(found.remarks)


def test_a_version_that_is_the_only_difference_is_named(dqn):
    found = diff(dqn, altered(dqn, [1] * 1001, versions={"ray": "3.0"}))
    assert "differ only in ray (2.61.0 to 3.0)" in found.answer


@pytest.mark.slow
def test_another_trainer_gets_each_laws_reason(dqn):
    found = diff(dqn, native(length=1))
    assert "The trainer changed, from RLlib DQN to the native trainer." in found.answer
    assert not any(each.keys for each in found.counts)
    assert [each.rpartition("(")[2] for each in found.remarks] == [
        "min_sample_timesteps_per_iteration).",
        "rollout_length).",
    ]


def test_a_finding_that_only_moved_is_the_same_finding(dqn):
    old, new = altered(dqn), altered(dqn)
    key = "unknown-config-key"
    old._summary.findings = [finding(message="At 1."), finding("warning", key, "No a.")]
    new._summary.findings = [finding(message="At 2!", line=9), finding("warning", key, "No b.")]
    found = diff(old, new)
    assert [each.message for each in (*found.gone_findings, *found.new_findings)] == [
        "No a.",
        "No b.",
    ]
    assert found.differs and not found.counts


def test_hostile_settings_stay_text(dqn):
    found = diff(dqn, altered(dqn, **{HOSTILE: HOSTILE}))
    assert not found.differs
    for format in view.FORMATS:
        shown = view.render(format, found)
        assert "octocat" in shown and "\x1b" not in shown and "##[" not in shown


@pytest.mark.slow
def test_the_command(project):
    native().save(project.folder / "a.envprobe")
    native(num_envs=2).save(project.folder / "b.envprobe")
    plain = project.run("diff", "a.envprobe", "b.envprobe")
    assert plain.code == 0 and "num_envs: 1 -> 2" in plain.out
    assert project.run("diff", "a.envprobe", "a.envprobe", "--exit-code").code == 0
    assert project.run("diff", "a.envprobe", "b.envprobe", "--exit-code", "-o", "d.md").code == 1
    assert "| `num_envs` |" in (project.folder / "d.md").read_text()
    assert "no html format" in project.refusal("diff", "a.envprobe", "b.envprobe", "-o", "d.html")
    assert "not an envprobe trace" in project.refusal("diff", "a.envprobe", "fixed.py")


def test_masked_settings_are_not_said_to_be_equal(dqn):
    old = altered(dqn, **{"env_config.task": "open the door"})
    new = altered(dqn, lengths=[2] * 500, **{"env_config.task": "close the door"})
    found = diff(old, new)
    assert "No unmasked setting changed" in found.answer
    assert "Masked, and so not compared: env_config.task." in found.remarks
