"""What counts as an env: adapters, agents, controllers, and objects that no family can read."""

import json

import pytest

ADAPTER = """
    import numpy as np
    from fixed import Fixed

    class Adapter:
        def __init__(self, env):
            self._env, self.num_envs = env, 1
        def __getattr__(self, name):
            return getattr(self._env, name)
        def reset(self):
            return self._env.reset()
        def step(self, action):
            result = self._env.step(action)
            return RESULT

    def play(env, episodes):
        for _ in range(episodes):
            env.reset()
            for _ in range(5):
                env.step(0)
"""
AS_IT_IS = "result"
AS_A_BATCH = "(*(np.array([[each]]) for each in result[:4]), result[4])"
UNREADABLE = "dict(enumerate(result))"


def trace(project, source, code=0):
    return project.trace(project.write("train.py", source), code=code)


def rules(report):
    return {finding["rule"] for finding in report["findings"]}


@pytest.mark.slow
@pytest.mark.parametrize("result", [AS_IT_IS, AS_A_BATCH, UNREADABLE])
@pytest.mark.parametrize("env", ["Adapter(Fixed())", "Adapter(Adapter(Fixed()))"])
def test_an_adapter_counts_as_the_env_inside_it(project, result, env):
    if env.count("Adapter") == 2:
        result = f"({result}) if isinstance(self._env, Fixed) else result"
    report = trace(project, f"{ADAPTER.replace('RESULT', result)}\n    play({env}, 200)")
    assert report["totals"] == project.tally()
    assert len(report["instances"]) == 1
    assert (report["findings"], report["blind_spots"]) == ([], [])
    assert {(each["cause"], each["line"]) for each in report["reset_causes"]} == {("user", 18)}


@pytest.mark.slow
@pytest.mark.parametrize("result", [AS_IT_IS, AS_A_BATCH])
def test_the_rules_judge_the_env_inside_an_adapter(project, result):
    source = f"""{ADAPTER.replace("RESULT", result)}
    class Wide(Fixed):
        def step(self, action):
            observation, *others = super().step(action)
            return observation * 2, *others

    play(Adapter(Wide()), 3)
    """
    (finding,) = trace(project, source)["findings"]
    assert (finding["rule"], finding["line"]) == ("observation-outside-space", 23)


@pytest.mark.slow
def test_calls_past_an_adapter_count_on_the_same_instance(project):
    source = f"""{ADAPTER.replace("RESULT", AS_IT_IS)}
    inner = Fixed()
    for env in (inner, Adapter(inner), inner):
        play(env, 2)
    """
    report = trace(project, source)
    assert report["totals"] == project.tally() == {"resets": 6, "steps": 30, "episodes": 6}
    assert len(report["instances"]) == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("result", "expected"),
    [
        pytest.param("(result[0].clip(0, 1), *result[1:])", set(), id="mended"),
        pytest.param("(result[0][None], *result[1:])", {"observation-outside-space"}, id="batched"),
    ],
)
def test_a_fault_counts_unless_a_wrapper_mends_it(project, result, expected):
    source = f"""{ADAPTER.replace("RESULT", result)}
    class Wide(Fixed):
        def step(self, action):
            observation, *others = super().step(action)
            return observation + 1, *others

    play(Adapter(Wide()), 3)
    """
    report = trace(project, source)
    assert rules(report) == expected
    assert all("obs[0] = 1.2" in finding["message"] for finding in report["findings"])


@pytest.mark.slow
def test_two_adapters_on_one_env_lose_no_call(project):
    source = f"""{ADAPTER.replace("RESULT", AS_IT_IS)}
    inner = Fixed()
    for_training, for_tests = Adapter(inner), Adapter(inner)
    for env in (for_training, for_tests, for_training):
        play(env, 2)
    """
    report = trace(project, source)
    assert report["totals"] == project.tally() == {"resets": 6, "steps": 30, "episodes": 6}
    assert (len(report["instances"]), report["findings"]) == (1, [])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("result", "rule"),
    [
        ("self._env.step(action) if result[2] else result", "step-after-done"),
        ("(self._env.reset()[0], *result[1:]) if result[2] else result", "reset-inside-step"),
        ("(result[0] * 2, *result[1:])", "observation-outside-space"),
        ("(*result[:3], result[2], {}) if result[2] else result", "both-done-flags"),
    ],
)
def test_a_wrapper_that_changes_its_env_is_judged_itself(project, result, rule):
    report = trace(project, f"{ADAPTER.replace('RESULT', result)}\n    play(Adapter(Fixed()), 4)")
    assert report["totals"] == {"resets": 4, "steps": 20, "episodes": 4}
    assert rules(report) == {rule}


@pytest.mark.slow
@pytest.mark.parametrize("result", [AS_IT_IS, AS_A_BATCH])
def test_wrap_takes_an_adapter(project, result):
    source = f"""{ADAPTER.replace("RESULT", result)}
    import envprobe
    env = envprobe.wrap(Adapter(Fixed()))
    play(env, 3)
    print(env.report().render("json"))
    """
    report = json.loads(project.python(source))
    assert report["totals"] == project.tally()
    assert (len(report["instances"]), report["blind_spots"]) == (1, [])


def test_agents_and_controllers_are_not_counted(project):
    source = """
        from fixed import Fixed

        class Agent:
            def reset(self):
                return None
            def step(self, observation):
                return 0, 0.5, -0.7, {}

        class Controller:
            def reset(self):
                self.sum = 0
            def step(self, error):
                return error, 1.0, error > 0

        class Critic:
            def reset(self):
                return self
            def step(self, observation):
                return observation, 0.5, 1, {"logp": 0.0}

        env, agent, controller, critic = Fixed(), Agent(), Controller(), Critic()
        for _ in range(3):
            env.reset(), agent.reset(), controller.reset()
            for _ in range(5):
                env.step(agent.step(None)[0]), controller.step(1), critic.step(1)
    """
    report = trace(project, source)
    assert report["totals"] == project.tally()
    assert (len(report["instances"]), report["blind_spots"]) == (1, [])
    assert any(note.startswith("Not counted: Controller and Critic.") for note in report["notes"])


PUZZLE = """
    import gymnasium as gym
    from fixed import Fixed

    class Puzzle(BASE):
        def reset(self):
            return "open"
        def step(self, move):
            return {"state": "solved", "done": True}

    puzzle = Puzzle()
    puzzle.reset(), puzzle.step(0)
"""
OTHER_ENV = "    env = Fixed(); env.reset(); env.step(0)"
BLIND_SPOT = {"object": "Puzzle", "reason": "its step returned a dict"}


def test_the_only_env_is_named_if_it_cannot_be_read(project):
    report = trace(project, PUZZLE.replace("BASE", "object"), code=3)
    assert report["blind_spots"] == [BLIND_SPOT]
    assert "Puzzle" in report["failure"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("base", "is_listed"),
    [("object", False), ("gym.Env", True), ("type('Base', (), {'action_space': 2})", True)],
)
def test_beside_an_env_only_what_looks_like_one_is_a_blind_spot(project, base, is_listed):
    report = trace(project, PUZZLE.replace("BASE", base) + OTHER_ENV)
    assert report["blind_spots"] == ([BLIND_SPOT] if is_listed else [])
    assert report["totals"]["episodes"] == 0
    assert "non-finite-value" not in rules(report)


@pytest.mark.slow
def test_a_result_that_changes_its_form_on_the_fast_path_is_a_blind_spot(project):
    source = """
        from fixed import Fixed

        class Fickle(Fixed):
            def step(self, action):
                result = super().step(action)
                return result if self.elapsed < 2000 else None

        env = Fickle({"length": 9999})
        env.reset()
        for _ in range(2100):
            env.step(0)
    """
    report = trace(project, source)
    assert report["totals"] == project.tally()
    assert report["blind_spots"] == [{"object": "Fickle", "reason": "its step returned None"}]
    assert "non-finite-value" not in rules(report)


LANES = """
    import gymnasium as gym, numpy as np

    class Mixin:
        num_envs, steps, metadata = 3, 0, {"autoreset_mode": "SameStep"}
        def reset(self, seed=None, options=None):
            return np.zeros(3), {}
        def step(self, actions):
            self.steps += 1
            return np.zeros(3), np.ones(3), np.full(3, self.steps % 5 == 0), np.zeros(3, bool), {}

    class Pool(Mixin, BASE): ...

    envs = Pool()
    envs.reset()
    for _ in range(100):
        envs.step(None)
"""


@pytest.mark.slow
@pytest.mark.parametrize("base", ["gym.vector.VectorEnv", "gym.Env"])
def test_a_batched_env_may_take_its_step_from_a_mixin(project, base):
    report = trace(project, LANES.replace("BASE", base))
    assert report["totals"] == {"resets": 63, "steps": 300, "episodes": 60}
    assert report["blind_spots"] == []
