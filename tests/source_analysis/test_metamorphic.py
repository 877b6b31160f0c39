"""Comments, strings, formatting and variable names change no count and no finding."""

import textwrap

import pytest
from source_analysis.mutations import mutate_program

pytestmark = pytest.mark.slow

VECTOR_LOOP = """
    import gymnasium as gym
    from walk import Walk

    class Limited(gym.Wrapper):
        def __init__(self, inner):
            super().__init__(inner)
            self.cap = 50

        def reset(self, **options):
            self.ticks, self.trail = 0, []
            return self.env.reset(**options)

        def step(self, action):
            self.ticks += 1
            self.trail.append(action)
            observation, reward, first, second, extra = self.env.step(action)
            return observation, reward, first, second or self.ticks >= self.cap, extra

    def build():
        return Limited(gym.wrappers.TimeLimit(Walk(9), 4))

    def collect(batch, other):
        batch.reset()
        for index in range(12):
            _, _, first, second, _ = batch.step([0])
            either = first | second
            if either[0]:
                print(other.get_attr("steps_left"))
                print(batch.envs[0].trail)

    spare = gym.vector.SyncVectorEnv([Walk])
    spare.reset()
    collect(gym.vector.SyncVectorEnv([build], autoreset_mode="SameStep"), spare)
"""
TORCH_LOOP = """
    import gymnasium as gym
    import torch
    from fixed import Fixed

    seed, width, length = 2, 2, 6
    batch = gym.vector.SyncVectorEnv([Fixed for _ in range(width)])
    optimizer = torch.optim.SGD([torch.zeros(1, requires_grad=True)], 0.1)
    batch.reset(seed=seed)
    for update in range(3):
        for index in range(length):
            extra = batch.step([0, 0])[4]
            if "final_info" in extra:
                print(extra["final_info"]["episode"])
        optimizer.step()
"""
SB3_SCRIPT = """
    from stable_baselines3 import A2C
    from stable_baselines3.common.callbacks import BaseCallback, EvalCallback
    from stable_baselines3.common.env_util import make_vec_env
    from walk import Walk

    def fetch(batch, flag):
        if flag:
            batch.get_attr("place")

    class Keep(BaseCallback):
        def _on_step(self):
            flags = self.locals["dones"]
            fetch(self.training_env, flags[0])
            return True

    first = make_vec_env(lambda: Walk(5))
    second = make_vec_env(lambda: Walk(5))
    model = A2C("MlpPolicy", second, n_steps=10)
    model.learn(40, callback=[EvalCallback(first, eval_freq=100), Keep()])
"""
PROBED_SCRIPT = """
    import envprobe
    from fixed import Fixed

    class Agent:
        def {method}(self):
            envprobe.mark_iteration()

    def {function}():
        env = Fixed({{"length": 3}})
        while True:
            env.reset()
            while not env.step(0)[2]:
                pass
            Agent().{method}()

    if __name__ == "__main__":
        {function}()
"""
LATE_READ = "env-read-after-autoreset"


def summarize_report(report):
    """Return the parts of `report` that contain no variable name and no line number."""
    return {
        "steps": [iteration["steps"] for iteration in report["iterations"]],
        "totals": report["totals"],
        "bound": report["iteration_bound"],
        "findings": sorted((item["rule"], item["severity"]) for item in report["findings"]),
        "drivers": [driver["value"] for driver in report["explanation"]["drivers"]],
    }


@pytest.mark.parametrize(
    ("source", "options", "seeds", "expected_steps", "expected_rules"),
    [
        (VECTOR_LOOP, [], [0, 1], 12, {LATE_READ, "nested-time-limit"}),
        (TORCH_LOOP, [], [3], 10, {"episodes-not-logged"}),
        (SB3_SCRIPT, ["--num-envs=2"], [4], 20, {LATE_READ, "evaluation-never-runs"}),
    ],
    ids=["vector-loop", "torch-loop", "sb3"],
)
def test_equivalent_programs_get_the_same_report(
    project, source, options, seeds, expected_steps, expected_rules
):
    expected = summarize_report(project.trace(project.write("train.py", source), *options))
    assert expected["steps"] == [expected_steps]
    assert {rule for rule, _ in expected["findings"]} >= expected_rules
    for seed in seeds:
        mutated = mutate_program(source, seed)
        assert mutated != textwrap.dedent(source)
        report = project.trace(project.write("train.py", mutated.encode()), *options)
        assert summarize_report(report) == expected, mutated


@pytest.mark.parametrize(("function", "method"), [("main", "act"), ("train", "learn")])
def test_a_functions_name_does_not_decide_which_env_is_taken(project, function, method):
    script = project.write("loop.py", PROBED_SCRIPT.format(function=function, method=method))
    report = project.trace(script, "--framework=native", "--set=rollout_length=20", "--no-confirm")
    assert report["framework"]["name"] == "native"
    assert report["iterations"][0]["episode_lengths"]["max"] == 3
