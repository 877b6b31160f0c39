"""A trainer's own counts are compared with the recorded ones. An unexplained gap blames nobody."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from render.made_up import RESET, STEP, columns, episodes, run_of, trace_of

from envprobe.model.trace import IterationRecord, Trainer
from envprobe.report import Report


def create_report(event_flags, reported, framework="newer", **fields):
    run = run_of(trainer=Trainer(framework, iteration_bound="collect"), blind_spots=[], **fields)
    run.iterations = [IterationRecord(1.0, reported)]
    return Report(trace_of(run, columns(event_flags)))


@settings(max_examples=25)
@given(
    lengths=st.lists(st.integers(2, 9), min_size=2, max_size=5),
    step_gap=st.integers(-2, 2),
    episode_gap=st.integers(-1, 1),
)
def test_there_is_a_blind_spot_exactly_when_a_count_differs(lengths, step_gap, episode_gap):
    reported = {"steps": sum(lengths) + step_gap, "episodes": len(lengths) + episode_gap}
    report = create_report(episodes(*lengths), reported)
    assert len(report.blind_spots) == bool(step_gap or episode_gap)
    assert report.totals.steps == sum(lengths)
    assert "steps-not-reported" not in [finding.rule for finding in report.findings]


@pytest.mark.parametrize(("episode_count", "is_blamed"), [(0, True), (5, False)])
def test_episode_ends_that_only_the_trainer_saw_blame_nobody(episode_count, is_blamed):
    report = create_report([RESET, *[STEP] * 7] * 6, {"steps": 42, "episodes": episode_count})
    assert ("episode-abandoned" in [finding.rule for finding in report.findings]) == is_blamed
    expected = "it counts 5 episodes where envprobe recorded 0, and no cause was found"
    assert [spot.reason for spot in report.blind_spots] == ([] if is_blamed else [expected])


def test_steps_that_the_trainer_did_not_count_blame_nobody():
    report = create_report([RESET, *[STEP] * 7] * 6, {"steps": 21, "episodes": 0})
    assert report.blind_spots
    assert "episode-abandoned" not in [finding.rule for finding in report.findings]


@pytest.mark.slow
def test_steps_that_sb3_counts_and_envprobe_cannot_see_are_a_blind_spot(project):
    pytest.importorskip("stable_baselines3")
    source = """
        from fixed import Fixed
        from stable_baselines3 import A2C
        from stable_baselines3.common.vec_env import DummyVecEnv

        class Replayed(DummyVecEnv):
            results = None

            def step_wait(self):  # only the first step reaches the env
                self.results = self.results or super().step_wait()
                return self.results

        A2C("MlpPolicy", Replayed([Fixed]), n_steps=5).learn(5)
    """
    report = project.trace(project.write("train.py", source))
    assert report["totals"]["steps"] == project.tally()["steps"] == 1
    assert [spot["reason"] for spot in report["blind_spots"]] == [
        "it counts 5 steps where envprobe recorded 1, and no cause was found"
    ]
