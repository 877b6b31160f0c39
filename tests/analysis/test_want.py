"""--want and the plans for reruns, on a run of the native trainer that is written down."""

from render.made_up import RESET, columns, episodes, run_of, trace_of

from envprobe.analysis import experiments, rerun_verdicts, want
from envprobe.analysis.analyser import analyse
from envprobe.model.trace import Counts, Rerun, Setting, Trainer
from envprobe.render.wording import suggestion as wording


def checked(rollout_length=60, length=5):
    values = {
        "num_envs": 1,
        "rollout_length": rollout_length,
        "episodes_per_iteration": None,
        "autoreset_mode": "same_step",
        "env_config.length": length,
    }
    settings = {key: Setting(value, source="--set") for key, value in values.items()}
    run = run_of(trainer=Trainer("native", None, settings, iteration_bound="rollout"))
    _, *calls = episodes(*[length] * (rollout_length // length))
    return analyse(trace_of(run, columns([RESET], iteration=0), columns([*calls, RESET]))).check


def test_the_smallest_change_is_found_with_its_side_effect():
    suggestion = wording.suggestion(want.solve(checked(), {"resets": 2}))
    assert (suggestion.found, suggestion.verified) == (True, False)
    assert suggestion.settings == {"rollout_length": 10}
    assert suggestion.side_effects == ["An iteration makes 10 steps instead of 60."]


def test_a_count_that_is_met_or_out_of_reach_is_said_to_be():
    assert want.solve(checked(), {"resets": 12}).result == "already_met"
    assert wording.suggestion(want.solve(checked(), {"steps": 0})).message == (
        "Nothing gives 0 steps per iteration: every iteration samples at least once. "
        "The nearest is 1 step."
    )


def test_a_rerun_verifies_only_if_every_iteration_has_the_count():
    rerun = Rerun({}, measured=[Counts(2, 10, 2), Counts(3, 10, 3)])
    assert not want.is_verified(rerun, {"resets": 2})
    assert want.is_verified(rerun, {"steps": 10})
    assert wording.on_rerun({"resets": 2}, rerun) == (
        "This should give 2 resets, but its rerun made 3 resets."
    )


def test_each_driver_and_the_length_get_an_experiment_that_a_rerun_decides():
    check = checked()
    driver, length = experiments.plan(check)
    assert driver.treatment.changes == {"rollout_length": 8}
    assert length.treatment.changes["env_config.length"] == length.treatment.expected_longest == 2
    assert rerun_verdicts.judge(length, check) == "inconclusive"
    rerun_verdicts.record(length.treatment, checked(length=2))
    assert rerun_verdicts.judge(length, check) == "confirmed"
    rerun_verdicts.record(length.treatment, check)
    assert rerun_verdicts.judge(length, check) == "refuted"
