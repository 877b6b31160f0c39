"""`--format repro` writes a short script that stands alone, and gives the same counts."""

import sys

import numpy as np
import pytest
from conftest import FIXTURES
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st
from render.made_up import HOSTILE

from envprobe import families
from envprobe.families.support import space_data
from envprobe.model.env_facts import SpaceData
from envprobe.model.errors import EnvprobeError
from envprobe.render.repro.spaces import space_source, value_source

SIMPLE_SPACES = st.sampled_from(
    [
        spaces.Box(-np.inf, np.inf, (3,)),
        spaces.Box(np.array([0.1, -4.8, 2], np.float32), np.array([0.3, np.inf, 3], np.float32)),
        spaces.Box(np.array([[1, 2], [3, 4]]), 9, (2, 2), np.int64),
        spaces.Box(np.finfo(np.float32).min, np.finfo(np.float32).max, (2,)),
        spaces.Box(0, 255, (84, 84, 3), np.uint8),
        spaces.Box(-3, -1, (), np.float64),
        spaces.Discrete(4),
        spaces.Discrete(3, start=5),
        spaces.MultiDiscrete([3]),
        spaces.MultiDiscrete([[2, 3], [4, 5]]),
        spaces.MultiDiscrete([2, 3], start=[-1, 1]),
        spaces.MultiBinary(5),
    ]
)
NAMES = st.sampled_from(["image", "it's", '"); raise SystemExit("', "a\nb", HOSTILE])
SPACES = st.recursive(
    SIMPLE_SPACES,
    lambda parts: (
        st.lists(parts, min_size=1, max_size=3).map(spaces.Tuple)
        | st.dictionaries(NAMES, parts, min_size=1, max_size=3).map(spaces.Dict)
    ),
    max_leaves=5,
)


@settings(max_examples=60)
@given(SPACES)
def test_a_space_is_written_as_it_was_with_a_value_in_it(space):
    env = type("Env", (), {"observation_space": space, "action_space": space})()
    (data,) = space_data.of(env, families.PLAIN).observation
    sources, names = (space_source(data), value_source(data)), {"np": np, "spaces": spaces}
    assert all(each.isascii() and each.isprintable() for each in sources)
    written, value = (eval(each, names) for each in sources)
    assert written == space and value in space


@pytest.mark.parametrize("space", [SpaceData("Box", [1], "load('x')", [0], [1]), SpaceData("evil")])
def test_no_name_from_a_strangers_trace_becomes_code(space):
    with pytest.raises(EnvprobeError):
        space_source(space)


def written(project, *arguments):
    result = project.run("trace", *arguments, "--no-confirm", "--format", "repro")
    assert result.code == 0, result.err
    assert "# This script was tried, and gave the same counts." in result.out
    assert len(result.out.splitlines()) < 50 and "envprobe" not in result.out
    return result.out


@pytest.mark.slow
@pytest.mark.parametrize(
    "arguments",
    [
        "CartPole-v1 --num-envs 3 --iterations 2 --set autoreset_mode=disabled",
        "walk.py:Walk --num-envs 2 --set episodes_per_iteration=9",
        "teams.py:Relay --num-envs 2 --set rollout_length=50",
    ],
)
def test_the_native_trainers_script_runs_alone(project, arguments):
    script = written(project, *arguments.split())
    report = project.trace(*arguments.split(), "--no-confirm")
    alone = project.run(project.write("repro.py", script), command=[sys.executable, "-I"])
    assert alone.out.splitlines() == [
        f"episodes: {each['episodes']}" for each in report["iterations"]
    ]


@pytest.mark.slow
def test_an_sb3_script_holds_nothing_of_the_users(project):
    project.write(
        "train.py",
        """
        from stable_baselines3 import DQN
        from stable_baselines3.common.env_util import make_vec_env
        from walk import Walk
        envs = make_vec_env(Walk, n_envs=2, env_kwargs={"is_random": "hunter22"})
        DQN("MlpPolicy", envs, train_freq=30, buffer_size=500, device="cpu").learn(1000)
        """,
    )
    script = written(project, "train.py", "--iterations", "2")
    assert "train_freq=30" in script and "n_envs=2" in script
    assert not any(word in script.lower() for word in ("walk", "hunter22", "train.py"))


@pytest.mark.slow
def test_an_rllib_script_for_several_agents(project):
    settings = ["num_env_runners=0", "train_batch_size_per_learner=128"]
    options = [word for each in settings for word in ("--set", each)]
    script = written(project, "teams.py:Relay", "--algo", "ppo", "--no-learn", *options)
    assert "MultiAgentEnv" in script and "first" not in script.replace('"first"', "")


@pytest.mark.slow
def test_it_is_untried_elsewhere_and_refused_where_it_cannot_be_written(project):
    project.trace("fixed.py:Fixed", "--no-confirm", "--save", "saved")
    assert "has not been tried" in project.run("report", "saved", "--format", "repro").out

    old = FIXTURES / "traces/format-1.envprobe"
    assert "earlier release" in project.refusal("report", old, "--format", "repro")
    project.write("loop.py", "from walk import Walk, play\nlist(play(Walk()))")
    refusal = project.refusal("trace", "loop.py", "--format", "repro", "--save", "kept")
    assert "RLlib, SB3 and the native trainer" in refusal and (project.folder / "kept").exists()
