"""The native trainer on envs that count their own calls."""

import dataclasses

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from envprobe import EnvprobeError

pytestmark = pytest.mark.slow


@settings(max_examples=25)
@given(
    mode=st.sampled_from(["next_step", "same_step", "disabled"]),
    vectorize=st.sampled_from(["sync", "async"]),
    envs=st.integers(1, 4),
    longest=st.integers(1, 9),
    size=st.integers(1, 40),
    key=st.sampled_from(["rollout_length", "episodes_per_iteration"]),
)
def test_counts_are_exact_and_the_law_agrees(bench, mode, vectorize, envs, longest, size, key):
    chosen = {
        "autoreset_mode": mode,
        "vectorize": vectorize,
        key: size,
        "env_config.length": longest,
    }
    report = bench.trace("varied.py:Varied", chosen, num_envs=envs, iterations=3)
    assert dataclasses.astuple(report.totals) == bench.tally()
    assert (report.setup.resets, report.setup.steps) == (envs, 0)
    assert all(row.predicted_steps == row.steps for row in report.iterations)
    assert report.explanation.drivers[0].key == key


@pytest.mark.parametrize(
    "name", ["Plain", "OldGym", "Parallel", "Turns", "wrapped", "stacked_parallel"]
)
def test_any_family_is_played(bench, name):
    report = bench.trace(f"families.py:{name}", {"rollout_length": 13}, num_envs=2)
    assert dataclasses.astuple(report.totals) == (6, 22, 4)
    assert dataclasses.astuple(report.totals) == bench.tally()


def test_a_time_limit_truncates_and_is_shown_to_set_the_length(project):
    report = project.trace("Pendulum-v1", "--set", "max_episode_steps=6", "--set=rollout_length=21")
    assert report["iterations"][0]["ended_by"] == {"terminated": 0, "truncated": 3, "both": 0}
    verdicts = {driver["key"]: driver["verdict"] for driver in report["explanation"]["drivers"]}
    assert verdicts == dict.fromkeys(
        ["rollout_length", "autoreset_mode", "max_episode_steps"], "confirmed"
    )


def test_a_policy_acts_and_is_updated(project):
    source = """
        class Lean:
            def __call__(self, observations):
                return [0] * len(observations)

            def update(self, batch):
                print("batch", batch["rewards"].shape, batch["actions"].max())
    """
    project.write("lean.py", source)
    result = project.run(
        *("trace", "CartPole-v1", "--num-envs", 2, "--iterations", 2, "--show-output"),
        *("--set", "policy=lean.py:Lean", "--set", "rollout_length=30"),
    )
    assert result.err.splitlines() == ["batch (30, 2) 0"] * 2
    assert "random" not in result.out


def test_many_copies_show_only_their_outliers(project):
    source = """
        from fixed import Fixed
        def make_env(info):
            return Fixed({"length": 1 if info.env_idx == 77 else info.num_envs // 16})
    """
    result = project.run(
        "trace", project.write("many.py", source), "--num-envs=128", "--set=rollout_length=45"
    )
    rows = [line for line in result.out.splitlines() if line.startswith("env ")]
    assert [row.split()[:3] for row in rows] == [["env", "77", "(outlier)"]]


def test_one_copy_alone_keeps_its_index(bench):
    report = bench.trace("uneven.py:by_index", {}, num_envs=128, env_idx=100)
    assert [instance.episode_lengths.max for instance in report.instances] == [102]


@pytest.mark.parametrize("vectorize", ["sync", "async"])
def test_copies_whose_spaces_differ_are_refused(bench, vectorize):
    with pytest.raises(EnvprobeError, match=r"Copy 2 .*Discrete\(3\).*Discrete\(2\)"):
        bench.trace("uneven.py:mismatched", {"vectorize": vectorize}, num_envs=4)


def test_want_prefers_a_change_that_holds_for_any_lengths(project):
    report = project.trace("CartPole-v1", "--want", "episodes=3", "--iterations", 3, "--no-confirm")
    assert report["suggestion"]["settings"] == {"episodes_per_iteration": 3}
    assert report["suggestion"]["verified"]


def test_what_a_vector_env_decides_for_itself_is_not_called_a_default(project):
    source = """
        import gymnasium as gym
        def make():
            return gym.make_vec("CartPole-v1", 16, "vector_entry_point", max_episode_steps=4)
    """
    report = project.trace(project.write("lanes.py", source) + ":make", "--set=rollout_length=50")
    assert [(d["key"], d["source"], d["verdict"]) for d in report["explanation"]["drivers"]] == [
        ("rollout_length", "--set", "confirmed"),
        ("num_envs", "the env's own", "not_run"),
        ("autoreset_mode", "the env's own", "not_run"),
    ]


def test_an_env_with_several_rewards_is_stepped_without_a_vector_env(project):
    source = """
        import gymnasium as gym, numpy as np
        from fixed import Fixed

        class Objectives(Fixed):
            reward_space = gym.spaces.Box(0, 1, (2,))
            def step(self, action):
                observation, _, *rest = super().step(action)
                return observation, np.ones(2, np.float32), *rest
    """
    script = project.write("objectives.py", source)
    report = project.trace(script, "--num-envs=2", "--set=rollout_length=12", "--no-confirm")
    assert report["totals"] == project.tally() == {"resets": 6, "steps": 20, "episodes": 4}
    assert report["findings"] == []
