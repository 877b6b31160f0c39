"""A count is exact, or the report says what it could not see."""

import pytest

pytestmark = pytest.mark.slow


def trace(project, source, code=0):
    return project.trace(project.write("train.py", source), code=code)


def reasons(report):
    return {each["object"]: each["reason"] for each in report["blind_spots"]}


def test_a_step_that_cannot_be_watched_is_named(project):
    source = """
        from fixed import Fixed

        class Later(Fixed):
            def step(self, action):
                yield None, 0.0, True, False, {}

        class Static(Fixed):
            step = staticmethod(lambda action: (None, 0.0, True, False, {}))

        later, static = Later(), Static()
        later.reset(), next(later.step(0)), static.reset(), static.step(0)
    """
    assert reasons(trace(project, source)) == {
        "Later": "its step is a generator, whose calls cannot be seen",
        "Static": "its step is a staticmethod, whose calls cannot be seen",
    }


def test_an_env_inside_torch_compile_runs_unchanged_and_is_named(project):
    pytest.importorskip("torch")
    source = """
        import gymnasium as gym, torch

        class Drift(gym.Env):
            def reset(self, *, seed=None, options=None):
                return torch.zeros(1), {}
            def step(self, action):
                return action + 1, 0.0, False, False, {}

        env = Drift()
        env.reset()
        step = torch.compile(env.step, backend="eager", fullgraph=True)
        assert step(torch.ones(1))[0] == 2
    """
    assert reasons(trace(project, source)) == {
        "Drift": "its step ran inside torch.compile, where calls cannot be seen"
    }


SLOTTED = """
    import copy
    from fixed import Fixed, tally

    class Board:
        __slots__ = ("moves",)
        def __init__(self):
            self.moves = 0
        def reset(self):
            self.__init__()
            tally(b"r")
            return 0, {}
        def step(self, move):
            self.moves += 1
            tally(b"d" if self.moves == 3 else b"s")
            return self.moves, 0.0, self.moves == 3, False, {}
"""


def test_envs_with_slots_are_told_apart_though_they_share_an_id(project):
    source = f"""{SLOTTED}
    for _ in range(300):
        env = Board()
        for _ in range(2):
            env.reset(), env.step(0), env.step(0), env.step(0)
        del env
    """
    report = trace(project, source)
    assert report["totals"] == project.tally()
    assert [each["episodes"] for each in report["instances"]] == [2] * 300
    assert reasons(report) == {}


def test_copies_with_slots_keep_exact_totals_and_are_named(project):
    source = f"""{SLOTTED}
    root = Board()
    root.reset()
    for _ in range(50):
        child = copy.copy(root)
        child.step(0), child.step(0), child.step(0)
        del child
    """
    report = trace(project, source)
    assert (report["totals"], report["findings"]) == (project.tally(), [])
    assert "__weakref__" in reasons(report)["Board"]


def test_a_module_of_the_users_may_have_a_standard_name(project):
    turtle = """
        class Turtle:
            def reset(self):
                return 0, {}
            def step(self, action):
                return 1, 1.0, True, False, {}
    """
    project.write("turtle.py", turtle)
    report = trace(project, "from turtle import Turtle\nenv = Turtle(); env.reset(); env.step(0)")
    assert report["totals"] == {"resets": 1, "steps": 1, "episodes": 1}


def test_each_copy_is_an_instance_with_its_own_steps(project):
    source = """
        import copy
        from fixed import Fixed

        root = Fixed({"length": 99})
        root.reset()
        for number in range(2500):
            child = copy.copy(root)
            for _ in range(1 + number % 3):
                child.step(0)
    """
    steps = [each["steps"] for each in trace(project, source)["instances"]]
    assert steps == [0, *(1 + number % 3 for number in range(2500))]


def test_steps_in_a_constructor_are_never_counted(project):
    source = """
        from fixed import Fixed

        class WarmedUp(Fixed):
            def __init__(self):
                super().__init__({"length": 99})
                self.elapsed = 0
                self.step(0)

        for _ in range(900):
            env = WarmedUp()
            env.step(0), env.step(0)
    """
    assert trace(project, source)["totals"]["steps"] == 1800
