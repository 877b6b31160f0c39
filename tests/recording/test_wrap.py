"""envprobe.wrap: exact under any wrappers and vector envs, and apart for each env."""

import json
import textwrap

import pytest

pytestmark = pytest.mark.slow

SINGLE = """
    for _ in range(3):
        env.reset()
        for _ in range(5):
            env.step({action})
"""
VECTOR = """
    env.reset()
    for _ in range({steps}):
        env.step(np.zeros(env.num_envs, int))
"""
GYM, SB3 = "gym.vector", "stable_baselines3.common.vec_env"
SAME_STEP = "autoreset_mode='SameStep'"
AGENTS = "dict.fromkeys(env.agents, 0)"
# How to make it, how to play it, and how many instances it has. Each makes 3 episodes of 5 steps.
FAMILIES = {
    "gymnasium": ("Fixed()", SINGLE.format(action=0), 1),
    "wrappers": ("wrapped()", SINGLE.format(action=0), 1),
    "transparent": ("gym.wrappers.OrderEnforcing(Fixed())", SINGLE.format(action=0), 1),
    "twice": ("gym.Wrapper(envprobe.wrap(envprobe.wrap(Fixed())))", SINGLE.format(action=0), 1),
    "plain": ("Plain()", SINGLE.format(action=0), 1),
    "old gym": ("OldGym()", SINGLE.format(action=0), 1),
    "parallel": ("Parallel()", SINGLE.format(action=AGENTS), 1),
    "supersuit": ("stacked_parallel()", SINGLE.format(action=AGENTS), 1),
    "aec": ("Turns()", SINGLE.format(action=0), 1),
    "multi-agent": ("__import__('leavers').Leavers()", SINGLE.format(action=AGENTS), 1),
    "sync": (f"{GYM}.SyncVectorEnv([Fixed] * 2)", VECTOR.format(steps=17), 2),
    "async": (f"{GYM}.AsyncVectorEnv([Fixed] * 2, {SAME_STEP})", VECTOR.format(steps=15), 2),
    "async in halves": (
        f"{GYM}.AsyncVectorEnv([Fixed] * 2)",
        "env.reset()\nfor _ in range(17): env.step_async([0, 0]), env.step_wait()",
        2,
    ),
    "async of wrapped": (
        f"{GYM}.AsyncVectorEnv([lambda: envprobe.wrap(Fixed())] * 2)",
        VECTOR.format(steps=17),
        2,
    ),
    "vector_env": ("envprobe.vector_env(Fixed)", VECTOR.format(steps=17), 2),
    "sb3": (
        f"__import__('{SB3}', fromlist=['_']).DummyVecEnv([Fixed] * 2)",
        VECTOR.format(steps=15),
        2,
    ),
}


@pytest.mark.parametrize("family", FAMILIES)
def test_wrap_counts_exactly_and_keeps_the_family(project, family):
    make, play, instances = FAMILIES[family]
    source = (
        "import envprobe, numpy as np, gymnasium as gym\nfrom families import *\n"
        f"other = envprobe.wrap(gym.make('CartPole-v1')); other.reset(); other.step(0)\n"
        f"bare = {make}\nenv = envprobe.wrap(bare)\nassert env is bare\n"
        f"{textwrap.dedent(play)}\nprint(env.report().render('json'))"
    )
    report = json.loads(project.python(source))
    assert report["totals"] == project.tally()
    assert report["setup"]["resets"] == instances
    assert [(i["steps"], i["episodes"]) for i in report["instances"]] == [(15, 3)] * instances
    assert report["iterations"][0]["episode_lengths"] == {"min": 5, "mean": 5.0, "max": 5}


def test_reports_are_apart_and_follow_the_marks(project):
    source = """
        import copy
        import envprobe
        from fixed import Fixed

        envprobe.mark_iteration()
        env, other, unwrapped = envprobe.wrap(Fixed()), envprobe.wrap(Fixed()), Fixed()
        twin = copy.deepcopy(env)
        for each in (env, other, unwrapped, twin):
            each.reset()
        for steps in (2, 3000, 4):
            for _ in range(steps):
                env.step(0), unwrapped.step(0)
            envprobe.mark_iteration()
        twin.step(0)
        print([row.steps for row in env.report().iterations][:3])
        print(other.report().totals.steps, twin.report().totals.steps)
    """
    scratch = project.folder / "scratch"
    scratch.mkdir()
    project.environment["TMPDIR"] = str(scratch)
    assert project.python(source) == "[2, 3000, 4]\n0 1\n"
    assert not list(scratch.iterdir())


def test_optimizer_steps_bound_a_wrapped_loop(project):
    source = """
        import envprobe, torch
        from fixed import Fixed

        env = envprobe.wrap(Fixed())
        optimizer = torch.optim.SGD([torch.zeros(1, requires_grad=True)], 0.1)
        env.reset()
        for steps in (2, 3):
            [env.step(0) for _ in range(steps)]
            optimizer.step(), optimizer.step()
        print([row.steps for row in env.report().iterations], env.report().iteration_bound)
    """
    assert project.python(source) == "[2, 3] optimizer\n"


def test_wrap_inside_a_traced_script_counts_once(project):
    source = """
        import envprobe
        from fixed import Fixed
        env = envprobe.wrap(Fixed())
        env.reset(), env.step(0)
        assert env.report().totals.steps == 1
    """
    assert project.trace(project.write("train.py", source))["totals"] == project.tally()


def test_vector_env_gives_each_copy_its_index(project):
    source = """
        import envprobe, uneven
        envs = envprobe.vector_env(uneven.by_index, num_envs=128)
        envs.reset()
        for _ in range(130):
            envs.step(envs.action_space.sample())
        print([each.episode_lengths.max for each in envs.report().instances] == [*range(2, 130)])
        for call, *arguments in ((envprobe.vector_env, uneven.mismatched, 4), (envprobe.wrap, 3)):
            try:
                call(*arguments)
            except envprobe.EnvprobeError as error:
                print(error)
    """
    indexed, mismatch, not_env = project.python(source).splitlines()
    assert indexed == "True"
    assert "Copy 2 of mismatched has the action_space Discrete(3)" in mismatch
    assert "reset and step" in not_env


def test_envs_that_are_wrapped_in_turn_each_have_their_own_iterations(project):
    source = """
        import envprobe
        from fixed import Fixed

        envs = []
        for steps in ([2, 3], [4], [1, 1]):
            envs.append(env := envprobe.wrap(Fixed()))
            env.reset()
            for count in steps:
                [env.step(0) for _ in range(count)]
                envprobe.mark_iteration()
        print([[row.steps for row in env.report().iterations] for env in envs])
    """
    assert project.python(source) == "[[2, 3], [4], [1, 1]]\n"


def test_an_unwrapped_env_of_the_same_class_is_left_alone(project):
    source = """
        import cloudpickle, envprobe, gymnasium as gym

        class Maze(gym.Env):
            def reset(self, *, seed=None, options=None):
                return 0, {}
            def step(self, action):
                return 1, 1.0, False, False, {}

        before = cloudpickle.dumps(Maze())
        env, other = envprobe.wrap(Maze()), Maze()
        for _ in range(700):
            env.step(0), other.step(0)
        print(cloudpickle.dumps(other) == before, env.report().totals.steps)
    """
    assert project.python(source) == "True 700\n"


def test_wrap_counts_the_resets_of_an_autoreset_wrapper(project):
    source = """
        import envprobe, gymnasium as gym
        from fixed import Fixed

        Autoreset = getattr(gym.wrappers, "Autoreset", None) or gym.wrappers.AutoResetWrapper
        env = envprobe.wrap(Autoreset(gym.wrappers.OrderEnforcing(Fixed())))
        env.reset()
        for _ in range(900):
            env.step(0)
        print(env.report().render("json"))
    """
    assert json.loads(project.python(source))["totals"] == project.tally()
