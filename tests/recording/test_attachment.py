"""Unedited scripts: every call counts once, wherever it runs, and nothing changes."""

import pytest

from envprobe.model import flags
from envprobe.storage import tracefile

pytestmark = pytest.mark.slow


def totals(report):
    return tuple(report["totals"].values())


def events(project, source):
    project.trace(project.write("train.py", source), "--save", "t.envprobe")
    trace = tracefile.load(str(project.folder / "t.envprobe"))
    names = ("instance", "flags", "detail", "reward", "seed")
    rows = [row for chunk in trace.events for row in zip(*(chunk[n] for n in names), strict=True)]
    return trace.run, [dict(zip(names, row, strict=True)) for row in rows]


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_subprocess_vector_envs_are_reached(project, method):
    source = f"""
        import gymnasium as gym
        from fixed import Fixed

        class Local(Fixed):
            def step(self, action):
                return super().step(action)

        if __name__ == "__main__":
            makers = [lambda n=n: Local({{"length": n}}) for n in (2, 3, 5)]
            envs = gym.vector.AsyncVectorEnv(makers, context="{method}")
            envs.reset(seed=0)
            for _ in range(60):
                envs.step([0, 0, 0])
            envs.close()
    """
    report = project.trace(project.write("train.py", source))
    assert report["totals"] == project.tally()
    assert [instance["episodes"] for instance in report["instances"]] == [20, 15, 10]
    assert report["setup"]["resets"] == 3


def test_the_outermost_layer_is_what_counts(project):
    source = """
        import gymnasium as gym
        from fixed import Fixed

        class Skip(gym.Wrapper):
            def step(self, action):
                self.env.step(action)
                return self.env.step(action)

        env = gym.wrappers.OrderEnforcing(gym.wrappers.TimeLimit(Skip(Fixed({"length": 99})), 4))
        for _ in range(3000):
            env.reset()
            while not env.step(action=0)[3]:
                pass
    """
    report = project.trace(project.write("train.py", source))
    assert totals(report) == (3000, 12000, 3000)
    assert report["iterations"][0]["ended_by"]["truncated"] == 3000


def test_events_keep_seeds_rewards_and_what_they_were_nested_in(project):
    run, found = events(
        project,
        """
        from fixed import Fixed

        class Primed(Fixed):
            def __init__(self):
                super().__init__()
                Fixed.reset(self)

            def reset(self, seed=None, options=None):
                super().reset(seed=seed)
                return self.step(0)[0], {}

        env = Primed()
        env.reset(2**40)
        env.step(0)
        """,
    )
    assert [event["flags"] for event in found] == [
        flags.RESET | flags.NESTED,
        flags.STEP | flags.NESTED,
        flags.RESET | flags.SEEDED,
        flags.STEP,
    ]
    origins = [run.origins[event["detail"]] for event in found[:3]]
    assert [(origin.kind, origin.line) for origin in origins] == [
        ("constructor", 7),
        ("reset", 11),
        ("user", 14),
    ]
    assert (found[2]["seed"], found[3]["reward"]) == (2**40, 1.0)


def test_plain_classes_are_envs_only_if_they_act_like_one(project):
    source = """
        from fixed import Fixed

        class Skipper:
            def __init__(self):
                self.inner = Fixed({"length": 6})
            def reset(self):
                return self.inner.reset()[0]
            def step(self, move):
                self.inner.step(move)
                observation, reward, done, *_ = self.inner.step(move)
                return observation, reward, done

        class Agent:
            def __init__(self, env):
                self.env = env
            def reset(self):
                self.env.reset()
            def step(self):
                return self.env.step(0)[2]

        agent = Agent(Skipper())
        for _ in range(4):
            agent.reset()
            while not agent.step():
                pass
    """
    report = project.trace(project.write("train.py", source))
    assert totals(report) == (4, 12, 4)
    assert len(report["instances"]) == 1


def test_a_step_assigned_to_the_object_is_seen(project):
    source = """
        import copy
        from fixed import Fixed

        class Switch(Fixed):
            def __init__(self):
                super().__init__()
                self.step = self.quick

            def quick(self, action):
                return None, 0.0, True, False, {}

        env = Switch()
        env.reset(), env.step(0)
        twin = copy.deepcopy(env)
        twin.reset(), twin.step(0)
    """
    report = project.trace(project.write("train.py", source))
    assert [(each["resets"], each["steps"]) for each in report["instances"]] == [(1, 1), (1, 1)]


def test_a_batched_env_has_an_instance_for_each_lane(project):
    source = """
        import gymnasium as gym
        envs = gym.make_vec("CartPole-v1", 8, "vector_entry_point", max_episode_steps=4)
        envs = gym.wrappers.vector.RecordEpisodeStatistics(envs)
        envs.reset(seed=0)
        for _ in range(1000):
            envs.step(envs.action_space.sample())
    """
    report = project.trace(project.write("train.py", source))
    assert totals(report) == (8 * 201, 8 * 800, 8 * 200)
    assert any("1600 resets inside a batched env were inferred" in n for n in report["notes"])


def test_turns_that_only_retire_an_agent_start_no_episode(project):
    source = """
        from families import Turns
        env = Turns()
        for _ in range(3):
            env.reset()
            for agent in env.agent_iter():
                env.step(None if env.terminations[agent] else 0)
    """
    report = project.trace(project.write("train.py", source))
    assert report["totals"] == project.tally()
    assert report["iterations"][0]["episode_lengths"]["max"] == 5


def test_recording_changes_nothing_that_a_script_can_see(project):
    source = """
        import inspect, pickle, sys
        import cloudpickle, gymnasium as gym

        class Mine(gym.Env):
            def reset(self, *, seed=None, options=None):
                super().reset(seed=seed)
                return 0, {}
            def step(self, move=1):
                self.last = (self.np_random.random(), 0.0, False, False, {})
                return self.last

        class Meta(type):
            def __new__(cls, *args):
                print(sys._getframe(1).f_code.co_name)
                return super().__new__(cls, *args)

        def scope():
            class Framed(metaclass=Meta): ...

        scope()
        env = Mine()
        env.reset(seed=1)
        print(all(env.step(move=0) is env.last for _ in range(3000)), env.step(), sorted(vars(env)))
        print(inspect.signature(Mine), inspect.getfullargspec(Mine.step))
        print(inspect.getsource(Mine.step), b"envprobe" in cloudpickle.dumps(env))
        print(__name__, sys.argv, sys.path[0], pickle.dumps(env))
    """
    alone = project.python(source)
    traced = project.show_output("plain.py")
    assert traced.err == alone


def test_another_sitecustomize_still_runs(project):
    project.write("extra/sitecustomize.py", "import builtins; builtins.customized = 3")
    project.environment["PYTHONPATH"] = str(project.folder / "extra")
    source = """
        from fixed import Fixed
        env = Fixed()
        env.reset()
        for _ in range(customized):
            env.step(0)
    """
    assert totals(project.trace(project.write("train.py", source))) == (1, 3, 0)
