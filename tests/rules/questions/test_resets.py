"""Resets, reads and time limits that surprise the author of a hand-written loop."""

import pytest
from rules.questions.asking import drivers, found, source_line, trace

pytestmark = pytest.mark.slow


def test_a_reset_after_the_autoreset_skips_a_scenario(project):
    program = """
        envs = gym.vector.SyncVectorEnv([Walk], autoreset_mode=SAME_STEP)
        envs.reset()
        for _ in range(4):
            while not envs.step([0])[2][0]:
                pass
            if RESETS_AGAIN:
                envs.reset()  # again
    """
    finding = found(trace(project, "RESETS_AGAIN = True\n", program))["warning reset-never-played"]
    assert finding["message"].startswith("3 of one env's 7 resets were never played")
    assert source_line(project, finding) == "envs.reset()  # again"
    assert found(trace(project, "RESETS_AGAIN = False\n", program)) == {}


def test_resetting_until_the_start_suits_is_a_note(project):
    program = """
        env = Walk()
        for _ in range(12):
            while env.reset()[0][0] < 0.5:
                pass
            while not env.step(0)[2]:
                pass
    """
    assert list(found(trace(project, program))) == ["note reset-never-played"]


@pytest.mark.parametrize(
    ("mode", "read", "is_late"),
    [
        ("SAME_STEP", "if terminated[0]: print(envs.envs[0].unwrapped.path)", True),
        ("SAME_STEP", "if terminated.any(): print(envs.get_attr('place'))", True),
        ("SAME_STEP", "if cut[0]: print(envs.envs[0].unwrapped.path)", True),
        ("SAME_STEP", "if terminated[0]: print(envs.envs[0].unwrapped.last_path)", False),
        ("SAME_STEP", "if terminated[0]: print(envs.get_attr('length'))", False),
        ("SAME_STEP", "if not terminated[0]: print(envs.get_attr('place'))", False),
        ("NEXT_STEP", "if terminated[0]: print(envs.envs[0].unwrapped.path)", False),
    ],
)
def test_a_read_at_an_episodes_end(project, mode, read, is_late):
    program = f"""
        envs = gym.vector.SyncVectorEnv([Walk], autoreset_mode={mode})
        envs.reset()
        for _ in range(30):
            _, _, terminated, cut, _ = envs.step([0])
            {read}
    """
    findings = found(trace(project, program))
    assert list(findings) == ["warning env-read-after-autoreset"] * is_late
    assert all(source_line(project, each) == read for each in findings.values())


def test_a_read_after_the_loop_that_an_episodes_end_breaks(project):
    program = """
        game = Walk()
        envs = gym.vector.SyncVectorEnv([lambda: game], autoreset_mode=SAME_STEP)
        envs.reset()
        envs.step([0])
        envs.reset()
        while True:
            _, _, over, _, _ = envs.step([0])
            if over[0]:
                break
        print(game.place)
    """
    finding = found(trace(project, program))["warning env-read-after-autoreset"]
    assert source_line(project, finding) == "print(game.place)"


@pytest.mark.parametrize(
    ("making", "steps", "source"),
    [
        ('env = gym.make("MountainCar-v0")', 200, "MountainCar-v0's default"),
        ('env = gym.make("MountainCar-v0", max_episode_steps=9)', 9, "script"),
        ("env = gym.wrappers.TimeLimit(Walk(5), 3)", 3, "script"),
    ],
)
def test_a_time_limit_that_ended_the_episodes_is_a_driver(project, making, steps, source):
    driver = drivers(trace(project, f"{making}\nlist(play(env, 2))"))["max_episode_steps"]
    assert (driver["value"], driver["source"]) == (steps, source)
    assert driver["origin"] == ("user" if source == "script" else "default")
    assert source_line(project, driver) == making


def test_a_time_limit_that_was_never_reached_is_none(project):
    assert drivers(trace(project, "list(play(gym.wrappers.TimeLimit(Walk(5), 6)))")) == {}


def test_the_iterations_that_the_report_asks_for_reach_the_time_limit(project):
    options = ["MountainCar-v0", "--set", "rollout_length=60", "--no-confirm"]
    assert "No episode ended. --iterations 4 reaches" in project.trace(*options)["notes"][0]
    longer = project.trace(*options, "--iterations", "4")
    assert [each["episodes"] for each in longer["iterations"]] == [0, 0, 0, 1]
