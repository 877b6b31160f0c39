"""What wrappers and hand-written loops log, against what was recorded."""

import pytest
from rules.questions.asking import found, source_line, trace

pytestmark = pytest.mark.slow

WRAPPERS = """
    class Repeat(gym.Wrapper):
        def step(self, action):
            total = 0.0
            for _ in range(2):
                observation, reward, terminated, truncated, info = self.env.step(action)
                total += reward
                if terminated or truncated:
                    break
            return observation, total, terminated, truncated, info

    class Halved(gym.RewardWrapper):
        def reward(self, reward):
            return reward / 2

    class Lives(gym.Wrapper):
        is_over = True

        def reset(self, **options):
            self.t = 0
            return self.env.reset(**options) if self.is_over else (np.zeros(1, np.float32), {})

        def step(self, action):
            observation, reward, self.is_over, truncated, info = self.env.step(action)
            self.t += 1
            terminated = self.is_over or self.t == 3
            return observation, reward, terminated, truncated, info

    class Tally(gym.Wrapper):
        total, steps = 0.0, 0

        def step(self, action):
            observation, reward, terminated, truncated, info = self.env.step(action)
            self.total, self.steps = self.total + reward, self.steps + 1
            if terminated or (truncated and LOGS_TRUNCATED):
                info["episode"] = {"r": self.total, "l": self.steps}
            if terminated or (truncated and CLEARS_TRUNCATED):
                self.total, self.steps = 0.0, 0
            return observation, reward, terminated, truncated, info

    LOGS_TRUNCATED = CLEARS_TRUNCATED = True
"""


@pytest.mark.parametrize(
    ("wrapper", "cause", "line"),
    [
        ("Repeat", "Repeat repeats each action", "def step(self, action):"),
        ("Halved", "Halved changes the rewards", "def reward(self, reward):"),
        ("Lives", "Lives ends episodes of its own", "def step(self, action):"),
    ],
)
def test_statistics_inside_a_wrapper_differ_by_design(project, wrapper, cause, line):
    inside = trace(project, WRAPPERS, f"list(play({wrapper}(RecordEpisodeStatistics(Walk()))))")
    ((kind, finding),) = found(inside).items()
    assert kind == "note logged-episodes-differ"
    assert cause in finding["message"] and "RecordEpisodeStatistics is inside" in finding["message"]
    assert source_line(project, finding) == line

    outside = trace(project, WRAPPERS, f"list(play(RecordEpisodeStatistics({wrapper}(Walk()))))")
    assert found(outside) == {}


def test_statistics_inside_a_time_limit_miss_the_episodes_that_it_ends(project):
    making = "env = gym.wrappers.TimeLimit(RecordEpisodeStatistics(Walk()), 3)"
    ((kind, finding),) = found(trace(project, f"{making}\nlist(play(env))")).items()
    assert kind == "warning episodes-not-logged" and source_line(project, finding) == making
    assert "logged 0 of 8 episodes: it is inside TimeLimit" in finding["message"]


def test_episodes_on_the_env_without_its_wrapper_are_not_missing_from_the_log(project):
    program = """
        env = Walk()
        for layer in (env, RecordEpisodeStatistics(env), env):
            list(play(layer, 3))
    """
    assert found(trace(project, program)) == {}


def test_the_log_of_an_episode_that_outlasts_the_inspection_is_read(project):
    report = trace(project, WRAPPERS, "list(play(Repeat(RecordEpisodeStatistics(Walk(3000))), 2))")
    message = found(report)["note logged-episodes-differ"]["message"]
    assert "logged 3000 steps for episode 1, which had 1500" in message


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ("", {}),
        ("CLEARS_TRUNCATED = False", {"warning logged-episodes-differ": "after a truncated"}),
        ("LOGS_TRUNCATED = False", {"warning episodes-not-logged": "those that are truncated"}),
    ],
)
def test_a_hand_written_tally(project, change, expected):
    playing = "\nlist(play(Tally(gym.wrappers.TimeLimit(Walk(), 7)), 20))"
    findings = found(trace(project, WRAPPERS, change, playing))
    assert findings.keys() == expected.keys()
    assert all(words in findings[kind]["message"] for kind, words in expected.items())


@pytest.mark.parametrize("vector_env", ["SyncVectorEnv", "AsyncVectorEnv"])
def test_vector_statistics_that_assume_the_other_autoreset_mode(project, vector_env):
    program = f"""
        if __name__ == "__main__":
            envs = gym.vector.{vector_env}([Walk, lambda: Walk(5)], autoreset_mode=MODE)
            envs = gym.wrappers.vector.RecordEpisodeStatistics(envs)
            envs.reset()
            for _ in range(60):
                envs.step(np.zeros(2, int))
    """
    findings = found(trace(project, "MODE = SAME_STEP\n", program))
    assert "assumes next-step" in findings.pop("warning logged-episodes-differ")["message"]
    assert findings == {} == found(trace(project, "MODE = NEXT_STEP\n", program))


WRITER = """
    from tensorboardX import SummaryWriter
    writer = SummaryWriter("runs")
"""


def test_a_scalar_that_keeps_one_point_of_several(project):
    program = """
        envs = gym.vector.SyncVectorEnv([lambda: RecordEpisodeStatistics(Walk(5))] * 3)
        envs.reset()
        for step in range(30):
            infos = envs.step(np.zeros(3, int))[4]
            if "episode" in infos:
                returns = infos["episode"]["r"]
                writer.add_scalar("return/mean", returns.mean(), step)
                writer.add_scalar("return/max", returns.max(), step)
                writer.add_scalar("learning rate", 0.1, step)
                for value in returns[:KEPT]:
                    writer.add_scalar(tag="return", scalar_value=value, global_step=step)
    """
    ((kind, finding),) = found(trace(project, WRITER, "KEPT = 1\n", program)).items()
    assert kind == "warning episodes-not-logged"
    assert finding["message"].startswith('The scalar "return" has 5 points for 15 episodes')
    assert 'tag="return"' in source_line(project, finding)
    assert found(trace(project, WRITER, "KEPT = 3\n", program)) == {}


@pytest.mark.parametrize(
    ("tag", "value", "expected"),
    [
        ("return", "returns[-1]", []),
        ("return", "sum(returns)", ["warning logged-episodes-differ"]),
        ("cumulative reward", "sum(returns)", []),
        ("return", "np.mean(returns[-3:])", ["note logged-mean-is-a-window"]),
        ("length", "EPISODES[-1][0]", []),
        ("length", "EPISODES[-1][0] - 1", ["warning logged-episodes-differ"]),
        ("return", "len(returns) ** 0.5", []),
    ],
)
def test_a_scalar_is_tied_to_episodes_by_its_values(project, tag, value, expected):
    program = f"""
        for _ in play(Walk()):
            returns = [total for _, total in EPISODES]
            writer.add_scalar({tag!r}, {value})
    """
    assert list(found(trace(project, WRITER, program))) == expected


@pytest.mark.parametrize(
    ("logging", "expected"),
    [
        ("for i in ended: log(infos['episode']['r'][i])", None),
        ("if 0 in ended: log(infos['episode']['r'][0])", "only those of the first env"),
        ("if len(ended): log(infos['episode']['r'].mean())", "has a 0 for each env"),
        ("if 'final_info' in infos: log(infos['final_info']['episode'])", "never gives"),
        ("for i in ended: log(totals[i])", "is not cleared"),
        ("for i in ended: log(steps[i])", "counts each reset as a step"),
    ],
)
def test_a_loop_over_a_vector_env_logs_by_itself(project, logging, expected):
    program = f"""
        def log(value):
            writer.add_scalar("episode return or length", value)

        envs = gym.vector.SyncVectorEnv([lambda: RecordEpisodeStatistics(Walk())] * 3)
        envs.reset()
        totals, steps = np.zeros(3), np.zeros(3)
        for _ in range(60):
            _, rewards, terminated, _, infos = envs.step(np.zeros(3, int))
            totals, steps, ended = totals + rewards, steps + 1, np.flatnonzero(terminated)
            {logging}
            steps[ended] = 0
    """
    messages = [each["message"] for each in found(trace(project, WRITER, program)).values()]
    assert [expected in message for message in messages] == ([True] if expected else [])


def test_a_loops_own_evaluation_is_not_missing_from_its_training_curve(project):
    program = """
        env, held_out = Walk(5), Walk(5)
        for _ in play(env):
            writer.add_scalar("return", EPISODES[-1][1])
            list(play(held_out, 1))
    """
    assert found(trace(project, WRITER, program)) == {}


def test_a_wrapper_that_only_reads_the_log_is_not_taken_for_its_writer(project):
    program = """
        class Printing(gym.Wrapper):
            def step(self, action):
                result = self.env.step(action)
                print(result[4].get("episode"))
                return result

        list(play(Printing(Halved(RecordEpisodeStatistics(Walk())))))
    """
    message = found(trace(project, WRAPPERS, program))["note logged-episodes-differ"]["message"]
    assert message.startswith("RecordEpisodeStatistics logged") and "Halved" in message
