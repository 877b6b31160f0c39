"""What needs no extra. scripts/compatibility runs this on other Pythons and Gymnasiums."""

import json

import pytest

pytestmark = pytest.mark.slow

THREE = ("fixed.py:Fixed", "--num-envs=2", "--env-config", '{"length": 3}')


@pytest.mark.parametrize(
    ("mode", "counts"), [("next_step", (6, 18)), ("same_step", (8, 24)), ("disabled", (8, 24))]
)
def test_the_native_trainer(project, mode, counts):
    project.write("c.toml", f'rollout_length = 12\nautoreset_mode = "{mode}"\nvectorize = "async"')
    report = project.trace(*THREE, "--config=c.toml")
    assert (report["iterations"][0]["resets"], report["iterations"][0]["steps"]) == counts
    assert {driver["verdict"] for driver in report["explanation"]["drivers"]} == {"confirmed"}


def test_a_script_with_vector_and_plain_envs(project):
    source = """
        import gymnasium as gym
        from fixed import Fixed, tally

        class Plain:
            def reset(self):
                tally(b"r")
                return 0
            def step(self, action):
                tally(b"d")
                return 0, 1.0, True, {}

        if __name__ == "__main__":
            envs, plain = gym.vector.AsyncVectorEnv([Fixed] * 2, context="spawn"), Plain()
            envs.reset()
            for _ in range(3000):
                envs.step([0, 0])
                plain.reset(), plain.step(0)
    """
    assert project.trace(project.write("train.py", source))["totals"] == project.tally()


def test_wrap(project):
    source = """
        import envprobe, gymnasium as gym
        env = envprobe.wrap(gym.make("MountainCar-v0", max_episode_steps=9))
        for _ in range(500):
            env.reset()
            while not env.step(0)[3]:
                pass
        print(env.report().render("json"))
    """
    totals = json.loads(project.python(source))["totals"]
    assert totals == {"resets": 500, "steps": 4500, "episodes": 500}


def test_check_report_and_diff(project):
    assert project.run("check", "CartPole-v1", "--strict").code == 0
    first = project.trace(*THREE, "--set=rollout_length=12", "--save=a.envprobe")
    project.trace(*THREE, "--set=rollout_length=20", "--save=b.envprobe")
    assert project.run("report", "a.envprobe", "--format=json").json == first
    difference = project.run("diff", "a.envprobe", "b.envprobe", "--exit-code")
    assert difference.code == 1
    assert "rollout_length" in difference.out
