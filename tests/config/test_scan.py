"""What a file's source shows: a script that trains, or an env file."""

import pytest

from envprobe.config.scan import scan_file

ENV = "class Market(gym.Env):\n    def __init__(self):\n        {}\n"
PLAIN = ENV.format("pass")
SB3 = "from stable_baselines3 import PPO\n"


@pytest.fixture
def scan(tmp_path):
    def scan(source, **others):
        for name, text in {"main": source, **others}.items():
            (tmp_path / f"{name}.py").write_text(text)
        return scan_file(str(tmp_path / "main.py"))

    return scan


@pytest.mark.parametrize(
    "source",
    [
        ENV.format("self.scaler.fit(prices)"),
        ENV.format("self.world_model.train()"),
        SB3 + ENV.format("self.opponent.learn(10)"),
        "from ray.rllib.env import MultiAgentEnv\n" + PLAIN + "scaler = Scaler().fit(prices)",
        SB3 + PLAIN + "if __name__ == '__main__': net.train(); check_env(Market())",
        "def make_env(): return Market(Scaler().fit(prices))",
        "from keras_tuner import Tuner\n" + PLAIN + "Tuner()",
        "class Maze:\n def reset(s): pass\n def step(s, a): s.rival.learn(a)",
    ],
)
def test_an_env_file_is_no_script_for_the_names_that_it_calls(scan, source):
    facts = scan(source)
    assert (facts.names_trainer, facts.may_be_env_file) == (False, True)


@pytest.mark.parametrize(
    "ending",
    [
        SB3 + "PPO('MlpPolicy', Market()).learn(10)",
        "from ray import tune\ntune.Tuner('PPO').fit()",
        "from agents import make_model\nmake_model(Market()).learn(10)",
        "import runner\nrunner.train(Market)",
    ],
)
def test_a_file_that_has_an_env_and_trains_it_is_a_script(scan, ending):
    runner = "from . import agents, runner\ndef train(env): agents.make_model(env).learn(10)"
    assert scan(PLAIN + ending, agents=SB3, runner=runner).names_trainer


@pytest.mark.parametrize(
    ("ending", "only_defines"),
    [
        ("gym.register('Market-v0', Market)", True),
        ("try:\n import settings\nexcept ImportError:\n settings = None", True),
        ("try:\n import settings\nexcept ImportError:\n play(Market())", False),
        ("for _ in range(3): pass", False),
        ("if __name__ == '__main__': result = main()", False),
    ],
)
def test_whether_a_file_only_defines(scan, ending, only_defines):
    assert scan(PLAIN + ending).only_defines == only_defines


@pytest.mark.parametrize(
    ("ending", "may_be_env_file"),
    [
        ("def make(): return Maze()", True),
        ("env = TimeLimit(Maze(), 50)", True),
        ("env = Maze(); env.step(0)", False),
        ("main()", False),
    ],
)
def test_a_file_that_imports_its_env_and_makes_a_call_as_it_loads(scan, ending, may_be_env_file):
    source = f"from mazes import Maze, main\nlogging.basicConfig()\n{ending}"
    assert scan(source).may_be_env_file == may_be_env_file
